/* Minimizes a quadratic cost over bits (QUBO). The input is the table's lower triangle with its diagonal, and then a
 * seed. */
#ifndef HEBBIT_QUADRATIC_H
#define HEBBIT_QUADRATIC_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* size is 1..180, sweeps below 2^15, cooling 1..15 and graded 0 or 1. work has 2 size^2 + 5 size bytes. */
void hebbit_quadratic(const void *input, uint8_t *bits, hebbit_int32 *cost, hebbit_word *work, unsigned size,
                      unsigned sweeps, unsigned cooling, unsigned graded);

HEBBIT_EXTERN_C_END

#endif
