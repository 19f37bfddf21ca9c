/* Appended to the model's C file. A sketch's own PROGMEM data can push the tables beyond an AVR's 16-bit addresses.
 *
 * The linker does not report this, so the sketch halts before setup() and prints the cause on UART0.
 */
#ifdef __AVR__
#include <avr/pgmspace.h>
#if FLASHEND > 0xFFFF

extern const char __ctors_start; /* follows the last of the data in flash */

__attribute__((constructor)) static void require_near_flash(void)
{
    if (pgm_get_far_address(__ctors_start) <= 0x10000)
        return;
#ifdef UDR0
    UBRR0 = (F_CPU / 4 / 115200 - 1) / 2;
    UCSR0A = _BV(U2X0);
    UCSR0B = _BV(TXEN0);
#endif
    for (;;) {
#ifdef UDR0
        for (const char *text = "Hebbit: over 64 KB of PROGMEM\n"; *text; text++) {
            loop_until_bit_is_set(UCSR0A, UDRE0);
            UDR0 = *text;
        }
#endif
    }
}

#endif
#endif
