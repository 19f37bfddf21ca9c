/* The distance of a cue from a stored pattern, and the test that rejects a match which chance explains. */
#ifndef HEBBIT_RELAX_RADIUS_H
#define HEBBIT_RELAX_RADIUS_H

#include "hebbit_relax_state.h"

/* The header of the radius table. Then come 8 log2 n! modulo 2^16 for n from 0 to the unit count, and the inner radii:
 * for each pattern, a distance up to which every complete cue passes the test. */
enum {
    HEBBIT_RADIUS_MIN_EVIDENCE, /* for a memory of one pattern */
    HEBBIT_RADIUS_SPLIT,       /* units in the first side of a pair, or 0 */
    HEBBIT_RADIUS_INNER_COUNT, /* 0 if the patterns can change */
    HEBBIT_RADIUS_HEADER_SIZE
};

/* Whether the cue is complete and `distance` is within the inner radius of pattern `match`, which may be -1. */
static inline int hebbit_relax_is_within_radius(const hebbit_relax *relax, HEBBIT_TABLE uint16_t *radius, int32_t match,
                                                unsigned distance)
{
    return !relax->cue_unknown && (uint32_t)match < radius[HEBBIT_RADIUS_INNER_COUNT] &&
           distance <= radius[HEBBIT_RADIUS_HEADER_SIZE + relax->params->unit_count + 1 + match];
}

HEBBIT_EXTERN_C_BEGIN

/* Returns the cue's distance from pattern `*match`, and sets `*match` to -1 if that is beyond the radius. If it is
 * already -1, returns the distance from the nearest of `pattern_count` patterns, at least one.
 * `distance` is the result if the caller has it already, or else HEBBIT_RELAX_NO_LIMIT. */
int32_t hebbit_relax_apply_radius(const hebbit_relax *relax, unsigned pattern_count, HEBBIT_TABLE uint16_t *radius,
                                  int32_t *match, unsigned distance);

HEBBIT_EXTERN_C_END

#endif
