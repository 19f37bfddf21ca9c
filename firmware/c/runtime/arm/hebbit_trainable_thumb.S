/* Sums one block of four units whose weights are in state, on Cortex-M. hebbit_trainable.c has the same loops in C.
 *
 * An input's four weights are two words. Each word is summed whole and so is its upper half, which is taken off the
 * whole afterwards. All of it is modulo 2^32, so a carry between the halves does no harm.
 *
 *   r2, r3 the words    r4, r6 the sums of whole words    r5, r7 the sums of upper halves    r12 the block
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/* Both are called as (list, block, sums). */
.macro BEGIN
    push    {r2, r4-r7, lr}
    mov     r12, r1
    movs    r4, #0
    movs    r5, #0
    movs    r6, #0
    movs    r7, #0
.endm

.macro FINISH
    lsls    r2, r5, #16
    subs    r4, r2
    lsls    r2, r7, #16
    subs    r6, r2
    pop     {r2}
    stm     r2!, {r4-r7}
    pop     {r4-r7, pc}
.endm

/*   r0 the list    r1 the byte offset of an entry, from the last down */
FUNCTION hebbit_accumulate_block_b1
    BEGIN
    ldrh    r1, [r0]
    lsls    r1, #1
    beq     2f
1:  ldrh    r2, [r0, r1]
    lsls    r2, #1
    add     r2, r12
    ldm     r2, {r2, r3}
    adds    r4, r2
    lsrs    r2, #16
    adds    r5, r2
    adds    r6, r3
    lsrs    r3, #16
    adds    r7, r3
    subs    r1, #2
    bne     1b
2:  FINISH
END hebbit_accumulate_block_b1

/*   r0 the list    r1 an entry, then its input    lr stands in for r7, which is the temporary */
FUNCTION hebbit_accumulate_block_u8
    BEGIN
    mov     lr, r7
    b       2f
1:  lsrs    r2, r1, #8
    add     r2, r12
    uxtb    r1, r1
    ldm     r2, {r2, r3}
    lsrs    r7, r2, #16
    muls    r2, r1
    adds    r4, r2
    muls    r7, r1
    adds    r5, r7
    lsrs    r7, r3, #16
    muls    r3, r1
    adds    r6, r3
    muls    r7, r1
    add     lr, r7
2:  ldm     r0!, {r1}
    cmp     r1, #0
    bne     1b
    mov     r7, lr
    FINISH
END hebbit_accumulate_block_u8

#endif
