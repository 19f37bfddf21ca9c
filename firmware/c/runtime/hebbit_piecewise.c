#include "hebbit_piecewise.h"

#include "hebbit_raw.h"

#define ROW_WORDS 5
#define EXPONENT_BIAS 256
enum { LOW_KEY, HIGH_KEY, LOW_OUTPUT, HIGH_OUTPUT, SEGMENT_COUNT };
enum { LAST_KEY, ORIGIN, SHIFT, MULTIPLIER, OFFSET };

HEBBIT_INLINE uint16_t encode_feature(int32_t key, HEBBIT_TABLE int32_t *row, int is_float)
{
    if (key < row[LOW_KEY]) return (uint16_t)row[LOW_OUTPUT];
    if (key > row[HIGH_KEY]) return (uint16_t)row[HIGH_OUTPUT];
    do row += ROW_WORDS;
    while (key > row[LAST_KEY]);

    const int32_t position = is_float ? hebbit_convert_to_fixed(key, (int)(row[SHIFT] >> 8) - EXPONENT_BIAS) : key;
    const uint32_t steps = ((uint32_t)position - (uint32_t)row[ORIGIN]) >> (uint8_t)row[SHIFT];
    return (uint16_t)(((uint32_t)row[OFFSET] + steps * (uint32_t)row[MULTIPLIER]) >> 16);
}

#define DEFINE_PIECEWISE_LINEAR(type)                                                                                  \
    void hebbit_piecewise_linear_##type(const void *input, hebbit_uint16 *outputs, unsigned feature_count,             \
                                        HEBBIT_TABLE int32_t *table)                                                   \
    {                                                                                                                  \
        for (const uint8_t *next = (const uint8_t *)input; feature_count; feature_count--, next += sizeof(type##_t)) { \
            *outputs++ = encode_feature(hebbit_read_##type(next), table, 0);                                           \
            table += ROW_WORDS * (1 + table[SEGMENT_COUNT]);                                                           \
        }                                                                                                              \
    }

HEBBIT_FOR_EACH_INTEGER_TYPE(DEFINE_PIECEWISE_LINEAR)

int hebbit_piecewise_linear_float32(const void *input, hebbit_uint16 *outputs, unsigned feature_count,
                                    HEBBIT_TABLE int32_t *table)
{
    for (const uint8_t *next = (const uint8_t *)input; feature_count; feature_count--, next += 4) {
        const int32_t key = hebbit_get_float_key(next);
        if (hebbit_is_nan(key)) return HEBBIT_NOT_A_NUMBER;
        *outputs++ = encode_feature(key, table, 1);
        table += ROW_WORDS * (1 + table[SEGMENT_COUNT]);
    }
    return HEBBIT_OK;
}
