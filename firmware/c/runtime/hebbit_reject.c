#include "hebbit_reject.h"

HEBBIT_INLINE int32_t square(int32_t difference) { return difference * difference; }

/* Returns whether the squared distance is at most `budget`. Exits early once it is not. */
static int is_near(const uint8_t *x, HEBBIT_TABLE uint8_t *prototype, unsigned features, int32_t budget)
{
    for (; features >= 4 && budget >= 0; features -= 4, x += 4, prototype += 4) {
        budget -= square(x[0] - prototype[0]) + square(x[1] - prototype[1]);
        budget -= square(x[2] - prototype[2]) + square(x[3] - prototype[3]);
    }
    while (features-- && budget >= 0) budget -= square(*x++ - *prototype++);
    return budget >= 0;
}

void hebbit_reject(const uint8_t *input, const int32_t *prediction, int32_t *winner, unsigned features,
                   HEBBIT_TABLE uint8_t *prototypes, unsigned classes, unsigned group_size, int32_t limit)
{
    const unsigned rows = classes * group_size;
    const unsigned first = (uint32_t)*prediction < classes ? (unsigned)*prediction * group_size : 0;
    unsigned row = first;

    *winner = *prediction;
    do {
        if (is_near(input, prototypes + (size_t)row * features, features, limit)) return;
        if (++row == rows) row = 0;
    } while (row != first);
    *winner = HEBBIT_UNKNOWN;
}
