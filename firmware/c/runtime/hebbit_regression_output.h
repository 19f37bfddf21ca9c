/* The regression output: integers of any type, copied to the output. */
#ifndef HEBBIT_REGRESSION_OUTPUT_H
#define HEBBIT_REGRESSION_OUTPUT_H

#include "hebbit_raw.h"

#define HEBBIT_DEFINE_REGRESSION_OUTPUT(type)                                                                 \
    HEBBIT_INLINE void hebbit_regression_output_##type(const void *source, int32_t *output, unsigned targets) \
    {                                                                                                         \
        for (unsigned i = 0; i < targets; i++)                                                                \
            output[i] = hebbit_read_##type((const uint8_t *)source + i * sizeof(type##_t));                   \
    }

HEBBIT_FOR_EACH_INTEGER_TYPE(HEBBIT_DEFINE_REGRESSION_OUTPUT)

#endif
