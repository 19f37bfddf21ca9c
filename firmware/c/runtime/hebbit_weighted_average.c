#include "hebbit_weighted_average.h"

#define WEIGHT_BITS 15
#define UNIT_WEIGHT (UINT32_C(1) << WEIGHT_BITS)

/* The weights add up to UNIT_WEIGHT, so a weighted sum stays under 2^31. */
void hebbit_weighted_average(const hebbit_uint16 *distances, const hebbit_uint16 *values, hebbit_uint16 *means,
                             unsigned rules, unsigned columns, HEBBIT_TABLE uint16_t *exp2_table, hebbit_word *weights)
{
    unsigned nearest = 0;
    uint32_t total = 0, residual = UNIT_WEIGHT;
    for (unsigned rule = 1; rule < rules; rule++)
        if (distances[rule] < distances[nearest]) nearest = rule;
    for (unsigned rule = 0; rule < rules; rule++) {
        const unsigned excess = (unsigned)distances[rule] - distances[nearest];
        total += weights[rule] = excess >> 8 > WEIGHT_BITS ? 0 : (uint32_t)exp2_table[excess & 255] >> (excess >> 8);
    }
    const uint32_t reciprocal = hebbit_divide(UNIT_WEIGHT * UNIT_WEIGHT, total);
    for (unsigned rule = 0; rule < rules; rule++) residual -= weights[rule] = weights[rule] * reciprocal >> WEIGHT_BITS;
    weights[nearest] += residual;
    for (unsigned column = 0; column < columns; column++) {
        uint32_t sum = 0;
        for (unsigned rule = 0; rule < rules; rule++) sum += weights[rule] * values[rule * columns + column];
        means[column] = (uint16_t)hebbit_rounding_shift_right(sum, WEIGHT_BITS);
    }
}
