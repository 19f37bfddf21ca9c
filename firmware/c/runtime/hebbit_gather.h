/* Routes 16-bit values: joins and selects them, or shifts a delay line. */
#ifndef HEBBIT_GATHER_H
#define HEBBIT_GATHER_H

#include "hebbit_int16.h"

/* output[i] is element indices[i] of `first`, which holds `split` values, followed by `second`. The last is written
 * first, so `second` may alias `output` if its values only move to higher indices. */
HEBBIT_INLINE void hebbit_gather(const hebbit_uint16 *first, const hebbit_uint16 *second, hebbit_uint16 *output,
                                 unsigned split, unsigned count, HEBBIT_TABLE uint16_t *indices)
{
    while (count--) {
        const unsigned index = indices[count];
        output[count] = index < split ? first[index] : second[index - split];
    }
}

#endif
