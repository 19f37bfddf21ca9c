/* Counts the raw inputs that a model saturates on, without floating point. An input may be unaligned. */
#ifndef HEBBIT_RANGE_H
#define HEBBIT_RANGE_H

#include "hebbit_raw.h"

/* `bounds` holds each input's lowest and highest key, `stride` words before those of the next input. */
#define HEBBIT_DEFINE_OUT_OF_RANGE(type, input_bytes, read_key)                                            \
    HEBBIT_INLINE unsigned hebbit_count_out_of_range_##type(const void *input, unsigned input_count,       \
                                                            HEBBIT_TABLE int32_t *bounds, unsigned stride) \
    {                                                                                                      \
        unsigned saturated_count = 0;                                                                      \
        for (const uint8_t *next = (const uint8_t *)input; input_count; input_count--) {                   \
            const int32_t key = read_key(next);                                                            \
            saturated_count += key < bounds[0] || key > bounds[1];                                         \
            next += input_bytes, bounds += stride;                                                         \
        }                                                                                                  \
        return saturated_count;                                                                            \
    }

HEBBIT_DEFINE_OUT_OF_RANGE(uint8, 1, hebbit_read_uint8)
HEBBIT_DEFINE_OUT_OF_RANGE(int8, 1, hebbit_read_int8)
HEBBIT_DEFINE_OUT_OF_RANGE(uint16, 2, hebbit_read_uint16)
HEBBIT_DEFINE_OUT_OF_RANGE(int16, 2, hebbit_read_int16)
HEBBIT_DEFINE_OUT_OF_RANGE(int32, 4, hebbit_read_int32)
HEBBIT_DEFINE_OUT_OF_RANGE(float32, 4, hebbit_get_float_key)

#endif
