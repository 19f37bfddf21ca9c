/* The baseline: hand-optimized C with the same arithmetic, and shapes that are compile-time constants. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint8_t rectify(int32_t sum, int shift)
{
    sum = (sum + ((1 << shift) >> 1)) >> shift;
    return sum < 0 ? 0 : sum > 255 ? 255 : sum;
}

/* Two units share each load of an input. Their weights alternate, and are unsigned so that loads can take offsets. */
#define STEP(k) a += x[k] * weights[2 * (k)], b += x[k] * weights[2 * (k) + 1]

INLINE void dense(const uint8_t *input, int inputs, const uint8_t *weights, const int32_t *bias, int32_t *sums, int units)
{
    int32_t offset = 0;
    for (int i = 0; i < inputs; i++) offset += 127 * input[i];
    for (int unit = 0; unit < units; unit += 2) {
        const uint8_t *x = input;
        int32_t a = bias[unit] - offset, b = bias[unit + 1] - offset;
        for (; x != input + inputs / 8 * 8; x += 8, weights += 16) {
            STEP(0), STEP(1), STEP(2), STEP(3), STEP(4), STEP(5), STEP(6), STEP(7);
            __asm__ volatile("" : "+r"(a), "+r"(b)); /* keeps the sums in registers */
        }
        for (; x != input + inputs; x++, weights += 2) STEP(0);
        sums[unit] = a, sums[unit + 1] = b;
    }
}

/* Weights of -1 and +1 on inputs of 0 and 1, both packed: the sum is 2 * popcount(input & weights) - popcount(input). */
INLINE int count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

INLINE void dense_bits(const uint32_t *input, int words, const uint32_t *weights, const int32_t *bias, int32_t *sums,
                       int units)
{
    int on = 0;
    for (int i = 0; i < words; i++) on += count_bits(input[i]);
    for (int unit = 0; unit < units; unit++) {
        int common = 0;
        for (int i = 0; i < words; i++) common += count_bits(input[i] & *weights++);
        sums[unit] = bias[unit] + 2 * common - on;
    }
}
