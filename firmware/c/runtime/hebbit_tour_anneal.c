/* codegen/ops/tour_anneal.py is the specification. */
#include "hebbit_search.h"
#include "hebbit_tour.h"

HEBBIT_NOINLINE void insertion_sort(hebbit_word *next, const hebbit_word *end)
{
    do {
        const uint32_t key = *next;
        hebbit_word *before = next - 1;
        for (; *before > key; before--) before[1] = *before;
        before[1] = key;
    } while (++next != end);
}

/* Each city's row lists the others, nearest first, and ends with the city itself. Shell's sort, on `keys`. */
HEBBIT_NOINLINE void list_neighbors(const hebbit_uint16 *row, uint8_t *list, hebbit_word *keys, unsigned cities)
{
    for (unsigned city = 0; city < cities; city++, row += cities, list += cities) {
        for (unsigned i = 0; i < cities; i++) keys[i] = (uint32_t)row[i] << 8 | i;
        keys[city] = keys[0], keys[0] = 0; /* which stops the last pass */
        for (unsigned gap = cities > 40 ? 21 : 0; gap > 1; gap >>= 2) {
            for (hebbit_word *first = keys + gap, *next = first; next != keys + cities; next++) {
                const uint32_t key = *next;
                hebbit_word *hole = next;
                for (; hole >= first && *(hole - gap) > key; hole -= gap) *hole = *(hole - gap);
                *hole = key;
            }
        }
        insertion_sort(keys + 2, keys + cities);
        for (unsigned i = 1; i < cities; i++) list[i - 1] = (uint8_t)keys[i];
        list[cities - 1] = (uint8_t)city;
    }
}

typedef struct {
    const hebbit_uint16 *distances;
    const uint8_t *neighbors;
    uint8_t *ring;  /* the tour at 1..cities, with a copy of the far end on either side */
    uint8_t *positions; /* of each city in the ring */
    unsigned cities;
    uint32_t random;
} hebbit_tour_annealer;

/* Proposes one 2-opt move per city: the edges a-b and c-d become a-c and b-d. Returns the change in length. */
int32_t hebbit_tour_sweep(hebbit_tour_annealer *self, uint32_t temperature, unsigned forward);

#ifndef HEBBIT_THUMB

HEBBIT_INLINE void reverse(uint8_t *ring, uint8_t *positions, unsigned low, unsigned high, unsigned cities)
{
    for (; low < high; low++, high--) {
        const unsigned left = ring[low], right = ring[high];
        ring[low] = (uint8_t)right, positions[right] = (uint8_t)low;
        ring[high] = (uint8_t)left, positions[left] = (uint8_t)high;
    }
    ring[0] = ring[cities], ring[cities + 1] = ring[1];
}

int32_t hebbit_tour_sweep(hebbit_tour_annealer *self, uint32_t temperature, unsigned forward)
{
    const unsigned cities = self->cities;
    const hebbit_uint16 *const distances = self->distances;
    const uint8_t *const adjacent = self->ring + 2 * forward, *const positions = self->positions;
    int32_t change = 0;
    for (unsigned a = 0; a < cities; a++) {
        const int32_t allowed = (int32_t)(temperature * hebbit_negative_log2(hebbit_next_random(&self->random)) >> 8);
        const hebbit_uint16 *const from_a = distances + a * cities;
        const unsigned b = adjacent[positions[a] - 1];
        const int32_t bound = from_a[b] + allowed;
        unsigned c;
        for (const uint8_t *next = self->neighbors + a * cities; (c = *next) != a; next++) {
            if (c == b) continue;
            int32_t slack = bound - from_a[c];
            if (slack <= 0) break;
            const unsigned d = adjacent[positions[c] - 1];
            if (d == a) continue;
            const hebbit_uint16 *const from_d = distances + d * cities;
            slack += (int32_t)from_d[c] - from_d[b];
            if (slack <= 0) continue;
            const unsigned i = positions[a], j = positions[c];
            reverse(self->ring, self->positions, (i < j ? i : j) + forward, (i < j ? j : i) + forward - 1, cities);
            change += allowed - slack;
            break;
        }
    }
    return change;
}

#endif

void hebbit_tour_anneal(const void *input, uint8_t *tour, hebbit_int32 *length, hebbit_word *work, unsigned cities,
                        unsigned sweeps, unsigned cooling)
{
    hebbit_uint16 *const distances = (hebbit_uint16 *)(work + cities);
    uint8_t *const neighbors = (uint8_t *)(distances + cities * cities);
    uint8_t *const positions = neighbors + cities * cities, *const ring = positions + cities;
    const uint32_t random = hebbit_unpack_triangle(input, distances, cities, 0);
    hebbit_tour_annealer self = {distances, neighbors, ring, positions, cities, random};
    list_neighbors(distances, neighbors, work, cities);

    int32_t current_length = 0;
    for (unsigned city = 0, before = cities - 1; city < cities; before = city++) {
        ring[city + 1] = (uint8_t)city, positions[city] = (uint8_t)(city + 1);
        current_length += distances[city * cities + before];
    }
    ring[0] = ring[cities], ring[cities + 1] = ring[1];

    uint32_t mean_edge = 0; /* the mean edge length of the shortest tour, times 16 */
    for (*length = INT32_MAX;;) {
        if (current_length < *length) {
            *length = current_length, mean_edge = hebbit_divide((uint32_t)current_length << 4, cities);
            for (unsigned i = 0; i < cities; i++) tour[i] = ring[i + 1];
        }
        if (!sweeps--) return;
        current_length += hebbit_tour_sweep(&self, mean_edge * ((uint32_t)sweeps * cooling >> 6) >> 10, sweeps & 1);
    }
}
