"""How kernels are compiled: cached on disk, free of the GIL, and allowed to vectorize sums."""

from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
