/* hebbit_lookup_u8 for Cortex-M, from the last unit to the first.
 *
 *   r0 sums    r1 bytes    r2 unit    r3 table    r4 shift    r5-r7 work    r12 low    lr span
 *
 * Rotating the distance from low right by the shift leaves the entry at the bottom, and the fraction between entries in
 * the top byte: an entry has at most 11 bits, and a shift under 8 brings down only its zeros above them.
 * The weighted mean is under 2^24.
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

FUNCTION hebbit_lookup_u8
    push    {r4-r7, lr}
    ldr     r4, [sp, #20]
    mov     r12, r4
    ldr     r4, [sp, #24]
    mov     lr, r4
    ldr     r4, [sp, #28]
    b       3f
1:  lsls    r5, r2, #2
    ldr     r5, [r0, r5]
    mov     r6, r12
    subs    r5, r6
    blt     4f
    cmp     r5, lr
    bhi     5f
2:  movs    r6, r5
    lsrs    r6, r4
    rors    r5, r4
    lsrs    r5, #24
    lsls    r6, #1
    adds    r6, r3
    ldrh    r7, [r6, #2]
    ldrh    r6, [r6]
    subs    r7, r6
    muls    r7, r5
    asrs    r7, #8
    adds    r6, r7
    adds    r6, #128
    lsrs    r6, #8
    strb    r6, [r1, r2]
3:  subs    r2, #1
    bhs     1b
    pop     {r4-r7, pc}
4:  movs    r5, #0
    b       2b
5:  mov     r5, lr
    b       2b
END hebbit_lookup_u8

#endif
