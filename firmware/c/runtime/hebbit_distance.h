/* Squared distances. There are 1..16383 features, so none can overflow. */
#ifndef HEBBIT_DISTANCE_H
#define HEBBIT_DISTANCE_H

#include "hebbit.h"

#define HEBBIT_INPUT_ZERO_POINT 127
#define HEBBIT_MAX_ACCUMULATOR ((int32_t)1 << 29)

HEBBIT_EXTERN_C_BEGIN

/* |input - other|^2. */
void hebbit_squared_distance(const uint8_t *input, const uint8_t *other, hebbit_int32 *distance, unsigned features);

/* For each group of `group_size` accumulators, the maximum of 2 * acc - |input - HEBBIT_INPUT_ZERO_POINT|^2. An
 * accumulator saturates at +-HEBBIT_MAX_ACCUMULATOR. After a dense op that holds prototypes, this is minus the squared
 * distance to the nearest. */
void hebbit_negative_distance(const uint8_t *input, const hebbit_int32 *acc, hebbit_int32 *scores, unsigned features,
                              unsigned groups, unsigned group_size);

/* For the nearest prototype p of each group, a row of `features`: minus the sum of (input - p)^2 >> (2 + shift).
 * There may be at most 2 << shift features. */
void hebbit_negative_distance_u16(const hebbit_uint16 *input, hebbit_int32 *scores, unsigned features,
                                  unsigned group_count, unsigned group_size, HEBBIT_TABLE uint16_t *prototypes,
                                  unsigned shift);

HEBBIT_EXTERN_C_END

#endif
