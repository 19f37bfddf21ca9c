/* Reading a cue, from the last unit down, and measuring distances on Cortex-M. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/* Byte offsets in `hebbit_relax`, and in hebbit_relax_params. */
    .equ PARAMS, 0
    .equ STATE, 12
    .equ SPINS, 16
    .equ BITS, 20
    .equ OFF, 4
    .equ ON, 6

/*   r0 cue    r1 state    r2 spins    r3 unit    r4 value    r5 on bits    r6, r7 the spins +1 and -1
 *   r12 the value on    lr the value off    stack: units unknown, known bits
 */
FUNCTION hebbit_relax_read_cue
    push    {r4-r7, lr}
    ldr     r4, [sp, #24]
    ldrh    r5, [r4, #ON]
    mov     r12, r5
    ldrh    r5, [r4, #OFF]
    mov     lr, r5
    movs    r6, #1
    negs    r7, r6
    movs    r4, r6
    lsls    r4, r3
    subs    r5, r4, #1
    movs    r4, #0
    push    {r4, r5}
    movs    r5, #0
    subs    r3, #1
1:  ldrb    r4, [r0, r3]
    strb    r4, [r1, r3]
    cmp     r4, r12
    bne     2f
    adcs    r5, r5                      /* equal set the carry */
    strb    r6, [r2, r3]
    subs    r3, #1
    bpl     1b
    b       4f
2:  lsls    r5, #1
    cmp     r4, lr
    bne     5f
    strb    r7, [r2, r3]
3:  subs    r3, #1
    bpl     1b
4:  pop     {r0, r6}
    ldr     r4, [sp, #20]
    stm     r4!, {r5, r6}
    pop     {r4-r7, pc}
5:  movs    r4, #0
    strb    r4, [r2, r3]
    lsls    r6, r3
    ldr     r4, [sp, #4]
    bics    r4, r6
    str     r4, [sp, #4]
    movs    r6, #1
    ldr     r4, [sp, #0]
    adds    r4, #1
    str     r4, [sp, #0]
    b       3b
END hebbit_relax_read_cue

/* A byte's difference from off is either 0 or on ^ off. One bit of it says which, and a product checks the others.
 * Another product gathers the four bits, whose partial products never meet.
 *
 *   r0 cue    r1 state    r2 spins    r3 four values    r4 their bits    r5 on bits    r6 1 in each byte    r7 scratch
 *   r8 off in each byte    r9 on ^ off    r10 its lowest bit's index    r11 gathers    r12 end of the cue    lr bits
 */
FUNCTION hebbit_relax_read_known
    push    {r4-r7, lr}
    PUSH_HIGH r1, r4-r7
    lsls    r2, #5
    adds    r2, r1
    mov     r12, r2
    ldr     r6, =0x01010101
    ldr     r3, =0x10204080
    mov     r11, r3
    ldr     r3, [r0, #PARAMS]
    ldrh    r4, [r3, #OFF]
    ldrh    r5, [r3, #ON]
    eors    r5, r4
    mov     r9, r5
    muls    r4, r6
    mov     r8, r4
    movs    r4, #0
    b       2f
1:  adds    r4, #1
2:  lsrs    r5, #1
    bcc     1b
    mov     r10, r4
    ldr     r3, [r0, #BITS]
    mov     lr, r3
    ldr     r2, [r0, #SPINS]
    ldr     r3, [r0, #STATE]
    movs    r0, r1
    movs    r1, r3
    b       4f
3:  b       5f
4:  .irp position, 28, 24, 20, 16, 12, 8, 4, 0
    ldr     r3, [r0, #\position]
    str     r3, [r1, #\position]
    mov     r4, r8
    eors    r3, r4
    mov     r7, r10
    movs    r4, r3
    lsrs    r4, r7
    ands    r4, r6
    mov     r7, r9
    muls    r7, r4
    cmp     r7, r3
    .if \position >= 16
    bne     3b
    .else
    bne     5f
    .endif
    movs    r7, #0xfe
    muls    r7, r4
    mvns    r7, r7
    str     r7, [r2, #\position]
    mov     r7, r11
    muls    r4, r7
    lsrs    r4, #28
    lsls    r5, #4
    orrs    r5, r4
    .endr
    mov     r3, lr
    movs    r7, #0
    mvns    r7, r7
    stm     r3!, {r5, r7}
    mov     lr, r3
    adds    r0, #32
    adds    r1, #32
    adds    r2, #32
    cmp     r0, r12
    beq     5f
    b       4b
5:  pop     {r1, r4-r7}
    subs    r0, r1
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    pop     {r4-r7, pc}
END hebbit_relax_read_known

/*   r0 pattern    r1 bits    r2, r3 counts    r4, r5, r7 masks    r6 what is left of the limit
 *   r8 adds up four bytes    r9 limit    r10 next distance    r11 first bits    r12 end of the bits    lr next row
 *   stack: bytes in a row, end of the distances, slack
 */
FUNCTION hebbit_relax_compute_distances
    push    {r4-r7, lr}
    PUSH_HIGH r2, r4-r7
    mov     r9, r1
    ldm     r0, {r0, r2-r6}
    mov     lr, r0
    mov     r10, r2
    mov     r11, r5
    lsls    r6, #3
    adds    r6, r5
    mov     r12, r6
    lsls    r3, #1
    adds    r3, r2
    lsls    r2, r4, #2
    push    {r2, r3}
    ldr     r4, =0x01010101
    mov     r8, r4
    ldr     r4, =0x55555555
    ldr     r5, =0x33333333
    ldr     r7, =0x0f0f0f0f
1:  mov     r0, lr
    mov     r1, r11
    mov     r6, r9
2:  ldm     r0!, {r2}
    ldm     r1!, {r3}
    eors    r2, r3
    ldm     r1!, {r3}
    ands    r2, r3
    lsrs    r3, r2, #1
    ands    r3, r4
    subs    r2, r3
    lsrs    r3, r2, #2
    ands    r2, r5
    ands    r3, r5
    adds    r2, r3
    lsrs    r3, r2, #4
    adds    r2, r3
    ands    r2, r7
    mov     r3, r8
    muls    r2, r3
    lsrs    r2, #24
    subs    r6, r2
    bmi     3f
    cmp     r1, r12
    bne     2b
    ldr     r2, [sp, #8]
    subs    r2, r6, r2
    ble     3f
    mov     r3, r9
    subs    r3, r2
    subs    r6, r2
    mov     r9, r3
3:  mov     r3, r9
    subs    r3, r6
    mov     r2, r10
    strh    r3, [r2]
    adds    r2, #2
    mov     r10, r2
    ldr     r3, [sp, #0]
    add     lr, r3
    ldr     r3, [sp, #4]
    cmp     r2, r3
    bne     1b
    mov     r0, r9
    add     sp, #12
    POP_HIGH
    pop     {r4-r7, pc}
END hebbit_relax_compute_distances

#endif
