/* Raw inputs to uint16, through a piecewise-linear function for each feature. An input may be unaligned. */
#ifndef HEBBIT_PIECEWISE_H
#define HEBBIT_PIECEWISE_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* `table` has rows of five words. For each feature:
 *   a header:     low key, high key, output below the low key, output above the high key, segment count
 *   each segment: last key, origin, shift | (exponent + 256) << 8, multiplier, offset
 * The output is (offset + ((position - origin) >> shift) * multiplier) >> 16, in unsigned 32-bit arithmetic that code
 * generation has checked for overflow. An integer is its own key and position, and has no exponent. A float has the
 * key of hebbit_get_float_key, and its position is its value times 2^exponent. */
#define HEBBIT_DECLARE_PIECEWISE_LINEAR(type)                                                              \
    void hebbit_piecewise_linear_##type(const void *input, hebbit_uint16 *outputs, unsigned feature_count, \
                                        HEBBIT_TABLE int32_t *table);

HEBBIT_FOR_EACH_INTEGER_TYPE(HEBBIT_DECLARE_PIECEWISE_LINEAR)

/* Returns HEBBIT_OK or HEBBIT_NOT_A_NUMBER. Infinities saturate. */
int hebbit_piecewise_linear_float32(const void *input, hebbit_uint16 *outputs, unsigned feature_count,
                                    HEBBIT_TABLE int32_t *table);

HEBBIT_EXTERN_C_END

#endif
