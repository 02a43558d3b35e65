# The compiled core. Each .pyx builds it for one kind of processor.

include "headers.pxi"
include "memory.pxi"
include "matrices.pxi"
include "cache.pxi"
include "tiles.pxi"
include "string_kernels.pxi"
include "newton.pxi"
include "working_set.pxi"
include "solver.pxi"
include "batch.pxi"
