/* A weighted average, with weights that decay exponentially with distance. */
#ifndef HEBBIT_WEIGHTED_AVERAGE_H
#define HEBBIT_WEIGHTED_AVERAGE_H

#include "hebbit_int16.h"

HEBBIT_EXTERN_C_BEGIN

/* The mean of `rules` (1..256) rows of `columns` values. A row's weight halves with each 256 of its distance, as
 * exp2_table[k] = 2^(15 - k / 256) does. `weights` is a word of work for each rule. */
void hebbit_weighted_average(const hebbit_uint16 *distances, const hebbit_uint16 *values, hebbit_uint16 *means,
                             unsigned rules, unsigned columns, HEBBIT_TABLE uint16_t *exp2_table, hebbit_word *weights);

HEBBIT_EXTERN_C_END

#endif
