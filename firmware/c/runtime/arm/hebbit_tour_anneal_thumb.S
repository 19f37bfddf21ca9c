/* hebbit_tour_sweep for Cortex-M. A temperature is below 2^20 and hebbit_negative_log2 below 2^8, so nothing
 * overflows. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/* Byte offsets in hebbit_tour_annealer, and in the stack frame. */
    .equ RING, 8
    .equ RANDOM, 20
    .equ ALLOWED, 0
    .equ CHANGE, 4
    .equ LIST, 8
    .equ SELF, 12
    .equ TEMPERATURE, 16
    .equ FORWARD, 20

/* \to = the city beside \city. */
.macro GET_ADJACENT to, city
    mov     \to, r8
    ldrb    \to, [\to, \city]
    add     \to, r9
    ldrb    \to, [\to]
.endm

/*   r0 a    r1 a's distances    r2 the next neighbor    r3 b    r4 bound    r5 c    r6, r7 and lr temporary
 *   r8 positions    r9 the ring, shifted by one    r10 distances    r11 bytes in a row of those    r12 random
 */
FUNCTION hebbit_tour_sweep
    push    {r4-r7, lr}
    PUSH_HIGH r0-r2, r4-r7
    ldm     r0!, {r1, r3-r7}             /* the whole annealer */
    mov     r10, r1
    lsls    r2, #1
    adds    r4, r2
    subs    r4, #1
    mov     r9, r4
    mov     r8, r5
    lsls    r6, #1
    mov     r11, r6
    mov     r12, r7
    movs    r0, #0
    movs    r2, #0
    push    {r0, r2, r3}
    movs    r2, r3

1:  ldr     r4, =1664525
    mov     r5, r12
    muls    r4, r5
    ldr     r5, =1013904223
    adds    r4, r5
    mov     r12, r4
    lsrs    r4, #14
    movs    r5, #1
    orrs    r4, r5
    lsls    r4, #16
2:  adds    r5, #16
    lsls    r4, #1
    bcc     2b
    lsrs    r4, #28
    subs    r5, r4
    subs    r5, #2                      /* hebbit_negative_log2 */
    ldr     r4, [sp, #TEMPERATURE]
    muls    r5, r4
    lsrs    r5, #8
    str     r5, [sp, #ALLOWED]
    GET_ADJACENT  r3, r0
    lsls    r4, r3, #1
    ldrh    r4, [r1, r4]
    adds    r4, r5

3:  ldrb    r5, [r2]
    adds    r2, #1
    cmp     r5, r3
    beq     3b
    lsls    r6, r5, #1
    ldrh    r7, [r1, r6]
    subs    r7, r4, r7
    ble     6f
    cmp     r5, r0
    beq     6f
    GET_ADJACENT  r6, r5
    cmp     r6, r0
    beq     3b
    mov     lr, r7
    mov     r7, r11
    muls    r6, r7
    add     r6, r10
    lsls    r7, r5, #1
    ldrh    r7, [r6, r7]
    add     lr, r7
    lsls    r7, r3, #1
    ldrh    r7, [r6, r7]
    cmp     lr, r7
    ble     3b

    mov     r6, lr                      /* the move is taken */
    subs    r7, r6
    ldr     r6, [sp, #ALLOWED]
    adds    r7, r6
    ldr     r6, [sp, #CHANGE]
    adds    r7, r6
    str     r7, [sp, #CHANGE]
    mov     r6, r8                      /* r2 low, r3 high, r6 positions, r7 ring */
    ldrb    r2, [r6, r0]
    ldrb    r3, [r6, r5]
    cmp     r2, r3
    blo     4f
    movs    r2, r3
    ldrb    r3, [r6, r0]
4:  ldr     r4, [sp, #FORWARD]
    adds    r2, r4
    adds    r3, r4
    subs    r3, #1
    ldr     r7, [sp, #SELF]
    ldr     r7, [r7, #RING]
5:  ldrb    r4, [r7, r2]
    ldrb    r5, [r7, r3]
    strb    r5, [r7, r2]
    strb    r4, [r7, r3]
    strb    r2, [r6, r5]
    strb    r3, [r6, r4]
    adds    r2, #1
    subs    r3, #1
    cmp     r2, r3
    blo     5b
    mov     r2, r11
    lsrs    r2, #1
    adds    r2, r7
    ldrb    r4, [r2]
    strb    r4, [r7]
    ldrb    r4, [r7, #1]
    strb    r4, [r2, #1]

6:  add     r1, r11
    mov     r3, r11
    lsrs    r3, #1
    ldr     r2, [sp, #LIST]
    adds    r2, r3
    str     r2, [sp, #LIST]
    adds    r0, #1
    cmp     r0, r3
    blo     1b

    ldr     r0, [sp, #SELF]
    mov     r1, r12
    str     r1, [r0, #RANDOM]
    ldr     r0, [sp, #CHANGE]
    add     sp, #24
    POP_HIGH
    pop     {r4-r7, pc}
END hebbit_tour_sweep

#endif
