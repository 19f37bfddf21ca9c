/* The serial server on any Arduino core. */
#ifndef HEBBIT_SERIAL_H
#define HEBBIT_SERIAL_H

#include <Arduino.h>

#include "hebbit_server.h"

/* Serves `model` on a line that the sketch has begun at 115200 baud. */
void hebbit_serial_begin(Stream &line, const hebbit_model &model);

/* Serves the pending requests, and returns immediately if there are none. It consumes the line's input. */
void hebbit_serial_poll();

/* After hebbit_serial_begin: sets the function with which the host saves learned state. It returns nonzero on success. */
void hebbit_serial_set_persist_callback(int (*persist_state)());

/* Whether no byte has arrived for two seconds, so that blocking work is unlikely to overflow the receive buffer. */
bool hebbit_serial_is_idle();

#endif
