"""LAPACK's Cholesky routines, called so that other threads can run meanwhile.

The wrappers in `scipy.linalg.lapack` hold the GIL. `scipy.linalg.cython_lapack` exports the same routines as C
functions, and ctypes releases the GIL while it calls one.
"""

import ctypes
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack

from kernelcli.system.arrays import Floats

_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}


def on_lower_triangle(routine: Literal["potrf", "potri"], matrix: Floats) -> tuple[Floats, int]:
    """Run the routine on a square matrix, in place if that is in Fortran's order. Return the result and its `info`."""
    matrix = np.require(matrix, requirements=["F_CONTIGUOUS", "WRITEABLE", "ALIGNED"])
    assert matrix.shape == (len(matrix), len(matrix))
    side, leading, info = (ctypes.c_int(value) for value in (len(matrix), max(len(matrix), 1), 0))
    _function(_PREFIXES[matrix.dtype] + routine)(b"L", side, matrix.ctypes.data, leading, info)
    return matrix, info.value


@cache
def _function(name: str) -> Any:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(
        exported.function, exported.signature.encode()
    )
    integer = ctypes.POINTER(ctypes.c_int)
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, integer, ctypes.c_void_p, integer, integer)(address)
