"""A few BLAS and LAPACK routines for kernels. np.dot cannot work in place on part of a matrix, and these can."""

from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address


def _routine(name: str, arguments: int, library: str = "blas") -> Any:
    """Linked by name, since a kernel that held an address could not be cached."""
    binding.add_symbol(f"shrinkage_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"shrinkage_{name}", types.void(*[types.voidptr] * arguments))


# Each argument is an address, as in Fortran.
dtrsm = _routine("dtrsm", 11)
dsyrk = _routine("dsyrk", 10)
dtrtri = _routine("dtrtri", 6, "lapack")
