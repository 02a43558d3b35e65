/* Defines all the loops in the precision that core.h has set through REAL, BITS, SUFFIX and N. */

#include "vectors.h"
#include "packs.h"
#include "formulas.h"
#include "smo.h"
#include "tiles.h"

static const Loops N(loops) = {
    sizeof(REAL), N(smo), N(pack), N(evaluate), N(gaussian), N(add_rows), N(add_picked), N(pick),
    N(column_sums), N(add_absolute_differences), N(mirror), N(complete),
};

#undef REAL
#undef BITS
#undef SUFFIX
#undef N
