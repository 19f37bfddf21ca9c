/* The inner loops of hebbit_relax_overlaps for Cortex-M. The C file has the layout, the bounds and the portable
 * versions. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/* Byte offsets in `recall_context`, and in hebbit_relax_params. */
    .equ SUMS, 0
    .equ NIBBLES, 4
    .equ INCREMENTS, 8
    .equ GROUPS, 12
    .equ TOTAL, 16
    .equ FIELD, 20
    .equ SPINS, 24
    .equ PARAMS, 28
    .equ PADDING_CORRECTION, 36
    .equ ENERGY, 40
    .equ INLINE_FLIP_COUNT, 44
    .equ STATE, 60
    .equ BITS, 68
    .equ UNITS, 0
    .equ BETWEEN_OFF_AND_ON, 5
    .equ FIRST, 8
    .equ STRIDE, 10
    .equ MAX_SELF_WEIGHT, 14

/*   r0 sums    r1 the group's four increments    r2 the change, in both halves    r3 one increment    r4-r7 words of
 * sums
 *   r8 signs, or 0 where there are increments    r9 next nibble    r12 end of the sums    lr total
 */
.macro LOAD_INCREMENT position
    movs    r3, #\position
    ldrsb   r3, [r1, r3]
    muls    r3, r2
.endm

FUNCTION hebbit_relax_update_strengths
    mov     r12, r3
    push    {r4-r7, lr}
    mov     r4, r8
    mov     r5, r9
    push    {r4, r5}
    lsls    r3, r2, #16
    adds    r2, r3
    ldm     r0, {r0, r4-r6}
    muls    r1, r6
    adds    r4, r1
    mov     r9, r4
    mov     r8, r12
    lsls    r6, #5
    adds    r6, r0
    mov     r12, r6
    movs    r3, #0
    mov     lr, r3
    cmp     r5, #0
    beq     2f
    mov     r8, r3
    lsls    r1, #2
    adds    r1, r5
    b       3f
1:  adds    r1, #4
    mov     r3, r8
    cmp     r3, #0
    beq     3f
2:  mov     r1, r9
    ldrb    r3, [r1]
    adds    r1, #1
    mov     r9, r1
    lsls    r3, #27
    lsrs    r1, r3, #26
    add     r1, r8
3:  ldm     r0!, {r4-r6}
    ldr     r7, [r0, #4]
    subs    r0, #12
    subs    r5, r4
    subs    r6, r4
    subs    r7, r4
    LOAD_INCREMENT    0
    lsls    r3, #16
    adds    r4, r3
    LOAD_INCREMENT    1
    adds    r5, r3
    LOAD_INCREMENT    2
    adds    r6, r3
    LOAD_INCREMENT    3
    adds    r3, r7
    adds    r5, r4
    adds    r7, r5, r6
    adds    r6, r4
    stm     r0!, {r4-r7}
    adds    r4, r3
    adds    r5, r3
    adds    r6, r3
    adds    r7, r3
    stm     r0!, {r4-r7}
    lsrs    r7, #16
    add     lr, r7
    cmp     r0, r12
    bne     1b
    mov     r0, lr
    pop     {r4, r5}
    mov     r8, r4
    mov     r9, r5
    pop     {r4-r7, pc}
END hebbit_relax_update_strengths

/* Groups are looked up from last to first, so a visit jumps into the unrolled run of eight at the matching entry.
 * A visit finds half the field, rounded up, and compares that with half the maximum self-weight.
 *
 *   r0 the run's sums    r1 unit    r2 the run's offsets    r3 sum    r4 scratch    r5 groups    r6 spins
 *   r7 minus half the total    r8 unit 0's offsets in the last run    r9 first unit    r10 units
 *   r11 the limit    r12 where to jump    lr stride less units
 *
 * The stack starts with what a flip from off to on adds to a group's four strengths, for each nibble.
 */
    .equ LAST_SUMS, 256
    .equ KEPT_UNIT, 260
    .equ KEPT_JUMP, 264
    .equ KEPT_STRIDE, 268
    .equ MEMORY, 272

.macro VISIT
    movs    r2, r5
    muls    r2, r1
    add     r2, r8
    movs    r3, r7
    mov     pc, r12
.endm

.macro LOOK_UP_RUN
    .irp group, 7, 6, 5, 4, 3, 2, 1, 0
    ldrb    r4, [r2, #\group]
    ldrh    r4, [r0, r4]
    adds    r3, r4
    .endr
.endm
    .equ LOOK_UP_BYTES, 6

FUNCTION hebbit_relax_scan
    push    {r4-r7, lr}
    PUSH_HIGH r0, r4-r7
    sub     sp, #MEMORY
    ldr     r2, [r0, #INLINE_FLIP_COUNT]
    cmp     r2, #0
    beq     0f
    mov     r2, sp
    ldr     r4, =-2 * 0x10000
    ldr     r5, =-2 * 0x10001
    movs    r6, r5
    movs    r7, r5
    .rept 2
    .rept 2
    .rept 2
    .rept 2
    stm     r2!, {r4-r7}
    negs    r4, r4
    .endr
    negs    r5, r5
    .endr
    negs    r6, r6
    .endr
    negs    r7, r7
    .endr
0:  ldr     r4, [r0, #PARAMS]
    ldrh    r2, [r4, #UNITS]
    mov     r10, r2
    ldrh    r3, [r4, #FIRST]
    mov     r9, r3
    ldrh    r3, [r4, #STRIDE]
    subs    r3, r2
    mov     lr, r3
    ldrh    r3, [r4, #MAX_SELF_WEIGHT]
    adds    r3, #1
    lsrs    r3, #1
    mov     r11, r3
    ldr     r6, [r0, #SPINS]
    ldm     r0, {r0, r2, r3, r5, r7}
    asrs    r7, #1
    negs    r7, r7
    movs    r4, r5
    adr     r3, 3f
    cmp     r5, #8
    bhi     7f
1:  mov     r8, r2
    movs    r2, #LOOK_UP_BYTES
    muls    r4, r2
    subs    r3, r4
    mov     r12, r3
    str     r0, [sp, #LAST_SUMS]
    mov     r2, lr
    str     r2, [sp, #KEPT_STRIDE]
    str     r3, [sp, #KEPT_JUMP]
    VISIT

    .balign 4
    LOOK_UP_RUN
3:  ldrsb   r4, [r6, r1]
    muls    r4, r3
    cmp     r4, r11
    ble     10f
2:  add     r1, lr
    cmp     r1, #0
    bge     4f
    add     r1, r10
4:  cmp     r1, r9
    beq     5f
    VISIT
5:  movs    r1, #0
    mvns    r1, r1
6:  add     sp, #MEMORY
    pop     {r0, r4-r7}
    str     r3, [r0, #FIELD]
    movs    r0, r1
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    pop     {r4-r7, pc}

/* More than one run: visits jump into this second copy, which loops. */
7:  subs    r3, r5, #1
    lsrs    r3, #3
    lsls    r3, #3
    subs    r4, r3
    adds    r2, r3
    lsls    r3, #5
    adds    r0, r3
    adr     r3, 9f
    b       1b

    .balign 4
8:  LOOK_UP_RUN
9:  ldr     r4, [sp, #MEMORY]
    ldr     r4, [r4, #SUMS]
    subs    r2, #8
    subs    r0, #255
    subs    r0, #1
    cmp     r0, r4
    bhs     8b
    ldr     r0, [sp, #LAST_SUMS]
    b       3b

/* The unit may have to flip.    r0 context    r2 patterns    r3 its field    r4 its spin */
10: ldr     r0, [sp, #MEMORY]
    subs    r3, r7
    lsls    r3, #1
    ldr     r2, [r0, #TOTAL]
    subs    r3, r2
    ldrsb   r4, [r6, r1]
    ldr     r2, [r0, #INLINE_FLIP_COUNT]
    tst     r2, r2
    beq     6b
    tst     r4, r4
    beq     6b
    muls    r3, r4
    subs    r3, r2
    bge     12f
    str     r1, [sp, #KEPT_UNIT]
    ldr     r7, [r0, #ENERGY]
    lsls    r3, #1
    adds    r7, r3
    str     r7, [r0, #ENERGY]
    negs    r4, r4
    strb    r4, [r6, r1]
    ldr     r3, [r0, #PARAMS]
    adds    r3, #BETWEEN_OFF_AND_ON
    ldrb    r3, [r3, r4]
    ldr     r7, [r0, #STATE]
    strb    r3, [r7, r1]
    negs    r2, r2
    lsls    r2, #30
    lsrs    r2, #29
    muls    r2, r4
    ldr     r7, [r0, #PADDING_CORRECTION]
    adds    r7, r2
    str     r7, [r0, #PADDING_CORRECTION]
    lsls    r2, r5, #15
    adds    r7, r2
    mov     lr, r7
    ldr     r3, [r0, #BITS]
    lsrs    r2, r1, #5
    lsls    r2, #3
    movs    r7, #1
    negs    r6, r1
    rors    r7, r6
    ldr     r6, [r3, r2]
    eors    r6, r7
    str     r6, [r3, r2]
    lsrs    r6, r4, #28
    lsls    r6, #28
    ldm     r0, {r0, r7}
    muls    r1, r5
    adds    r7, r1
    lsls    r5, #5
    adds    r5, r0
    mov     r12, r5

/* As hebbit_relax_update_strengths. Flipping off adds what the opposite nibble adds when flipping on.
 *   r0 sums    r1-r5 increments, then words of sums    r6 inverts a nibble    r7 next nibble    r12 end    lr total
 */
11: ldrb    r1, [r7]
    adds    r7, #1
    lsls    r1, #27
    eors    r1, r6
    lsrs    r1, #24
    add     r1, sp
    ldm     r1, {r1-r4}
    adds    r2, r1
    adds    r3, r1
    ldr     r5, [r0, #0]
    subs    r4, r5
    adds    r1, r5
    ldr     r5, [r0, #4]
    adds    r2, r5
    ldr     r5, [r0, #8]
    adds    r3, r5
    ldr     r5, [r0, #16]
    adds    r4, r5
    adds    r5, r2, r3
    subs    r5, r1
    stm     r0!, {r1-r3, r5}
    adds    r1, r4
    adds    r2, r4
    adds    r3, r4
    adds    r5, r4
    stm     r0!, {r1-r3, r5}
    lsrs    r5, #16
    add     lr, r5
    cmp     r0, r12
    bne     11b
    ldr     r0, [sp, #MEMORY]
    mov     r7, lr
    str     r7, [r0, #TOTAL]
    asrs    r7, #1
    negs    r7, r7
    ldr     r5, [r0, #GROUPS]
    ldr     r6, [r0, #SPINS]
    ldr     r1, [sp, #KEPT_JUMP]
    mov     r12, r1
    ldr     r1, [sp, #KEPT_STRIDE]
    mov     lr, r1
    ldr     r1, [sp, #KEPT_UNIT]
12: ldr     r0, [sp, #LAST_SUMS]
    b       2b
END hebbit_relax_scan

#endif
