/* The inner loops of hebbit_relax_weights for Cortex-M. The C file has the layout, the bounds and the portable
 * versions. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/*   r0 fields    r1 the row, or the offset within each row    r2 times, or the list of rows    r3 weights
 *   r4 mask    r5, r6 fields, or sums    r7 scratch    r12 where r1 ends
 */

/* r7 = the two weights, or sums, that the mask picks from `source` after a shift. */
.macro PICK source, shift
    .if \shift
    lsrs    r7, \source, #\shift
    .else
    movs    r7, \source
    .endif
    ands    r7, r4
.endm

.macro TWO_PAIRS first, second
    ldr     r5, [r0, #0]
    ldr     r6, [r0, #4]
    PICK    r3, \first
    muls    r7, r2
    adds    r5, r7
    PICK    r3, \second
    muls    r7, r2
    adds    r6, r7
    stm     r0!, {r5, r6}
.endm

FUNCTION hebbit_relax_add_row
    push    {r4-r7, lr}
    ldm     r0, {r0, r3, r4}
    lsls    r4, #2
    adds    r4, r1
    mov     r12, r4
    cmp     r3, #8
    beq     2f
    ldr     r4, =0x000f000f
1:  ldm     r1!, {r3}
    TWO_PAIRS 0, 4
    TWO_PAIRS 8, 12
    cmp     r1, r12
    bne     1b
    pop     {r4-r7, pc}
2:  ldr     r4, =0x00ff00ff
3:  ldm     r1!, {r3}
    TWO_PAIRS 0, 8
    cmp     r1, r12
    bne     3b
    pop     {r4-r7, pc}
END hebbit_relax_add_row

/* Sums one word of each of the sixteen rows: the even weights into r5 and the odd ones into r6. The odd ones need no
 * mask, because the even ones that are shifted along with them are taken away at the end.
 */
.macro SUM_BATCH bits
    movs    r5, #0
    movs    r6, #0
    .set row, 0
    .rept 16
    ldr     r3, [r2, #4 * row]
    ldr     r3, [r3, r1]
    lsrs    r7, r3, #\bits
    adds    r6, r7
    ands    r3, r4
    adds    r5, r3
    .set row, row + 1
    .endr
    lsrs    r7, r5, #2 * \bits
    lsls    r7, #\bits
    subs    r6, r7
.endm

.macro TWICE pair
    ldr     r3, [r0]
    adds    r3, \pair
    adds    r3, \pair
    stm     r0!, {r3}
.endm

.macro NEXT_WORD loop
    adds    r1, #4
    cmp     r1, r12
    beq     9f
    b       \loop
9:  pop     {r4-r7, pc}
.endm

FUNCTION hebbit_relax_add_batch
    push    {r4-r7, lr}
    movs    r2, r1
    ldm     r0, {r0, r3, r4}
    lsls    r4, #2
    mov     r12, r4
    movs    r1, #0
    ldr     r4, =0x00ff00ff
    cmp     r3, #8
    bne     1f
    b       2f
1:  ldr     r4, =0x0f0f0f0f
    SUM_BATCH 4
    ldr     r4, =0x00ff00ff
    PICK    r5, 0
    TWICE   r7
    PICK    r6, 0
    TWICE   r7
    PICK    r5, 8
    TWICE   r7
    PICK    r6, 8
    TWICE   r7
    NEXT_WORD 1b
2:  SUM_BATCH 8
    TWICE   r5
    TWICE   r6
    NEXT_WORD 2b
END hebbit_relax_add_batch

#endif
