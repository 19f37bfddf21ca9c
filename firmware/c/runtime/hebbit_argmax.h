/* Argmax of the class scores. */
#ifndef HEBBIT_ARGMAX_H
#define HEBBIT_ARGMAX_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* Copies the accumulators (at least one) to the scores. `winner` is the index of the maximum, and the lowest index on a
 * tie. */
void hebbit_argmax(const hebbit_int32 *acc, int32_t *winner, int32_t *scores, unsigned classes);

HEBBIT_EXTERN_C_END

#endif
