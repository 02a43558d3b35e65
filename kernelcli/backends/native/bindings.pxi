# The functions of reference.py on the loops of core.h. Callers pass arrays of matching shapes.

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

ctypedef fused real:
    float
    double

cdef extern from "core.h" nogil:
    bint has_avx2()
    int64_t smo_any(...)
    void gaussian_any(...)
    void add_rows_any(...)
    void gather_any(...)
    void column_sums_any(...)

    ctypedef struct rows_32:
        size_t count
        const int32_t *starts
        const int32_t *columns
        const float *values
    ctypedef struct rows_64:
        size_t count
        const int32_t *starts
        const int32_t *columns
        const double *values
    int sparse_dots_32(...)
    int sparse_dots_64(...)
    int add_gaussian_sums_32(...)
    int add_gaussian_sums_64(...)


cdef class Rows:
    """Dense or CSR rows as panels.h takes them. It keeps their arrays alive."""

    cdef rows_32 single
    cdef rows_64 wide
    cdef const int32_t[::1] starts, columns
    cdef const unsigned char[::1] values

    def __init__(self, x):
        dense = isinstance(x, np.ndarray)
        self.values = np.ascontiguousarray(x if dense else x.data).reshape(-1).view(np.uint8)
        self.single.count = self.wide.count = x.shape[0]
        self.single.values, self.wide.values = <const float *> &self.values[0], <const double *> &self.values[0]
        if not dense:
            self.starts, self.columns = np.asarray(x.indptr, np.int32), np.asarray(x.indices, np.int32)
            self.single.starts = self.wide.starts = &self.starts[0]
            self.single.columns = self.wide.columns = &self.columns[0]


def processor_has_avx2():
    return has_avx2()


def smo(const real[:, ::1] block, double[::1] gradient, double[::1] beta, const double[::1] lower,
        const double[::1] upper, const uint8_t[::1] group, double target, int64_t max_steps):
    cdef int64_t steps
    with nogil:
        steps = smo_any(block.shape[0], &block[0, 0], &gradient[0], &beta[0], &lower[0], &upper[0], &group[0],
                        target, max_steps)
    if steps < 0:
        raise MemoryError
    return steps


def gaussian(const real[:, ::1] dots, const real[::1] left, const real[::1] right, double scale, real[:, ::1] out):
    with nogil:
        gaussian_any(dots.shape[0], dots.shape[1], &dots[0, 0], &left[0], &right[0], scale, &out[0, 0])


def add_gaussian_sums(const real[::1] left_halves, const real[::1] right_halves, left, right, double scale,
                      const double[::1] weights, double[::1] out):
    cdef Rows first = Rows(left), second = Rows(right)
    cdef size_t width = left.shape[1]
    cdef int status
    with nogil:
        if real is float:
            status = add_gaussian_sums_32(first.single, second.single, width, &left_halves[0], &right_halves[0], scale,
                                          &weights[0], &out[0])
        else:
            status = add_gaussian_sums_64(first.wide, second.wide, width, &left_halves[0], &right_halves[0], scale,
                                          &weights[0], &out[0])
    if status < 0:
        raise MemoryError


def add_rows(const real[:, ::1] table, const int64_t[::1] rows, const double[::1] weights, double[::1] out):
    with nogil:
        add_rows_any(rows.shape[0], table.shape[1], &table[0, 0], &rows[0], &weights[0], &out[0])


def gather(const real[:, ::1] table, const int64_t[::1] rows, const int64_t[::1] columns, real[:, ::1] out):
    with nogil:
        gather_any(rows.shape[0], columns.shape[0], &table[0, 0], table.shape[1], &rows[0], &columns[0], &out[0, 0])


def sparse_dots(real[:, ::1] out, left, right):
    cdef Rows first = Rows(left), second = Rows(right)
    cdef size_t width = left.shape[1]
    cdef int status
    with nogil:
        if real is float:
            status = sparse_dots_32(first.single, second.single, width, &out[0, 0])
        else:
            status = sparse_dots_64(first.wide, second.wide, width, &out[0, 0])
    if status < 0:
        raise MemoryError


def column_sums(real[:, ::1] out, int term, const real[:, ::1] left, right):
    padded = np.zeros((left.shape[1], (len(right) + 31) // 32 * 32), right.dtype)
    padded[:, :len(right)] = right.T
    cdef const real[:, ::1] transposed = padded
    with nogil:
        column_sums_any(term, out.shape[0], out.shape[1], left.shape[1], &left[0, 0], &transposed[0, 0], &out[0, 0])
