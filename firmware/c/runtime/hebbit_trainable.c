#include "hebbit_trainable.h"

#define BLOCK 4 /* also HEBBIT_BIT_STRIDE, so an entry in a list of bits is an offset in a block */
#define WEIGHT_OFFSET ((uint32_t)32768)
#define MAX_WEIGHT ((int32_t)65535)
#define MAX_ERROR ((int32_t)1 << 22)

/* `list` has a word for each input that is not zero, and then a 0. The word is the input, and above that byte the
 * offset in bytes of its weights in the block. */
static void accumulate_shifted(const hebbit_word *list, const uint16_t *block, hebbit_word *acc, unsigned shift)
{
    uint32_t a = 0, b = 0, c = 0, d = 0;

    for (; *list; list++) {
        const uint16_t *weights = block + (size_t)(*list >> 9);
        const uint32_t x = *list & 255;
        a += x * (weights[0] >> shift), b += x * (weights[1] >> shift);
        c += x * (weights[2] >> shift), d += x * (weights[3] >> shift);
    }
    acc[0] = a, acc[1] = b, acc[2] = c, acc[3] = d;
}

#ifdef HEBBIT_THUMB
HEBBIT_EXTERN_C_BEGIN
void hebbit_accumulate_block_b1(const hebbit_sparse_bits *list, const uint16_t *block, hebbit_word *acc);
void hebbit_accumulate_block_u8(const hebbit_word *list, const uint16_t *block, hebbit_word *acc);
HEBBIT_EXTERN_C_END
#else
static void hebbit_accumulate_block_b1(const hebbit_sparse_bits *list, const uint16_t *block, hebbit_word *acc)
{
    uint32_t a = 0, b = 0, c = 0, d = 0;

    for (unsigned entry = *list; entry; entry--) {
        const uint16_t *weights = block + list[entry];
        a += weights[0], b += weights[1], c += weights[2], d += weights[3];
    }
    acc[0] = a, acc[1] = b, acc[2] = c, acc[3] = d;
}

static void hebbit_accumulate_block_u8(const hebbit_word *list, const uint16_t *block, hebbit_word *acc)
{
    accumulate_shifted(list, block, acc, 0);
}
#endif

/* Lists the nonzero inputs. Returns their sum. */
HEBBIT_NOINLINE uint32_t list_nonzero_inputs(const uint8_t *input, unsigned inputs, hebbit_word *list)
{
    uint32_t total = 0;

    while (inputs--) {
        const uint32_t x = input[inputs];
        if (x) total += x, *list++ = (uint32_t)inputs << 11 | x;
    }
    *list = 0;
    return total;
}

/* Adds the constant input and the bias, and removes the weights' offset. The arithmetic is modulo 2^32. */
HEBBIT_INLINE void add_bias(hebbit_word *acc, const uint16_t *last, uint32_t total, uint32_t constant, unsigned shift,
                            HEBBIT_TABLE int32_t *bias)
{
    for (unsigned unit = 0; unit < BLOCK; unit++)
        acc[unit] += constant * (last[unit] >> shift) + (uint32_t)bias[unit] -
                     (total + constant) * (WEIGHT_OFFSET >> shift);
}

void hebbit_trainable_dense_b1(const hebbit_sparse_bits *input, const uint16_t *weights, hebbit_int32 *acc,
                               unsigned inputs, unsigned units, unsigned constant, unsigned shift,
                               HEBBIT_TABLE int32_t *bias)
{
    (void)constant, (void)shift;
    for (; units; units -= BLOCK, acc += BLOCK, bias += BLOCK, weights += BLOCK * (inputs + 1)) {
        hebbit_accumulate_block_b1(input, weights, (hebbit_word *)acc);
        add_bias((hebbit_word *)acc, weights + BLOCK * inputs, *input, 1, 0, bias);
    }
}

void hebbit_trainable_dense_u8(const uint8_t *input, const uint16_t *weights, hebbit_int32 *acc, unsigned inputs,
                               unsigned units, unsigned constant, unsigned shift, HEBBIT_TABLE int32_t *bias,
                               hebbit_word *work)
{
    const uint32_t total = list_nonzero_inputs(input, inputs, work);

    for (; units; units -= BLOCK, acc += BLOCK, bias += BLOCK, weights += BLOCK * (inputs + 1)) {
        if (shift) accumulate_shifted(work, weights, (hebbit_word *)acc, shift);
        else hebbit_accumulate_block_u8(work, weights, (hebbit_word *)acc);
        add_bias((hebbit_word *)acc, weights + BLOCK * inputs, total, constant, shift, bias);
    }
}

/* The score / 16, rounded down, plus 2^27: never negative, and small enough to add. */
static int32_t reduce_score(int32_t score)
{
    return (int32_t)(((uint32_t)score ^ 0x80000000ul) >> 4);
}

/* Returns the midpoint of the target class's reduced score and the highest other one. */
static int32_t compute_midpoint(const int32_t *scores, unsigned classes, unsigned target_class)
{
    int32_t max_other = INT32_MIN;

    for (unsigned unit = 0; unit < classes; unit++)
        if (unit != target_class && scores[unit] > max_other) max_other = scores[unit];
    return (reduce_score(scores[target_class]) + reduce_score(max_other)) >> 1;
}

HEBBIT_INLINE void add_to_weight(uint16_t *weight, uint32_t product, unsigned shift, int is_increase)
{
    const int32_t step = (int32_t)hebbit_rounding_shift_right(product, shift),
                                                              updated = is_increase ? *weight + step : *weight - step;

    *weight = (uint16_t)(updated < 0 ? 0 : updated > MAX_WEIGHT ? MAX_WEIGHT : updated);
}

HEBBIT_INLINE int update_weights(const void *input, int is_sparse, uint16_t *weights, int32_t winner,
                                 const int32_t *scores, int32_t target,
                                 HEBBIT_TABLE hebbit_weight_update_params *params)
{
    const hebbit_sparse_bits *list = (const hebbit_sparse_bits *)input;
    const uint8_t *bytes = (const uint8_t *)input;
    const unsigned inputs = (unsigned)params->input_count, classes = (unsigned)params->class_count;
    const unsigned target_class = (unsigned)target;
    const uint32_t constant = (uint32_t)params->constant;
    uint32_t squared_norm = constant * constant + (is_sparse ? *list : 0);
    int32_t midpoint;
    int shift = (int)params->rate_shift - 32;

    if (target < 0 || target >= params->class_count) return HEBBIT_REFUSED;
    if (!params->is_widrow_hoff && winner == target) return HEBBIT_OK;
    for (unsigned i = 0; !is_sparse && i < inputs; i++) squared_norm += (uint32_t)bytes[i] * bytes[i];
    for (; squared_norm && shift < 30; squared_norm >>= 1) shift++;
    shift = shift < 0 ? 0 : shift > 30 ? 30 : shift;
    midpoint = compute_midpoint(scores, classes, target_class);
    for (unsigned unit = 0; unit < classes; unit++) {
        uint16_t *unit_weights = weights + (size_t)(unit / BLOCK) * BLOCK * (inputs + 1) + unit % BLOCK;
        const int is_increase = unit == target_class;
        int32_t error = params->margin; /* the magnitude */

        if (params->is_widrow_hoff) error += (is_increase ? 1 : -1) * (midpoint - reduce_score(scores[unit]));
        else if (!is_increase && (int32_t)unit != winner) continue;
        if (error <= 0) continue;
        if (error > MAX_ERROR) error = MAX_ERROR;
        if (!is_sparse) {
            for (unsigned i = 0; i < inputs; i++)
                if (bytes[i]) add_to_weight(unit_weights + BLOCK * i, (uint32_t)error * bytes[i], (unsigned)shift,
                                            is_increase);
        } else {
            for (unsigned entry = *list; entry; entry--) add_to_weight(unit_weights + list[entry], (uint32_t)error,
                                                                       (unsigned)shift, is_increase);
        }
        add_to_weight(unit_weights + BLOCK * inputs, (uint32_t)error * constant, (unsigned)shift, is_increase);
    }
    return HEBBIT_OK;
}

void hebbit_update_weights_b1(const hebbit_sparse_bits *input, uint16_t *weights, const int32_t *winner,
                              const int32_t *scores, const int32_t *target, int32_t *status,
                              HEBBIT_TABLE hebbit_weight_update_params *params)
{
    *status = update_weights(input, 1, weights, *winner, scores, *target, params);
}

void hebbit_update_weights_u8(const uint8_t *input, uint16_t *weights, const int32_t *winner, const int32_t *scores,
                              const int32_t *target, int32_t *status, HEBBIT_TABLE hebbit_weight_update_params *params)
{
    *status = update_weights(input, 0, weights, *winner, scores, *target, params);
}
