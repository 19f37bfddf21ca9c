/* The parameters of the relax kernels. The kernels in arm/ and the MicroPython runtime depend on the field order. */
#ifndef HEBBIT_RELAX_PARAMS_H
#define HEBBIT_RELAX_PARAMS_H

#include "hebbit.h"

typedef struct {
    uint16_t unit_count, pattern_count;
    uint16_t off_value, on_value; /* the raw bytes of the spins -1 and +1 */
    uint16_t first_unit, stride;  /* a sweep visits first_unit, first_unit + stride, ... modulo unit_count */
    uint16_t max_sweeps;
    uint16_t weight_limit; /* hebbit_relax_weights: bits per weight. hebbit_relax_overlaps: the maximum self-weight */
} hebbit_relax_params;

#endif
