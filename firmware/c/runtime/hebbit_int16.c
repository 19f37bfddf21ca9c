#include "hebbit_int16.h"

#include "hebbit_raw.h"

#define SCALE_U16_SHIFT 15
#define MAX_OUTPUT UINT32_C(65535)

/* `input_list` holds each nonzero input, then the byte offset of its row of weights. Zeros terminate it. */
#ifdef HEBBIT_THUMB
void hebbit_accumulate_w16(const hebbit_word *input_list, hebbit_int32 *acc, unsigned units, const int16_t *weights,
                           const int32_t *bias);
#else
static void hebbit_accumulate_w16(const hebbit_word *input_list, hebbit_int32 *acc, unsigned units,
                                  HEBBIT_TABLE int16_t *weights, HEBBIT_TABLE int32_t *bias)
{
    for (unsigned unit = 0; unit < units; unit++) acc[unit] = bias[unit];
    for (; input_list[0]; input_list += 2) {
        const int32_t value = (int32_t)input_list[0];
        HEBBIT_TABLE int16_t *const row = weights + input_list[1] / sizeof *weights;
        for (unsigned unit = 0; unit < units; unit++) acc[unit] += value * row[unit];
    }
}
#endif

#define DEFINE_DENSE_W16(name, type)                                                                          \
    void hebbit_dense_##name##_w16(const type *values, hebbit_int32 *acc, unsigned inputs, unsigned units,    \
                                   HEBBIT_TABLE int16_t *weights, HEBBIT_TABLE int32_t *bias, unsigned shift, \
                                   hebbit_word *work)                                                         \
    {                                                                                                         \
        hebbit_word *next = work;                                                                             \
        for (uint32_t row = 0; inputs; inputs--, row += units * sizeof *weights) {                            \
            const uint32_t value = hebbit_rounding_shift_right(*values++, shift);                             \
            if (value) *next++ = value, *next++ = row;                                                        \
        }                                                                                                     \
        next[0] = next[1] = next[2] = 0;                                                                      \
        hebbit_accumulate_w16(work, acc, units, weights, bias);                                               \
    }

DEFINE_DENSE_W16(u8, uint8_t)

#ifndef HEBBIT_THUMB
DEFINE_DENSE_W16(u16, hebbit_uint16)

void hebbit_relu_u16(const hebbit_int32 *acc, hebbit_uint16 *values, unsigned units, unsigned shift)
{
    for (; units; units--) {
        const int32_t sum = *acc++;
        const uint32_t value = sum < 0 ? 0 : hebbit_rounding_shift_right((uint32_t)sum, shift);
        *values++ = (uint16_t)(value > MAX_OUTPUT ? MAX_OUTPUT : value);
    }
}
#endif

void hebbit_lookup_u16(const hebbit_int32 *acc, hebbit_uint16 *values, unsigned units, HEBBIT_TABLE uint16_t *table,
                       int32_t low, int32_t span, unsigned shift)
{
    for (; units; units--) {
        const int32_t sum = *acc++;
        const uint32_t offset = (uint32_t)(sum < low ? 0 : sum > low + span ? span : sum - low);
        const uint32_t entry = offset >> shift, fraction = ((offset - (entry << shift)) << 8) >> shift;
        *values++ = (uint16_t)hebbit_rounding_shift_right(table[entry] * (256 - fraction) + table[entry + 1] * fraction,
                                                          8);
    }
}

#define DEFINE_SCALE_U16(type)                                                                                     \
    void hebbit_scale_u16_from_##type(const void *input, hebbit_uint16 *values, unsigned features,                 \
                                      HEBBIT_TABLE int32_t *ranges)                                                \
    {                                                                                                              \
        for (const uint8_t *next = (const uint8_t *)input; features; features--, next += sizeof(type##_t)) {       \
            const int32_t x = hebbit_read_##type(next), low = *ranges++, high = *ranges++, multiplier = *ranges++; \
            const int32_t offset = (x > high ? high : x < low ? low : x) - (multiplier < 0 ? high : low);          \
            *values++ = (uint16_t)hebbit_rounding_shift_right((uint32_t)offset * (uint32_t)multiplier,             \
                                                              SCALE_U16_SHIFT);                                    \
        }                                                                                                          \
    }

HEBBIT_FOR_EACH_INTEGER_TYPE(DEFINE_SCALE_U16)
