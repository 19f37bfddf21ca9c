/* A dense layer whose weights are in the state, and its on-device learning rules.
 *
 * A weight is stored with an offset of 32768, in the order [block of four units][input, then a constant input][unit].
 * It saturates at the ends of its 16 bits, and the Program's bounds come from those ends, so no state can make a sum
 * overflow.
 */
#ifndef HEBBIT_TRAINABLE_H
#define HEBBIT_TRAINABLE_H

#include "hebbit.h"

typedef struct {
    int32_t input_count, class_count;
    int32_t constant;       /* the value of the constant input */
    int32_t is_widrow_hoff; /* 0 selects the perceptron rule */
    int32_t margin;
    int32_t rate_shift; /* the right shift that the learning rate adds, plus 32 */
} hebbit_weight_update_params;

HEBBIT_EXTERN_C_BEGIN

/* acc = bias + [input, constant] x (weights >> shift). `units` is a multiple of 4. For bits the shift is 0.
 * The weights start at a word boundary, and `work` has inputs + 1 words. */
void hebbit_trainable_dense_b1(const hebbit_sparse_bits *input, const uint16_t *weights, hebbit_int32 *acc,
                               unsigned inputs, unsigned units, unsigned constant, unsigned shift,
                               HEBBIT_TABLE int32_t *bias);
void hebbit_trainable_dense_u8(const uint8_t *input, const uint16_t *weights, hebbit_int32 *acc, unsigned inputs,
                               unsigned units, unsigned constant, unsigned shift, HEBBIT_TABLE int32_t *bias,
                               hebbit_word *work);

/* Adds to each unit's weights its error times the input, divided by the input's squared norm rounded up to a power of
 * two. `*target` is a class index; any other value gives HEBBIT_REFUSED. */
void hebbit_update_weights_b1(const hebbit_sparse_bits *input, uint16_t *weights, const int32_t *winner,
                              const int32_t *scores, const int32_t *target, int32_t *status,
                              HEBBIT_TABLE hebbit_weight_update_params *params);
void hebbit_update_weights_u8(const uint8_t *input, uint16_t *weights, const int32_t *winner, const int32_t *scores,
                              const int32_t *target, int32_t *status, HEBBIT_TABLE hebbit_weight_update_params *params);

HEBBIT_EXTERN_C_END

#endif
