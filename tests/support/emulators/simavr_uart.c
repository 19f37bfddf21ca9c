/* Runs an AVR firmware at 16 MHz with its first UART on stdin and stdout: simavr_uart MCU FIRMWARE.elf [EEPROM.bin]
 *
 * EEPROM.bin holds the EEPROM's contents between runs, so restarting the simulator is a power cycle.
 * Bytes arrive at the baud rate whether or not the firmware reads them, so overstating its queue size loses bytes.
 */
#include <fcntl.h>
#include <poll.h>
#include <simavr/avr_eeprom.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <unistd.h>

static int output_fd, paused;

static void on_output(avr_irq_t *irq, uint32_t value, void *unused)
{
    const char byte = (char)value;
    if (write(output_fd, &byte, 1) != 1) _exit(0);
}

static void on_flow(avr_irq_t *irq, uint32_t value, void *pause)
{
    paused = pause != NULL;
}

int main(int argc, char **argv)
{
    static elf_firmware_t firmware;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    uint32_t no_console = 0;

    output_fd = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* keeps simavr's log out of the UART stream */
    avr_t *avr = argc >= 3 ? avr_make_mcu_by_name(argv[1]) : NULL;
    if (!avr || elf_read_firmware(argv[2], &firmware)) return 2;
    firmware.frequency = 16000000;
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    const int eeprom_file = argc > 3 ? open(argv[3], O_RDWR | O_CREAT, 0600) : -1;
    avr_eeprom_desc_t eeprom = {NULL, 0, avr->e2end + 1};
    avr_ioctl(avr, AVR_IOCTL_EEPROM_GET, &eeprom); /* sets `ee` to simavr's own buffer */
    if (eeprom_file >= 0 && read(eeprom_file, eeprom.ee, eeprom.size) < 0) return 2;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console);
    avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(uart + UART_IRQ_OUTPUT, on_output, NULL);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XON, on_flow, NULL);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XOFF, on_flow, &paused);
    for (;;) {
        for (int step = 0; step < 20000; step++) {
            const int state = avr_run(avr);
            if (state == cpu_Done || state == cpu_Crashed) return 1;
        }
        if (eeprom_file >= 0 && pwrite(eeprom_file, eeprom.ee, eeprom.size, 0) < 0) return 2;
        for (uint8_t byte; !paused && poll(&input, 1, 0) > 0; avr_raise_irq(uart + UART_IRQ_INPUT, byte))
            if (read(STDIN_FILENO, &byte, 1) != 1) return 0;
    }
}
