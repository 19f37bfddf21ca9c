/* Lookup-table activation functions, such as sigmoid and tanh, from int32 accumulators to uint8. */
#ifndef HEBBIT_LOOKUP_H
#define HEBBIT_LOOKUP_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* table[k] is 256 times the output (0..255) at the accumulator value low + (k << shift), up to low + span, and its last
 * entry is repeated. Values between entries are interpolated, and those beyond saturate. shift is 0..22; |low| and span
 * < 2^30. */
void hebbit_lookup_u8(const hebbit_int32 *acc, uint8_t *output, unsigned units, HEBBIT_TABLE uint16_t *table,
                      int32_t low, int32_t span, unsigned shift);

HEBBIT_EXTERN_C_END

#endif
