/* The serial server on the Pico SDK, over whichever of USB and UART the program has enabled for stdio. */
#ifndef HEBBIT_SERIAL_H
#define HEBBIT_SERIAL_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

/* Call after stdio_init_all, and after any change of the system clock. */
void hebbit_serial_begin(void);

/* Serves the pending requests, and returns immediately if there are none. It consumes stdin. */
void hebbit_serial_poll(void);

HEBBIT_EXTERN_C_END

#endif
