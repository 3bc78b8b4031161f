"""How kernels are compiled: cached on disk, free of the GIL, and allowed to vectorize sums.

numba's cache notices changes only to a kernel's own file. After editing one that others call, delete
the `.nbi` files under `__pycache__`.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_NO_RUNTIME: dict[str, Any] = {"_nrt": False}

allocating_kernel = njit(**_OPTIONS)
# Without the runtime, a slice costs no reference counting, which would dominate on short rows.
kernel = njit(**_OPTIONS, **_NO_RUNTIME)
