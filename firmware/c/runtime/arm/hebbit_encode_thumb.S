/* hebbit_scale_u8_from_TYPE and hebbit_thermometer_TYPE for Cortex-M. */
#include "hebbit_thumb.inc"
#ifdef HEBBIT_THUMB

#define SCALE_SHIFT 23

/* r7 = the value at r0, which moves on. A caller's values need not be aligned. */
.macro READ bytes, signed, temporary
    .if \bytes == 4
    lsls    \temporary, r0, #30
    bne     10f
    ldm     r0!, {r7}
11:
    .else
    ldrb    r7, [r0, #\bytes - 1]
    .if \signed
    sxtb    r7, r7
    .endif
    .if \bytes == 2
    ldrb    \temporary, [r0]
    lsls    r7, #8
    orrs    r7, \temporary
    .endif
    adds    r0, #\bytes
    .endif
.endm

/* The out-of-line path of READ, for a word that is not aligned. */
.macro READ_UNALIGNED bytes, temporary
    .if \bytes == 4
10: ldrb    r7, [r0, #3]
    .irp index, 2, 1, 0
    ldrb    \temporary, [r0, #\index]
    lsls    r7, #8
    orrs    r7, \temporary
    .endr
    adds    r0, #4
    b       11b
    .endif
.endm

/*   r0 input    r1 next byte    r2 end of the bytes    r3 ranges    r4 low    r5 high    r6 multiplier    r7 value */
.macro SCALE type, bytes, signed
FUNCTION hebbit_scale_u8_from_\type
    push    {r4-r7, lr}
    adds    r2, r1
1:  READ    \bytes, \signed, r4
    ldm     r3!, {r4-r6}
    cmp     r7, r5
    bgt     4f
    cmp     r7, r4
    blt     5f
2:  cmp     r6, #0
    blt     6f
3:  subs    r7, r4
    muls    r7, r6
    lsrs    r7, #SCALE_SHIFT - 1
    adds    r7, #1
    lsrs    r7, #1
    strb    r7, [r1]
    adds    r1, #1
    cmp     r1, r2
    bne     1b
    pop     {r4-r7, pc}
4:  movs    r7, r5
    b       2b
5:  movs    r7, r4
    b       2b
6:  movs    r4, r5
    b       3b
    READ_UNALIGNED \bytes, r4
END hebbit_scale_u8_from_\type
.endm

/*   r0 input    r1 last entry of the list    r2 entry of the feature's first bit    r3 its row    r4 next level
 *   r5 entry    r6 level    r7 value    r12 end of the input
 */
.macro LIST_WHILE condition
8:  adds    r1, #2
    strh    r5, [r1]
    adds    r5, #4
9:  ldm     r4!, {r6}
    cmp     r7, r6
    b\condition 8b
.endm

.macro THERMOMETER type, bytes, signed
FUNCTION hebbit_thermometer_\type
    push    {r1, r4-r7, lr}
    movs    r4, #\bytes
    muls    r2, r4
    adds    r2, r0
    mov     r12, r2
    ldr     r4, [sp, #28]
    lsls    r4, #2
    mov     lr, r4                      /* the stride */
    ldr     r4, [sp, #24]
    lsls    r4, #2
    str     r4, [sp, #24]               /* from one feature's entries to the next's */
    movs    r2, #0
1:  READ    \bytes, \signed, r4
    movs    r4, r3
    ldm     r4!, {r5, r6}
    cmp     r7, r6
    blt     3f
    lsls    r5, #2
    adds    r4, r5
    adds    r5, r2
    .if \bytes == 4
    adds    r6, r7, #1
    bvc     9f
    subs    r7, #1                      /* INT32_MAX must stay below the row's terminator */
    .endif
    b       9f
    LIST_WHILE ge
2:  add     r3, lr
    ldr     r4, [sp, #24]
    adds    r2, r4
    cmp     r0, r12
    bne     1b
    pop     {r0}
    subs    r1, r0
    lsrs    r1, #1
    strh    r1, [r0]
    pop     {r4-r7, pc}
3:  movs    r5, r2
    LIST_WHILE lt
    b       2b
    READ_UNALIGNED \bytes, r4
END hebbit_thermometer_\type
.endm

.macro ENCODERS type, bytes, signed
SCALE \type, \bytes, \signed
THERMOMETER \type, \bytes, \signed
.endm

ENCODERS uint8, 1, 0
ENCODERS int8, 1, 1
ENCODERS uint16, 2, 0
ENCODERS int16, 2, 1
ENCODERS int32, 4, 1

#endif
