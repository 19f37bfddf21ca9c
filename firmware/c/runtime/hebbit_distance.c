#include "hebbit_distance.h"

HEBBIT_INLINE int32_t square_difference(int32_t a, int32_t b) { return (a - b) * (a - b); }

void hebbit_squared_distance(const uint8_t *input, const uint8_t *other, hebbit_int32 *distance, unsigned features)
{
    int32_t total = 0;

    while (features--) total += square_difference(input[features], other[features]);
    *distance = total;
}

void hebbit_negative_distance(const uint8_t *input, const hebbit_int32 *acc, hebbit_int32 *scores, unsigned features,
                              unsigned groups, unsigned group_size)
{
    int32_t norm = 0;

    for (; features >= 4; features -= 4, input += 4) {
        norm += square_difference(input[0], HEBBIT_INPUT_ZERO_POINT) + square_difference(input[1],
                                                                                         HEBBIT_INPUT_ZERO_POINT);
        norm += square_difference(input[2], HEBBIT_INPUT_ZERO_POINT) + square_difference(input[3],
                                                                                         HEBBIT_INPUT_ZERO_POINT);
    }
    while (features--) norm += square_difference(*input++, HEBBIT_INPUT_ZERO_POINT);
    while (groups--) {
        const hebbit_int32 *const end = acc + group_size;
        int32_t best = -HEBBIT_MAX_ACCUMULATOR;
        do {
            if (*acc > best) best = *acc;
        } while (++acc != end);
        *scores++ = 2 * (best < HEBBIT_MAX_ACCUMULATOR ? best : HEBBIT_MAX_ACCUMULATOR) - norm;
    }
}

void hebbit_negative_distance_u16(const hebbit_uint16 *input, hebbit_int32 *scores, unsigned features,
                                  unsigned group_count, unsigned group_size, HEBBIT_TABLE uint16_t *prototypes,
                                  unsigned shift)
{
    shift += 2;
    for (; group_count; group_count--) {
        uint32_t minimum = UINT32_MAX;
        for (unsigned remaining = group_size; remaining; remaining--) {
            const hebbit_uint16 *value = input;
            uint32_t total = 0;
            do {
                const uint32_t difference = (uint32_t)*value - *prototypes++; /* its square is exact modulo 2^32 */
                total += difference * difference >> shift;
            } while (++value != input + features);
            if (total < minimum) minimum = total;
        }
        *scores++ = -(int32_t)minimum;
    }
}
