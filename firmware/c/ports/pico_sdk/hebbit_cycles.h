/* Counts the cycles of a call, with interrupts disabled. On Arm it takes over the calling core's SysTick. */
#ifndef HEBBIT_CYCLES_H
#define HEBBIT_CYCLES_H

#include <stdint.h>

/* Measures the overhead of counting, which later counts exclude. */
void hebbit_cycles_calibrate(void);

/* Returns the result of `call`, and stores its cycle count in `cycles`. */
int hebbit_cycles_count(int (*call)(void), uint32_t *cycles);

#endif
