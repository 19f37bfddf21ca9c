/* hebbit_step and hebbit_relu_u8 for Cortex-M: four sums at a time, then those left over. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/*   r0 next sum    r1 last entry of the list    r2 entry for the next sum    r3 entry past the last whole four
 *   r4-r7 sums     r12 list                     lr entry past the last sum
 */
.macro LIST_IF_NONNEGATIVE sum, unit
    cmp     \sum, #0
    blt     9f
    movs    \sum, #4 * \unit
    adds    \sum, r2
    adds    r1, #2
    strh    \sum, [r1]
9:
.endm

FUNCTION hebbit_step
    push    {r4-r7, lr}
    mov     r12, r1
    lsls    r3, r2, #2
    mov     lr, r3
    movs    r2, #0
    lsrs    r3, #4
    lsls    r3, #4
    beq     3f
1:  ldm     r0!, {r4-r7}
    LIST_IF_NONNEGATIVE    r4, 0
    LIST_IF_NONNEGATIVE    r5, 1
    LIST_IF_NONNEGATIVE    r6, 2
    LIST_IF_NONNEGATIVE    r7, 3
    adds    r2, #4 * 4
    cmp     r2, r3
    bne     1b
    b       3f
2:  ldm     r0!, {r4}
    LIST_IF_NONNEGATIVE    r4, 0
    adds    r2, #4
3:  cmp     r2, lr
    bne     2b
    mov     r0, r12
    subs    r1, r0
    lsrs    r1, #1
    strh    r1, [r0]
    pop     {r4-r7, pc}
END hebbit_step

/*   r0 next sum    r1 next byte    r2 rounding term    r3 shift    r4-r7 sums    r12 end of the whole fours    lr end
 *
 * The bytes are cleared first, so a zero activation needs no store. Adding the half may pass 2^31: BLT still sees the
 * true sign, and the shift is unsigned.
 */
.macro RECTIFY sum, unit
    adds    \sum, r2
    blt     9f
    lsrs    \sum, r3
    cmp     \sum, #255
    bls     8f
    movs    \sum, #255
8:  strb    \sum, [r1, #\unit]
9:
.endm

FUNCTION hebbit_relu_u8
    push    {r4-r7, lr}
    adds    r4, r1, r2
    mov     lr, r4
    lsrs    r4, #2
    lsls    r4, #2
    mov     r12, r4
    movs    r2, #1
    lsls    r2, r3
    lsrs    r2, #1
    b       2f
1:  movs    r4, #0
    str     r4, [r1]
    ldm     r0!, {r4-r7}
    RECTIFY r4, 0
    RECTIFY r5, 1
    RECTIFY r6, 2
    RECTIFY r7, 3
    adds    r1, #4
2:  cmp     r1, r12
    bne     1b
    b       4f
3:  movs    r4, #0
    strb    r4, [r1]
    ldm     r0!, {r4}
    RECTIFY r4, 0
    adds    r1, #1
4:  cmp     r1, lr
    bne     3b
    pop     {r4-r7, pc}
END hebbit_relu_u8

#endif
