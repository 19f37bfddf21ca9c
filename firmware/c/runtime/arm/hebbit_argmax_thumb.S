/* hebbit_argmax for Cortex-M. It runs downwards, so a later equal score wins.
 *
 *   r0 sums    r1 winner    r2 scores    r3 offset    r4 score    r5 best    r6 its offset
 */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

FUNCTION hebbit_argmax
    push    {r4-r6, lr}
    lsls    r3, #2
    subs    r3, #4
    ldr     r4, [r0, r3]
    str     r4, [r2, r3]
1:  movs    r5, r4
    movs    r6, r3
2:  subs    r3, #4
    bmi     3f
    ldr     r4, [r0, r3]
    str     r4, [r2, r3]
    cmp     r4, r5
    blt     2b
    b       1b
3:  lsrs    r6, #2
    str     r6, [r1]
    pop     {r4-r6, pc}
END hebbit_argmax

#endif
