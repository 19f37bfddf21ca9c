/* Shared by the solvers: input unpacking and the random number generator. */
#ifndef HEBBIT_SEARCH_H
#define HEBBIT_SEARCH_H

#include "hebbit_raw.h"

/* Returns 16 random bits. Only the low 30 bits of the state matter, so that MicroPython can hold it. */
HEBBIT_INLINE uint32_t hebbit_next_random(uint32_t *state)
{
    *state = *state * UINT32_C(1664525) + UINT32_C(1013904223);
    return *state << 2 >> 16;
}

/* Returns about -16 log2(bits / 2^16), from 0 to 255. For random bits, the result is exponentially distributed. */
HEBBIT_INLINE uint32_t hebbit_negative_log2(uint32_t bits)
{
    uint32_t integer_part = 31;
    for (bits |= 1; !(bits >> 15); bits <<= 1) integer_part += 16;
    return integer_part - (bits >> 11);
}

/* Fills a symmetric table from its lower triangle, with or without the diagonal. Returns the seed that follows. */
HEBBIT_INLINE uint32_t hebbit_unpack_triangle(const void *input, hebbit_uint16 *table, unsigned size, unsigned diagonal)
{
    const uint8_t *bytes = (const uint8_t *)input;
    for (unsigned i = 0; i < size; i++) {
        hebbit_uint16 *row = table + i * size, *column = table + i;
        row[i] = 0;
        for (unsigned j = 0; j < i + diagonal; j++,
             bytes += 2) row[j] = column[j * size] = (uint16_t)hebbit_read_uint16(bytes);
    }
    return (uint32_t)hebbit_read_uint16(bytes) * UINT32_C(0x2545f491);
}

#endif
