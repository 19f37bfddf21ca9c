/* Activation functions, from int32 accumulators to sparse bits, uint8 or a two-valued pattern. */
#ifndef HEBBIT_ACTIVATE_H
#define HEBBIT_ACTIVATE_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* Lists the units whose accumulator is >= 0. */
void hebbit_step(const hebbit_int32 *acc, hebbit_sparse_bits *bits, unsigned units);

/* Shifts each accumulator right, with rounding, by shift (0..30), saturating at 0 and 255. `output` is word-aligned. */
void hebbit_relu_u8(const hebbit_int32 *acc, uint8_t *output, unsigned units, unsigned shift);

/* Writes a byte for each of `count` accumulators, at least one: `on` if it is 0 or more, or else `off`. */
void hebbit_sign(const hebbit_int32 *acc, void *pattern, unsigned count, int off, int on);

HEBBIT_EXTERN_C_END

#endif
