/* hebbit_pool_2x2 for Cortex-M: two 2x2 squares at a time, summed in the halves of a word.
 *
 *   r0 word of the upper row    r1 next means    r2 end of the row    r3 bytes in a row    r4-r6 words
 *   r7 mask of even bytes       r12 end of the image                  lr a half for each square, to round
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

FUNCTION hebbit_pool_2x2
    push    {r4-r7, lr}
    muls    r2, r3
    adds    r2, r0
    mov     r12, r2
    ldr     r7, =0x00020002
    mov     lr, r7
    ldr     r7, =0x00ff00ff
.Lrow:
    adds    r2, r0, r3
.Lword:
    ldr     r5, [r0, r3]
    ldm     r0!, {r4}
    movs    r6, r4
    orrs    r6, r5
    bne     .Lbusy
    strh    r6, [r1]
    adds    r1, #2
    cmp     r0, r2
    bne     .Lword
    b       .Lrow_done
.Lbusy:
    lsrs    r6, r4, #8
    ands    r4, r7
    ands    r6, r7
    adds    r4, r6
    lsrs    r6, r5, #8
    ands    r5, r7
    ands    r6, r7
    adds    r4, r5
    adds    r4, r6
    add     r4, lr
    lsrs    r4, #2
    strb    r4, [r1]
    lsrs    r4, #16
    strb    r4, [r1, #1]
    adds    r1, #2
    cmp     r0, r2
    bne     .Lword
.Lrow_done:
    adds    r0, r3
    cmp     r0, r12
    bne     .Lrow
    pop     {r4-r7, pc}
END hebbit_pool_2x2

#endif
