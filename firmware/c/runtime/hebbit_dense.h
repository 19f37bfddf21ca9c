/* acc = bias + input x weights, for weights of 1, 2, 4 or 8 bits. Inputs that are zero are skipped.
 *
 * A word holds the weights from one input to 32 / bits units, made unsigned by adding the maximum weight; a 1-bit
 * weight is 1 for +1 and 0 for -1. Unit u of the word lies at bit 8 * (u % 4) + bits * (u / 4), so one shift and one
 * mask leave a group of four units, a byte each.
 *
 * `units` fills complete words, and is the length of `bias` and `acc`. inputs is 1..16383. Every final accumulator must
 * fit an int32; intermediate arithmetic is modulo 2^32.
 */
#ifndef HEBBIT_DENSE_H
#define HEBBIT_DENSE_H

#include "hebbit.h"

/* `work` has two words for each input up to this many, and two more. The portable kernel takes NULL. */
#define HEBBIT_MAX_CHUNK_INPUTS 256

HEBBIT_EXTERN_C_BEGIN

/* For b1 (sparse bit) inputs the words are ordered [units][input]. For u8 inputs, at any address, they are
 * [input][units]. Where HEBBIT_DSP is defined, 8-bit weights on u8 inputs have the layout that arm/hebbit_dense_dsp.S
 * gives. */
#define HEBBIT_DECLARE_DENSE(bits)                                                                                    \
    void hebbit_dense_b1_w##bits(const hebbit_sparse_bits *input, hebbit_int32 *acc, unsigned inputs, unsigned units, \
                                 HEBBIT_TABLE uint32_t *weights, HEBBIT_TABLE int32_t *bias);                         \
    void hebbit_dense_u8_w##bits(const uint8_t *input, hebbit_int32 *acc, unsigned inputs, unsigned units,            \
                                 HEBBIT_TABLE uint32_t *weights, HEBBIT_TABLE int32_t *bias, hebbit_word *work);

HEBBIT_FOR_EACH_WEIGHT_BITS(HEBBIT_DECLARE_DENSE)

HEBBIT_EXTERN_C_END

#endif
