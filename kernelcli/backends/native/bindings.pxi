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
    void add_gaussian_rows_any(...)
    void add_rows_any(...)
    void gather_any(...)
    int sparse_dots_any(...)
    void column_sums_any(...)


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


def add_gaussian_rows(const real[:, ::1] dots, const real[::1] left, const real[::1] right, double scale,
                      const double[::1] weights, double[::1] out):
    with nogil:
        add_gaussian_rows_any(dots.shape[0], dots.shape[1], &dots[0, 0], &left[0], &right[0], scale, &weights[0],
                              &out[0])


def add_rows(const real[:, ::1] table, const int64_t[::1] rows, const double[::1] weights, double[::1] out):
    with nogil:
        add_rows_any(rows.shape[0], table.shape[1], &table[0, 0], &rows[0], &weights[0], &out[0])


def gather(const real[:, ::1] table, const int64_t[::1] rows, const int64_t[::1] columns, real[:, ::1] out):
    with nogil:
        gather_any(rows.shape[0], columns.shape[0], &table[0, 0], table.shape[1], &rows[0], &columns[0], &out[0, 0])


def sparse_dots(real[:, ::1] out, left, right):
    cdef const int32_t[::1] starts = np.asarray(left.indptr, np.int32)
    cdef const int32_t[::1] columns = np.asarray(left.indices, np.int32)
    cdef const int32_t[::1] right_starts = np.asarray(right.indptr, np.int32)
    cdef const int32_t[::1] right_columns = np.asarray(right.indices, np.int32)
    cdef const real[::1] values = left.data, right_values = right.data
    cdef size_t width = left.shape[1]
    cdef int status
    with nogil:
        status = sparse_dots_any(out.shape[0], &starts[0], &columns[0], &values[0], out.shape[1], &right_starts[0],
                                 &right_columns[0], &right_values[0], width, &out[0, 0])
    if status < 0:
        raise MemoryError


def column_sums(real[:, ::1] out, int term, const real[:, ::1] left, right):
    padded = np.zeros((left.shape[1], (len(right) + 31) // 32 * 32), right.dtype)
    padded[:, :len(right)] = right.T
    cdef const real[:, ::1] transposed = padded
    with nogil:
        column_sums_any(term, out.shape[0], out.shape[1], left.shape[1], &left[0, 0], &transposed[0, 0], &out[0, 0])
