/* codegen/ops/tour_network.py is the specification. */
#include "hebbit_search.h"
#include "hebbit_tour.h"

#define ONE UINT32_C(4096)
#define NO_TOUR (-1)

HEBBIT_INLINE uint32_t compute_crowding(uint32_t usage)
{
    return usage < 2 * ONE ? usage >> 4 : 512;
}

/* sums += a * row_a + b * row_b. */
HEBBIT_NOINLINE void add_rows(hebbit_word *sums, const hebbit_word *end, const hebbit_uint16 *row_a, uint32_t a,
                              const hebbit_uint16 *row_b, uint32_t b)
{
    do *sums += a * *row_a++ + b * *row_b++;
    while (++sums != end);
}

/* Accumulates each city's distance to the two adjacent stops. Units that are 0, as most soon are, are skipped. */
HEBBIT_NOINLINE void accumulate_distances(hebbit_word *sums, const hebbit_uint16 *row, const hebbit_uint16 *before,
                                          const hebbit_uint16 *after, unsigned cities)
{
    const hebbit_uint16 *pending_row = row;
    uint32_t pending = 0;
    for (unsigned city = 0; city < cities; city++, row += cities) {
        const uint32_t weight = (uint32_t)before[city] + after[city];
        if (!weight) continue;
        if (pending) add_rows(sums, sums + cities, pending_row, pending, row, weight), pending = 0;
        else pending_row = row, pending = weight;
    }
    if (pending) add_rows(sums, sums + cities, pending_row, pending, pending_row, 0);
}

/* Subtracts a stop's units from `usage`, and converts its distances to fields. Returns the city with the lowest
 * field. */
HEBBIT_NOINLINE unsigned find_winner(hebbit_word *fields, hebbit_word *usage, const hebbit_word *price,
                                     const hebbit_uint16 *units, uint32_t penalty, unsigned cities)
{
    const hebbit_word *winner = fields;
    uint32_t lowest = UINT32_MAX;
    for (hebbit_word *field = fields; field != fields + cities; field++) {
        *field = (*field >> 8) + (penalty * compute_crowding(*usage++ -= *units++) >> 8) + *price++;
        if (*field < lowest) lowest = *field, winner = field;
    }
    return (unsigned)(winner - fields);
}

/* Sets a stop's units to the softmax of its negated fields, which sums to ONE, and clears the fields. */
HEBBIT_NOINLINE void normalize_units(hebbit_word *fields, hebbit_word *usage, hebbit_uint16 *units, uint32_t lowest,
                                     uint32_t temperature, uint32_t gain, unsigned cities)
{
    uint32_t total = 0;
    for (unsigned city = 0; city < cities; city++) {
        const uint32_t excess = fields[city] - lowest;
        fields[city] = units[city] = 0;
        if (excess >= 5 * temperature) continue;
        const uint32_t exponent = excess * gain >> 21;
        total += units[city] = (uint16_t)((64 - (exponent & 31)) << 6 >> (exponent >> 5));
    }
    const uint32_t scale = total == ONE ? ONE : hebbit_divide(ONE * ONE, total);
    for (unsigned city = 0; city < cities; city++)
        if (units[city]) usage[city] += units[city] = (uint16_t)(units[city] * scale >> 12);
}

/* NO_TOUR if a city wins twice. */
static int32_t compute_length(const uint8_t *winners, const hebbit_uint16 *distances, unsigned cities)
{
    uint32_t visited[2] = {0, 0};
    int32_t length = 0;
    for (unsigned stop = 0, before = winners[cities - 1]; stop < cities; before = winners[stop++]) {
        const unsigned city = winners[stop];
        if (visited[city >> 5] >> (city & 31) & 1) return NO_TOUR;
        visited[city >> 5] |= UINT32_C(1) << (city & 31);
        length += distances[city * cities + before];
    }
    return length;
}

void hebbit_tour_network(const void *input, uint8_t *tour, hebbit_int32 *length, hebbit_word *work, unsigned cities,
                         unsigned sweeps)
{
    hebbit_word *const fields = work, *const usage = fields + cities, *const price = usage + cities;
    hebbit_uint16 *const distances = (hebbit_uint16 *)(price + cities), *const units = distances + cities * cities;
    hebbit_uint16 *const last = units + (cities - 1) * cities;
    uint8_t *const winners = (uint8_t *)(last + cities);

    uint32_t random = hebbit_unpack_triangle(input, distances, cities, 0), mean = 0;
    const uint32_t initial_range = hebbit_divide(2 * ONE, cities);
    for (unsigned city = 0; city < cities; city++) fields[city] = usage[city] = price[city] = tour[city] = 0;
    for (unsigned unit = 0; unit < cities * cities;) {
        for (unsigned city = 0; city < cities; city++, unit++) {
            usage[city] += units[unit] = (uint16_t)(hebbit_next_random(&random) * initial_range >> 16);
            mean += distances[unit];
        }
    }
    mean = hebbit_divide(16 * hebbit_divide(mean, cities), cities);
    if (!mean) mean = ONE;

    *length = NO_TOUR;
    uint32_t temperature = (mean >> 2) + 1;
    for (unsigned sweep = 0; sweep < sweeps; sweep++) {
        const uint32_t penalty = mean * (96 + sweep) >> 7, gain = hebbit_divide(UINT32_C(1) << 26, temperature);
        unsigned decided_count = 0;
        hebbit_uint16 *here = units;
        for (unsigned stop = 0; stop < cities; stop++, here += cities) {
            accumulate_distances(fields, distances, stop ? here - cities : last, here == last ? units : here + cities,
                                 cities);
            const unsigned winner = find_winner(fields, usage, price, here, penalty, cities);
            normalize_units(fields, usage, here, fields[winner], temperature, gain, cities);
            winners[stop] = (uint8_t)winner;
            decided_count += here[winner] > ONE * 3 / 4;
        }
        for (unsigned city = 0; city < cities; city++) price[city] += mean * compute_crowding(usage[city]) >> 10;
        if (temperature > 1) temperature -= (temperature >> 6) + 1;

        const int32_t tour_length = compute_length(winners, distances, cities);
        if (tour_length == NO_TOUR) continue;
        if (*length == NO_TOUR || tour_length < *length) {
            *length = tour_length;
            for (unsigned stop = 0; stop < cities; stop++) tour[stop] = winners[stop];
        }
        if (decided_count == cities) return;
    }
}
