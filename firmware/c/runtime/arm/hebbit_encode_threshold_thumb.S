/* hebbit_threshold for Cortex-M. Most of an image is background, so aligned pairs of zero words are skipped.
 * A byte is compared at the top of a register, where the bits below it cannot change the outcome.
 *
 *   r0 next byte    r1 last entry of the list    r2 temporary    r3 level << 24    r4 entry for the byte at r0
 *   r5, r6 words    r7 last start of a whole pair                r12 list          lr end of the input
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

.macro TEST_BYTE top, offset
    cmp     \top, r3
    blo     9f
    adds    r1, #2
    .if \offset == 0
    strh    r4, [r1]
    .else
    .if \offset == 1
    adds    r2, r4, #4
    .else
    movs    r2, #4 * \offset
    adds    r2, r4
    .endif
    strh    r2, [r1]
    .endif
9:
.endm

.macro TEST_WORD word, offset
    .irp byte, 0, 1, 2
    lsls    r2, \word, #24 - 8 * \byte
    TEST_BYTE r2, (\offset + \byte)
    .endr
    TEST_BYTE \word, (\offset + 3)
.endm

.macro THRESHOLD name, inverted
FUNCTION \name
    push    {r4-r7, lr}
    mov     r12, r1
    adds    r7, r0, r2
    mov     lr, r7
    subs    r7, #8
    lsls    r3, #24
    movs    r4, #0
    b       .Lnext_byte\inverted

.Lbusy_pair\inverted:
    cmp     r5, #0
    beq     1f
    TEST_WORD r5, 0
    cmp     r6, #0
    beq     2f
1:  TEST_WORD r6, 4
2:  adds    r4, #4 * 8
    cmp     r0, r7
    bhi     .Lnext_byte\inverted
.Lpair\inverted:
    ldm     r0!, {r5, r6}
    .if \inverted
    mvns    r5, r5
    mvns    r6, r6
    .endif
    cmn     r5, r6                      /* zero without a carry only if both are */
    bne     .Lbusy_pair\inverted
    bcs     .Lbusy_pair\inverted
    adds    r4, #4 * 8
    cmp     r0, r7
    bls     .Lpair\inverted
    b       .Lnext_byte\inverted

.Lbyte\inverted:
    ldrb    r2, [r0]
    .if \inverted
    mvns    r2, r2
    .endif
    lsls    r2, #24
    TEST_BYTE r2, 0
    adds    r0, #1
    adds    r4, #4
.Lnext_byte\inverted:
    lsls    r2, r0, #30
    bne     1f
    cmp     r0, r7
    bls     .Lpair\inverted
1:  cmp     r0, lr
    bne     .Lbyte\inverted

    mov     r0, r12
    subs    r1, r0
    lsrs    r1, #1
    strh    r1, [r0]
    pop     {r4-r7, pc}
END \name
.endm

THRESHOLD hebbit_threshold, 0
THRESHOLD hebbit_threshold_inverted, 1

#endif
