/* Traveling salesman solvers. The input is the lower triangle of the distance table, row by row, and then a seed. */
#ifndef HEBBIT_TOUR_H
#define HEBBIT_TOUR_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* Annealing. cities is 3..180, sweeps * cooling below 2^16, and work has 3 cities^2 + 6 cities + 2 bytes. */
void hebbit_tour_anneal(const void *input, uint8_t *tour, hebbit_int32 *length, hebbit_word *work, unsigned cities,
                        unsigned sweeps, unsigned cooling);

/* The Hopfield-Tank network. cities is 3..64, and sweeps 1..300. length is -1 if it finds no tour.
 * work has 4 cities^2 + 13 cities bytes. */
void hebbit_tour_network(const void *input, uint8_t *tour, hebbit_int32 *length, hebbit_word *work, unsigned cities,
                         unsigned sweeps);

HEBBIT_EXTERN_C_END

#endif
