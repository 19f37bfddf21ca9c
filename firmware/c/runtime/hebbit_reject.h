/* Rejection: predicts "unknown" for an input that is far from every prototype. */
#ifndef HEBBIT_REJECT_H
#define HEBBIT_REJECT_H

#include "hebbit.h"

#define HEBBIT_UNKNOWN (-1)

HEBBIT_EXTERN_C_BEGIN

/* `winner` is `prediction` if any prototype lies within a squared distance of `limit` (under 2^30), and otherwise
 * HEBBIT_UNKNOWN. There are `group_size` prototypes for a class, and those of the predicted class are tested first. */
void hebbit_reject(const uint8_t *input, const int32_t *prediction, int32_t *winner, unsigned features,
                   HEBBIT_TABLE uint8_t *prototypes, unsigned classes, unsigned group_size, int32_t limit);

HEBBIT_EXTERN_C_END

#endif
