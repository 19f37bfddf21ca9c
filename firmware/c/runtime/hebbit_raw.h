/* Reading raw inputs. A caller's values need not be aligned. */
#ifndef HEBBIT_RAW_H
#define HEBBIT_RAW_H

#include "hebbit.h"

HEBBIT_INLINE int32_t hebbit_read_uint8(const uint8_t *p) { return p[0]; }
HEBBIT_INLINE int32_t hebbit_read_int8(const uint8_t *p) { return *(const int8_t *)p; }
HEBBIT_INLINE int32_t hebbit_read_uint16(const uint8_t *p) { return hebbit_read_uint8(p + 1) * 256 + p[0]; }
HEBBIT_INLINE int32_t hebbit_read_int16(const uint8_t *p) { return hebbit_read_int8(p + 1) * 256 + p[0]; }

HEBBIT_INLINE int32_t hebbit_read_int32(const uint8_t *p)
{
    if (((uintptr_t)p & 3) == 0) return *(const hebbit_int32 *)(const void *)p;
    return hebbit_read_int16(p + 2) * 65536 + hebbit_read_uint16(p);
}

#define HEBBIT_FIXED_BITS 30
#define HEBBIT_FIXED_LIMIT (((uint32_t)1 << HEBBIT_FIXED_BITS) - 1)

/* The fields of an IEEE 754 float, whose value is significand * 2^(exponent - HEBBIT_FLOAT_BIAS). */
#define HEBBIT_FLOAT_FRACTION_BITS 23
#define HEBBIT_FLOAT_BIAS 150
#define HEBBIT_INFINITY_KEY INT32_C(0x7f800000)

/* Returns an integer that orders as the float at p does: the bit pattern of its magnitude, with its sign. */
HEBBIT_INLINE int32_t hebbit_get_float_key(const uint8_t *p)
{
    const int32_t word = hebbit_read_int32(p);
    return word < 0 ? -(word & INT32_C(0x7fffffff)) : word;
}

HEBBIT_INLINE int hebbit_is_nan(int32_t key) { return (key < 0 ? -key : key) > HEBBIT_INFINITY_KEY; }

/* Returns the integer nearest to the float with this key times 2^exponent, saturating at +-HEBBIT_FIXED_LIMIT. */
HEBBIT_INLINE int32_t hebbit_convert_to_fixed(int32_t key, int exponent)
{
    const uint32_t negative = key < 0;
    uint32_t magnitude = (uint32_t)(negative ? -key : key);

    /* Subtracting the float's exponent - 1 leaves the hidden bit. A subnormal has none, and an exponent of 1. */
    const uint32_t excess = magnitude >> HEBBIT_FLOAT_FRACTION_BITS ? (magnitude >> HEBBIT_FLOAT_FRACTION_BITS) - 1 : 0;
    const int shift = magnitude == HEBBIT_INFINITY_KEY ? HEBBIT_FIXED_BITS
                                                       : (int)excess + 1 - HEBBIT_FLOAT_BIAS + exponent;
    magnitude -= excess << HEBBIT_FLOAT_FRACTION_BITS;
    if (magnitude == 0 || shift < -HEBBIT_FIXED_BITS)
        magnitude = 0;
    else if (shift < 0) /* a negative half rounds up, which is towards zero */
        magnitude = hebbit_rounding_shift_right(magnitude - negative, (unsigned)-shift);
    else
        magnitude = shift >= HEBBIT_FIXED_BITS || magnitude > HEBBIT_FIXED_LIMIT >> shift ? HEBBIT_FIXED_LIMIT
                                                                                          : magnitude << shift;
    return negative ? -(int32_t)magnitude : (int32_t)magnitude;
}

#endif
