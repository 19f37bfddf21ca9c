/* The 16-bit kernels for Cortex-M.
 *
 * hebbit_accumulate_w16 takes four units at a time, then those left over. Each pass walks the list of inputs that are
 * not zero: a value, then its row's offset among the weights. Three zeros end it, so that entries can be taken in
 * pairs.
 *
 *   r0 next entry    r1 value    r2 row    r3 product    r4-r7 each unit's weight in row 0    r8-r11 sums
 *   r12 next sum     lr next bias          stack: the list, and the units left
 *
 * The Program's validation bounds every partial sum, so nothing overflows.
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

.macro ADD_PRODUCT sum, weights
    ldrsh   r3, [\weights, r2]
    muls    r3, r1
    add     \sum, r3
.endm

.macro ADD_FOUR
    ADD_PRODUCT r8, r4
    ADD_PRODUCT r9, r5
    ADD_PRODUCT r10, r6
    ADD_PRODUCT r11, r7
.endm

FUNCTION hebbit_accumulate_w16
    push    {r4-r7, lr}
    PUSH_HIGH r0, r2, r4-r7
    mov     r12, r1
    movs    r4, r3
    ldr     r3, [sp, #44]
    mov     lr, r3
    b       3f

1:  str     r2, [sp, #4]
    mov     r0, lr
    ldm     r0!, {r1-r3, r5}
    mov     lr, r0
    mov     r8, r1
    mov     r9, r2
    mov     r10, r3
    mov     r11, r5
    adds    r5, r4, #2
    adds    r6, r4, #4
    adds    r7, r4, #6
    ldr     r0, [sp]
    b       2f
9:  ADD_FOUR
    ldm     r0!, {r1, r2}
    ADD_FOUR
2:  ldm     r0!, {r1, r2}
    cmp     r1, #0
    bne     9b
    mov     r0, r12
    mov     r1, r8
    mov     r2, r9
    mov     r3, r10
    mov     r5, r11
    stm     r0!, {r1-r3, r5}
    mov     r12, r0
    adds    r4, #8
    ldr     r2, [sp, #4]
3:  subs    r2, #4
    bhs     1b

    adds    r7, r2, #4          /* from here r5 is the sum, r6 the next bias and r7 the units left */
    beq     6f
    mov     r6, lr
4:  ldm     r6!, {r5}
    ldr     r0, [sp]
    b       5f
9:  ADD_PRODUCT r5, r4
5:  ldm     r0!, {r1, r2}
    cmp     r1, #0
    bne     9b
    mov     r0, r12
    stm     r0!, {r5}
    mov     r12, r0
    adds    r4, #2
    subs    r7, #1
    bne     4b

6:  pop     {r0, r2, r4-r7}
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    pop     {r4-r7, pc}
END hebbit_accumulate_w16

/* Lists the inputs, and calls the above.
 *
 *   r0 next value    r1 next entry    r2 end of the values    r3 bytes in a row    r4 value    r5 row    r6 rounding
 * term
 *   r7 shift
 */
FUNCTION hebbit_dense_u16_w16
    push    {r1, r3-r7, lr}
    ldr     r7, [sp, #36]
    ldr     r1, [sp, #40]
    lsls    r2, #1
    adds    r2, r0
    lsls    r3, #1
    movs    r5, #0
    movs    r6, #1
    lsls    r6, r7
    lsrs    r6, #1
1:  ldrh    r4, [r0]
    adds    r4, r6
    lsrs    r4, r7
    beq     2f
    stm     r1!, {r4, r5}
2:  adds    r5, r3
    adds    r0, #2
    cmp     r0, r2
    bne     1b
    movs    r4, #0
    movs    r5, #0
    stm     r1!, {r4, r5}
    str     r4, [r1]
    ldr     r0, [sp, #40]
    ldr     r3, [sp, #28]
    ldr     r4, [sp, #32]
    pop     {r1, r2}
    push    {r4}
    bl      hebbit_accumulate_w16
    pop     {r3-r7, pc}
END hebbit_dense_u16_w16

/*   r0 next sum    r1 values    r2 twice the unit, counting up to 0 from the end    r3 shift    r4 sum    r5 rounding
 * term
 *   r6 65535       r7 zero
 *
 * Adding the half may pass 2^31: BLT still sees the true sign, and the shift is unsigned.
 */
FUNCTION hebbit_relu_u16
    push    {r4-r7, lr}
    lsls    r2, #1
    adds    r1, r2
    negs    r2, r2
    movs    r5, #1
    lsls    r5, r3
    lsrs    r5, #1
    movs    r7, #0
    mvns    r6, r7
    lsrs    r6, #16
1:  ldm     r0!, {r4}
    adds    r4, r5
    blt     3f
    lsrs    r4, r3
    cmp     r4, r6
    bhi     4f
2:  strh    r4, [r1, r2]
    adds    r2, #2
    bne     1b
    pop     {r4-r7, pc}
3:  strh    r7, [r1, r2]
    adds    r2, #2
    bne     1b
    pop     {r4-r7, pc}
4:  movs    r4, r6
    b       2b
END hebbit_relu_u16

#endif
