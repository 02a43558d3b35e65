include "bindings.pxi"
