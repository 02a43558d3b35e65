/* All the loops for the precision that core.h has just named. */

#include "vectors.h"
#include "packs.h"
#include "formulas.h"
#include "smo.h"
#include "tiles.h"

static const Loops N(loops) = {
    sizeof(REAL), N(smo), N(pack), N(evaluate), N(gaussian), N(add_rows), N(add_picked), N(pick),
    N(column_sums), N(mirror), N(complete),
};

#undef REAL
#undef BITS
#undef SUFFIX
#undef N
