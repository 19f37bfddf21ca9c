/* Kernels for uint16 activations and int16 weights. Accumulators are int32. */
#ifndef HEBBIT_INT16_H
#define HEBBIT_INT16_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* acc = bias + (values requantized by shift, 0..15) times weights, which have a row of `units` for each input. Every
 * partial sum must fit an int32. `work` holds 2 * (inputs + 2) words. */
void hebbit_dense_u8_w16(const uint8_t *values, hebbit_int32 *acc, unsigned inputs, unsigned units,
                         HEBBIT_TABLE int16_t *weights, HEBBIT_TABLE int32_t *bias, unsigned shift, hebbit_word *work);
void hebbit_dense_u16_w16(const hebbit_uint16 *values, hebbit_int32 *acc, unsigned inputs, unsigned units,
                          HEBBIT_TABLE int16_t *weights, HEBBIT_TABLE int32_t *bias, unsigned shift, hebbit_word *work);

/* Shifts each accumulator right, with rounding, by shift (0..30), saturating at 0 and 65535. */
void hebbit_relu_u16(const hebbit_int32 *acc, hebbit_uint16 *values, unsigned units, unsigned shift);

/* As hebbit_lookup_u8 and hebbit_scale_u8, but with 8 more fractional bits in the output. */
void hebbit_lookup_u16(const hebbit_int32 *acc, hebbit_uint16 *values, unsigned units, HEBBIT_TABLE uint16_t *table,
                       int32_t low, int32_t span, unsigned shift);

#define HEBBIT_DECLARE_SCALE_U16(type)                                                             \
    void hebbit_scale_u16_from_##type(const void *input, hebbit_uint16 *values, unsigned features, \
                                      HEBBIT_TABLE int32_t *ranges);

HEBBIT_FOR_EACH_INTEGER_TYPE(HEBBIT_DECLARE_SCALE_U16)

HEBBIT_EXTERN_C_END

#endif
