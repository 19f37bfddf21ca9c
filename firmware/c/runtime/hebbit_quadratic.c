/* codegen/ops/quadratic.py is the specification. */
#include "hebbit_quadratic.h"
#include "hebbit_search.h"

#define ONE 128
#define COLD_SWEEPS 32

HEBBIT_NOINLINE void add_row(hebbit_int32 *fields, const hebbit_int32 *end, const hebbit_int16 *row, int32_t factor)
{
    do *fields += factor * *row++;
    while (++fields != end);
}

HEBBIT_INLINE int32_t compute_activation(unsigned value, int32_t field, int32_t temperature, uint32_t bits,
                                         unsigned graded)
{
    int32_t noise = temperature * (int32_t)hebbit_negative_log2(bits) >> graded;
    if (graded ? !(bits & 1) : value != 0) noise = -noise;
    if (!graded || !temperature) return noise > field ? ONE : 0;
    const int32_t raised = noise - field + ONE / 2 * temperature;
    if (raised <= 0) return 0;
    return raised >= ONE * temperature ? ONE : (int32_t)hebbit_divide((uint32_t)raised, (uint32_t)temperature);
}

void hebbit_quadratic(const void *input, uint8_t *bits, hebbit_int32 *cost, hebbit_word *work, unsigned size,
                      unsigned sweeps, unsigned cooling, unsigned graded)
{
    hebbit_int32 *const fields = (hebbit_int32 *)work;
    hebbit_int16 *const weights = (hebbit_int16 *)(fields + size);
    uint8_t *const units = (uint8_t *)(weights + size * size);
    uint32_t random = hebbit_unpack_triangle(input, (hebbit_uint16 *)weights, size, 1);

    int32_t temperature = 0, current_cost = 0;
    *cost = 0;
    for (unsigned unit = 0; unit < size; unit++) {
        const hebbit_int16 *const row = weights + unit * size;
        int32_t sum = 0;
        for (unsigned other = 0; other < size; other++) sum += row[other] < 0 ? -(int32_t)row[other] : row[other];
        if (sum > temperature) temperature = sum;
        bits[unit] = units[unit] = 0, fields[unit] = (int32_t)row[unit] * ONE;
    }

    for (unsigned sweep = 0; sweep < sweeps + COLD_SWEEPS; sweep++) {
        unsigned changed = 0;
        if (sweep == sweeps) temperature = 0;
        for (unsigned unit = 0; unit < size; unit++) {
            const int32_t field = fields[unit];
            const int32_t value = compute_activation(units[unit], field, temperature, hebbit_next_random(&random),
                                                     graded);
            if (value == units[unit]) continue;
            add_row(fields, fields + size, weights + unit * size, value - units[unit]);
            fields[unit] = field, units[unit] = (uint8_t)value, changed = 1;
            if (graded || (current_cost += (value ? field : -field) / ONE) >= *cost) continue;
            *cost = current_cost;
            for (unsigned other = 0; other < size; other++) bits[other] = units[other] / ONE;
        }
        if (temperature) temperature -= (temperature >> cooling) + 1;
        else if (!changed) break;
    }

    if (!graded) return;
    int32_t twice_cost = 0;
    for (unsigned unit = 0; unit < size; unit++)
        if (units[unit]) bits[unit] = 1, twice_cost += weights[unit * size + unit] + fields[unit] / ONE;
    *cost = twice_cost / 2;
}
