# Cython declarations for the C headers. The headers document each item.

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from "core.h" nogil:
    ctypedef struct Formula:
        int shape, degree
        double gamma, coef0

    ctypedef struct Rows:
        size_t width
        const int32_t *starts
        const int32_t *columns
        const void *values
        const void *half_norms
        const int64_t *places

    ctypedef struct Pack:
        size_t count, bytes
        void *memory

    ctypedef struct Output:
        size_t offset, n_outputs
        void **rows
        const double *weights
        double **sums
        const void *right_weights
        double *left_sums

    ctypedef struct Block:
        size_t count
        double *gradient
        double *beta
        double *lower
        double *upper
        double *diagonal
        uint8_t *group
        void **rows
        void *owner
        int (*fetch)(void *, size_t) except -1 nogil
        void *scratch

    ctypedef struct Loops:
        size_t itemsize
        int64_t (*smo)(Block *, double, int64_t) except -1 nogil
        int (*pack)(Pack *, const Rows *, const int64_t *, size_t) noexcept nogil
        int (*evaluate)(const Formula *, const Rows *, const int64_t *, size_t, const Pack *,
                        const Output *) noexcept nogil
        void (*gaussian)(size_t, size_t, const void *, const void *, const void *, double, void *) noexcept nogil
        void (*add_rows)(void **, const double *, size_t, size_t, size_t, double *) noexcept nogil
        void (*add_picked)(void **, const double *, size_t, const int64_t *, size_t, double *) noexcept nogil
        void (*pick)(const void *, const int64_t *, size_t, void *) noexcept nogil
        void (*column_sums)(int, size_t, size_t, size_t, const void *, const void *, size_t, void *) noexcept nogil
        void (*add_absolute_differences)(
            size_t, size_t, size_t, const void *, const void *, const void *, double *) noexcept nogil
        void (*mirror)(void **, size_t, size_t, size_t) noexcept nogil
        void (*complete)(void **, const int64_t *, size_t, const int64_t *, size_t, size_t, size_t) noexcept nogil

    const Loops loops_32, loops_64
    const double RISE_BARRIER[4]
    const double FALL_BARRIER[4]
    void add_padded(size_t, double, const double *, double *)
    int vector_bits()
    void free_aligned(void *)

    ctypedef int (*Work)(void *, size_t) noexcept nogil
    ctypedef struct Jobs:
        long dismissed
    int lead_job(Jobs *, Work, void *, size_t)
    void help_with_jobs(Jobs *)
    int64_t take_ticket(int64_t *)
    double monotonic_seconds()


def processor_vector_bits():
    return vector_bits()
