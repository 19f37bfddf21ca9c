#include "hebbit_lookup.h"

#ifndef HEBBIT_THUMB

void hebbit_lookup_u8(const hebbit_int32 *acc, uint8_t *output, unsigned units, HEBBIT_TABLE uint16_t *table,
                      int32_t low, int32_t span, unsigned shift)
{
    for (unsigned unit = 0; unit < units; unit++) {
        const int32_t sum = acc[unit];
        const uint32_t offset = (uint32_t)(sum < low ? 0 : sum > low + span ? span : sum - low);
        const uint32_t entry = offset >> shift, fraction = ((offset - (entry << shift)) << 8) >> shift;
        const uint32_t interpolated = table[entry] * (256 - fraction) + table[entry + 1] * fraction;
        output[unit] = (uint8_t)hebbit_rounding_shift_right(interpolated, 16);
    }
}

#endif
