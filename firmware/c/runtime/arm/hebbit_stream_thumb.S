/* The passes of hebbit_window_statistics for Cortex-M. Each runs backwards through one channel:
 *
 *   r0 channel    r1 offset of a sample    r2 bytes between samples    r4 sample
 */
#include "hebbit_stream_features.h"
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

/*   r3 the later sample    r5 highest    r6 lowest    r7 rises    r12 sum    lr change
 *
 * A sample that is under the later one can only be the lowest, and any other only the highest.
 */
FUNCTION hebbit_stream_find_extrema
    push    {r3-r7, lr}
    ldrh    r3, [r0, r1]
    movs    r5, r3
    movs    r6, r3
    mov     r12, r3
    movs    r7, #0
    mov     lr, r7
    b       3f
1:  negs    r3, r3
    cmp     r4, r5
    bls     2f
    movs    r5, r4
2:  add     lr, r3
    movs    r3, r4
3:  subs    r1, r2
    bmi     4f
    ldrh    r4, [r0, r1]
    add     r12, r4
    subs    r3, r4
    ble     1b
    adds    r7, #1
    cmp     r4, r6
    bhs     2b
    movs    r6, r4
    b       2b
4:  pop     {r0}
    mov     r4, r12
    str     r4, [r0, #4 * HEBBIT_MEAN]
    str     r5, [r0, #4 * HEBBIT_PEAK]
    str     r6, [r0, #4 * HEBBIT_TROUGH]
    str     r7, [r0, #4 * HEBBIT_RISES]
    mov     r4, lr
    str     r4, [r0, #4 * HEBBIT_CHANGE_1]
    pop     {r4-r7, pc}
END hebbit_stream_find_extrema

/*   r3 crossings    r5 mean    r6 deviation    r7 samples above. There is a loop for each side of the mean. */
FUNCTION hebbit_stream_count_crossings
    push    {r3-r7, lr}
    ldr     r5, [r3, #4 * HEBBIT_MEAN]
    movs    r3, #0
    movs    r6, #0
    movs    r7, #0
    ldrh    r4, [r0, r1]
    subs    r4, r5
    bgt     .Labove
    b       .Lbelow
.Lto_below:
    adds    r3, #1
.Lbelow:
    subs    r6, r4
    subs    r1, r2
    bmi     1f
    ldrh    r4, [r0, r1]
    subs    r4, r5
    ble     .Lbelow
    adds    r3, #1
.Labove:
    adds    r6, r4
    adds    r7, #1
    subs    r1, r2
    bmi     1f
    ldrh    r4, [r0, r1]
    subs    r4, r5
    bgt     .Labove
    b       .Lto_below
1:  pop     {r0}
    str     r6, [r0, #4 * HEBBIT_DEVIATION]
    str     r7, [r0, #4 * HEBBIT_ABOVE]
    str     r3, [r0, #4 * HEBBIT_CROSSINGS]
    pop     {r4-r7, pc}
END hebbit_stream_count_crossings

/*   r3 the other channel    r5 its sample    r6 bias    r7 sum */
FUNCTION hebbit_stream_sum_abs_differences
    push    {r4-r7, lr}
    ldr     r6, [sp, #20]
    movs    r7, #0
1:  ldrh    r4, [r0, r1]
    ldrh    r5, [r3, r1]
    subs    r4, r6
    subs    r4, r5
    bmi     3f
    adds    r7, r4
    subs    r1, r2
    bpl     1b
2:  movs    r0, r7
    pop     {r4-r7, pc}
3:  subs    r7, r4
    subs    r1, r2
    bpl     1b
    b       2b
END hebbit_stream_sum_abs_differences

#endif
