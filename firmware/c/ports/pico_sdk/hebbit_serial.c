/* Calls stdio's drivers directly, so that a reply goes only to the driver that received the request. */
#include "hebbit_serial.h"

#include "hardware/clocks.h"
#include "hebbit_cycles.h"
#include "hebbit_server.h"
#include "pico/bootrom.h"
#include "pico/stdio/driver.h"
#include "pico/stdlib.h"

#if PICO_RP2040
#define BOARD "pico-sdk rp2040"
#else
#define BOARD "pico-sdk rp2350"
#endif

#define PACKET_BYTES 64
#define USB_QUEUE_BYTES 4096 /* USB loses nothing, and this much fits the buffers of any host's driver */
#define UART_QUEUE_BYTES 32  /* its FIFO */
#define REPLY_DRAIN_MS 50

static hebbit_server server;
static hebbit_port port;
static stdio_driver_t *active_driver; /* the driver that received the request */

static void put(char character)
{
    static char unsent[PACKET_BYTES];
    static int count;

    unsent[count++] = character;
    if (count == PACKET_BYTES || character == '\n') {
        active_driver->out_chars(unsent, count);
        count = 0;
    }
}

static void enter_bootloader(void)
{
    sleep_ms(REPLY_DRAIN_MS);
    reset_usb_boot(0, 0);
}

void hebbit_serial_begin(void)
{
    port = (hebbit_port){
        .board = BOARD,
        .clock_hz = clock_get_hz(clk_sys),
        .tables = HEBBIT_SRAM_TABLES ? HEBBIT_TABLES_IN_SRAM : HEBBIT_TABLES_IN_FLASH,
        .put = put,
        .time = hebbit_cycles_count,
        .enter_bootloader = enter_bootloader,
    };
    hebbit_cycles_calibrate();
    hebbit_server_init(&server, &hebbit_served);
}

static inline void poll_driver(stdio_driver_t *driver, uint32_t queue_bytes)
{
    char text[PACKET_BYTES];
    int count = driver->in_chars(text, sizeof text);

    if (count > 0) {
        active_driver = driver;
        port.queue_bytes = queue_bytes;
        hebbit_server_feed(&server, &port, (const uint8_t *)text, (size_t)count);
    }
}

void hebbit_serial_poll(void)
{
#if LIB_PICO_STDIO_USB
    poll_driver(&stdio_usb, USB_QUEUE_BYTES);
#endif
#if LIB_PICO_STDIO_UART
    poll_driver(&stdio_uart, UART_QUEUE_BYTES);
#endif
}
