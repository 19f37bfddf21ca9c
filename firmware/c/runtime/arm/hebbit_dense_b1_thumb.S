/* Dense layers with sparse bit inputs, on Cortex-M. Nothing is multiplied: the words of the inputs that are on are
 * added up, many units at once, in lanes that are widened twice before they can carry.
 *
 *   weight bits   planes   narrow lanes       wide lanes
 *        1          4       4 bits, 15 * 1    8 bits,  255 * 1
 *        2          2       4 bits,  7 * 2    8 bits,  127 * 2
 *        4          2       8 bits,  7 * 14   16 bits, 4096 * 14
 *        8          2      16 bits,  7 * 254  32 bits
 *
 * A plane is every second (or fourth) field of a word, which leaves each field headroom. The lowest plane needs no
 * mask: whole words are added instead, and the other planes are taken out of that total afterwards. Widening splits
 * each plane into its even and odd lanes in the same way. A chunk is as many inputs as the wide lanes can hold.
 *
 *   r0 list        r1 weights    r2 narrow mask    r7 wide mask    r5 word    r6 temporary
 *   r3 whole words    r4 plane 1    r8, r9 planes 2 and 3    r12 last start of a whole group    lr end of the chunk
 *   r8-r11 wide lanes, or the stack where there are four planes
 */
#include "hebbit_dense_lanes.inc"
#ifdef HEBBIT_THUMB

#define WIDE 24

.macro ADD_PLANE plane, shift
    lsrs    r6, r5, #\shift
    ands    r6, r2
    add     \plane, r6
.endm

.macro TAKE_PLANE plane, shift
    mov     r6, \plane
    lsls    r6, #\shift
    subs    r3, r6
.endm

/* Adds the lanes in \plane (r3 or r4) to a pair of wide accumulators: all of them, and the odd ones. */
.macro WIDEN plane, lane, all, odd
    add     \all, \plane
    lsrs    \plane, #\lane
    ands    \plane, r7
    add     \odd, \plane
.endm

.macro WIDEN_ON_STACK plane, index
    ldr     r5, [sp, #WIDE + 8 * \index]
    ldr     r6, [sp, #WIDE + 8 * \index + 4]
    WIDEN   \plane, 4, r5, r6
    str     r5, [sp, #WIDE + 8 * \index]
    str     r6, [sp, #WIDE + 8 * \index + 4]
.endm

/* \even = the even lanes of a pair of wide accumulators. Uses r2. */
.macro EVEN_LANES even, all, odd, lane
    mov     \even, \all
    mov     r2, \odd
    lsls    r2, #\lane
    subs    \even, r2
.endm

.macro ADD_LANE unit, times
    .rept \times
    adds    \unit, r7
    .endr
    add     \unit, r12
.endm

/* Four units in the bytes of r6, each counted \times times. r12 is the offset. */
.macro FLUSH_BYTES times
    ldm     r0!, {r2-r5}
    uxtb    r7, r6
    ADD_LANE r2, \times
    lsrs    r7, r6, #24
    ADD_LANE r5, \times
    lsrs    r6, #8
    uxtb    r7, r6
    ADD_LANE r3, \times
    lsrs    r6, #8
    uxtb    r7, r6
    ADD_LANE r4, \times
    stm     r1!, {r2-r5}
.endm

.macro FLUSH_WIDE_LANES bits
    .if \bits == 1
    .irp plane, 0, 1, 2, 3
    ldr     r6, [sp, #WIDE + 8 * \plane]
    ldr     r2, [sp, #WIDE + 8 * \plane + 4]
    lsls    r2, #4
    subs    r6, r2
    FLUSH_BYTES 2
    .endr
    .irp plane, 0, 1, 2, 3
    ldr     r6, [sp, #WIDE + 8 * \plane + 4]
    FLUSH_BYTES 2
    .endr
    .elseif \bits == 2
    EVEN_LANES r6, r8, r9, 4
    FLUSH_BYTES 1
    EVEN_LANES r6, r10, r11, 4
    FLUSH_BYTES 1
    mov     r6, r9
    FLUSH_BYTES 1
    mov     r6, r11
    FLUSH_BYTES 1
    .elseif \bits == 4
    EVEN_LANES r6, r8, r9, 8
    mov     r7, r9
    FLUSH_HALVES r12
    EVEN_LANES r6, r10, r11, 8
    mov     r7, r11
    FLUSH_HALVES r12
    .else
    EVEN_LANES r6, r8, r9, 16
    EVEN_LANES r7, r10, r11, 16
    FLUSH_PAIR r6, r7, r12
    FLUSH_PAIR r9, r11, r12
    .endif
.endm

/* group: inputs that the narrow lanes hold. chunk: inputs that the wide lanes hold. */
.macro DENSE_B1 bits, group, chunk, narrow_mask, wide_mask
FUNCTION hebbit_dense_b1_w\bits
    ENTER
    ldrh    r1, [r0]
    adds    r0, #2
    lsls    r1, #1
    adds    r1, r0
    str     r1, [sp, #ARG_INPUT]        /* from here on, the end of the list */
    mov     lr, r0
.Lchunk\bits:
    mov     r3, lr
    str     r3, [sp, #CHUNK]
    ldr     r0, [sp, #ARG_INPUT]
    subs    r0, r3
    ldr     r1, =2 * \chunk
    cmp     r0, r1
    bls     1f
    movs    r0, r1
1:  add     lr, r0
    lsrs    r0, #1
    FIRST_BLOCK \bits
    ldr     r1, [sp, #WEIGHTS]
    b       .Lblock\bits
    .ltorg

    /* The first input of a whole group sets the planes, and the others add to them. */
.Lgroup\bits:
    ldrh    r3, [r0, #2 * (\group - 1)]
    ldr     r3, [r1, r3]
    .if \bits == 1
    lsrs    r4, r3, #3
    ands    r4, r2
    mov     r9, r4
    lsrs    r4, r3, #2
    ands    r4, r2
    mov     r8, r4
    .endif
    lsrs    r4, r3, #\bits
    ands    r4, r2
    .set    entry, \group - 1
    .rept \group - 1
    .set    entry, entry - 1
    ldrh    r5, [r0, #2 * entry]
    ldr     r5, [r1, r5]
    adds    r3, r5
    ADD_PLANE r4, \bits
    .if \bits == 1
    ADD_PLANE r8, 2
    ADD_PLANE r9, 3
    .endif
    .endr
.Lwiden\bits:
    lsls    r6, r4, #\bits
    subs    r3, r6
    .if \bits == 1
    TAKE_PLANE r8, 2
    TAKE_PLANE r9, 3
    WIDEN_ON_STACK r3, 0
    WIDEN_ON_STACK r4, 1
    mov     r3, r8
    WIDEN_ON_STACK r3, 2
    mov     r3, r9
    WIDEN_ON_STACK r3, 3
    .else
    WIDEN   r3, 2 * \bits, r8, r9
    WIDEN   r4, 2 * \bits, r10, r11
    .endif
    adds    r0, #2 * \group
.Lnext\bits:
    cmp     r0, r12
    .if \bits == 1
    bhi     1f
    b       .Lgroup\bits
1:
    .else
    bls     .Lgroup\bits
    .endif

    /* Fewer than a group are left: jump back to the last few of the steps above. */
    mov     r5, lr
    subs    r5, r0
    bls     .Lempty\bits
    movs    r3, #0
    movs    r4, #0
    .if \bits == 1
    mov     r8, r4
    mov     r9, r4
    movs    r6, #12                     /* instructions in a step */
    .else
    movs    r6, #6
    .endif
    muls    r5, r6
    ldr     r6, .Ldistance\bits
    subs    r6, r5
.Ljump\bits:
    add     pc, r6
    .balign 4
.Ldistance\bits:
    .word   .Lwiden\bits - (.Ljump\bits + 4)

.Lempty\bits:
    ldr     r0, [sp, #OFFSET]
    mov     r12, r0
    BEGIN_FLUSH
    FLUSH_WIDE_LANES \bits
    END_FLUSH 32 / \bits
    beq     .Lchunk_done\bits
    ldr     r1, [sp, #WEIGHTS]
    ldr     r0, [sp, #ARG_INPUTS]
    lsls    r0, #2
    adds    r1, r0
    str     r1, [sp, #WEIGHTS]
.Lblock\bits:
    movs    r0, #0
    .if \bits == 1
    .irp slot, 0, 1, 2, 3, 4, 5, 6, 7
    str     r0, [sp, #WIDE + 4 * \slot]
    .endr
    .else
    .irp wide, r8, r9, r10, r11
    mov     \wide, r0
    .endr
    .endif
    subs    r0, #2 * \group
    add     r0, lr
    mov     r12, r0
    ldr     r0, [sp, #CHUNK]
    ldr     r2, =\narrow_mask
    ldr     r7, =\wide_mask
    b       .Lnext\bits

.Lchunk_done\bits:
    ldr     r0, [sp, #ARG_INPUT]
    cmp     r0, lr
    beq     1f
    b       .Lchunk\bits
1:  LEAVE
END hebbit_dense_b1_w\bits
.endm

DENSE_B1 1, 15, 255, 0x11111111, 0x0f0f0f0f
DENSE_B1 2, 7, 126, 0x33333333, 0x0f0f0f0f
DENSE_B1 4, 7, 4096, 0x0f0f0f0f, 0x00ff00ff
DENSE_B1 8, 7, 16384, 0x00ff00ff, 0x0000ffff

#endif
