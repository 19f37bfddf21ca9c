/* 8-bit weights times bytes on a Cortex-M with DSP instructions (M4, M7, M33), two inputs to a multiplication.
 *
 * Here a word holds the weights from two inputs to two units: a half for each input, whose value as an int16 is
 * 256 * (the odd unit's weight) + (the even unit's). Rows are [pair of inputs][units]. One SMLAD on the word and one
 * on its low bytes give 256 * odd + even and even. A chunk has at most 256 inputs, so `odd` stays within
 * 256 * 255 * 127 < 2^23, and survives in the top 24 bits of their difference.
 *
 * Pairs that are not both zero are listed as two words: the inputs in halves, and the distance from the weights of
 * the pair before. A distance of -1 ends the list, by its carry.
 *
 *   r0 list    r1 weights    r2 inputs    r3, r12 words    r4-r11 sums    lr units still to do
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_DSP

#define MAX_CHUNK_PAIRS 128 /* HEBBIT_MAX_CHUNK_INPUTS / 2 */
#define WEIGHTS 0
#define SOURCE 4
#define TARGET 8
#define LOCALS 12
#define NEXT_INPUT (LOCALS + 0)
#define ARG_ACC (LOCALS + 4)
#define INPUTS_LEFT (LOCALS + 8)
#define ARG_UNITS (LOCALS + 12)
#define ARG_WEIGHTS (LOCALS + 52) /* of the next chunk */
#define ARG_BIAS (LOCALS + 56)
#define ARG_WORK (LOCALS + 60)

.macro TWO_UNITS word, even, both
    smlad   \both, \word, r2, \both
    sxtb16  \word, \word
    smlad   \even, \word, r2, \even
.endm

.macro ONE_PAIR units
    ldrd    r3, r12, [r1]
    TWO_UNITS r3, r4, r5
    TWO_UNITS r12, r6, r7
    .if \units == 8
    ldrd    r3, r12, [r1, #8]
    TWO_UNITS r3, r8, r9
    TWO_UNITS r12, r10, r11
    .endif
.endm

.macro ADD_SOURCE even, both
    ldm     r0!, {r2, r3}
    sub     \both, \both, \even
    add     \both, r3, \both, asr #8
    add     \even, r2
.endm

.macro BLOCK units
    ldr     r0, [sp, #ARG_WORK]
    ldr     r1, [sp, #WEIGHTS]
    add     r2, r1, #2 * \units
    str     r2, [sp, #WEIGHTS]
    .irp sum, r4, r5, r6, r7, r8, r9, r10, r11
    mov     \sum, #0
    .endr
    b       2f
1:  ONE_PAIR \units
2:  ldm     r0!, {r2, r3}
    adds    r1, r3
    bcc     1b
    ldrd    r0, r1, [sp, #SOURCE]
    ADD_SOURCE r4, r5
    ADD_SOURCE r6, r7
    .if \units == 8
    ADD_SOURCE r8, r9
    ADD_SOURCE r10, r11
    stm     r1!, {r4-r11}
    .else
    stm     r1!, {r4-r7}
    .endif
    strd    r0, r1, [sp, #SOURCE]
.endm

FUNCTION hebbit_dense_u8_w8
    push    {r0-r11, lr}
    sub     sp, #LOCALS
.Lchunk:
    /*   r0 next input    r1 list    r2 inputs left    r3 stride    r4 pair    r5 distance    r7 capacity    r8
     * weights */
    ldr     r1, [sp, #ARG_WORK]
    ldr     r8, [sp, #ARG_WEIGHTS]
    str     r8, [sp, #WEIGHTS]
    ldr     lr, [sp, #ARG_UNITS]
    lsl     r3, lr, #1
    movs    r5, #0
    movs    r7, #MAX_CHUNK_PAIRS
    mov     r9, r0
    b       .Lnext_pair
.Lpair:
    ldrb    r6, [r0, #1]
.Llast_input:
    ldrb    r4, [r0], #2
    orrs    r4, r4, r6, lsl #16
    beq     1f
    stm     r1!, {r4, r5}
    mov     r5, r3
    subs    r7, #1
    bne     .Lnext_pair
    b       .Llisted
1:  add     r5, r3
.Lnext_pair:
    subs    r2, #2
    bge     .Lpair
    movs    r6, #0
    cmn     r2, #1
    beq     .Llast_input
.Llisted:
    mov     r5, #-1
    stm     r1!, {r4, r5}
    sub     r9, r0, r9
    mla     r8, r9, lr, r8
    str     r8, [sp, #ARG_WEIGHTS]
    str     r0, [sp, #NEXT_INPUT]
    str     r2, [sp, #INPUTS_LEFT]
    ldr     r0, [sp, #ARG_BIAS]
    ldr     r1, [sp, #ARG_ACC]
    strd    r0, r1, [sp, #SOURCE]
    str     r1, [sp, #ARG_BIAS]         /* later chunks add to the sums */
    b       .Lnext_block

.Lblock:
    BLOCK   8
.Lnext_block:
    subs    lr, lr, #8
    bge     .Lblock
    cmn     lr, #4
    bne     .Lchunk_done
    BLOCK   4
.Lchunk_done:
    ldr     r0, [sp, #NEXT_INPUT]
    ldr     r2, [sp, #INPUTS_LEFT]
    cmp     r2, #0
    bgt     .Lchunk
    add     sp, #LOCALS + 16
    pop     {r4-r11, pc}
END hebbit_dense_u8_w8

#endif
