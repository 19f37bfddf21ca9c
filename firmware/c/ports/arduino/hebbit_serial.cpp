#include "hebbit_serial.h"

#ifdef SERIAL_RX_BUFFER_SIZE
#define QUEUE_BYTES (SERIAL_RX_BUFFER_SIZE - 1)
#else
#define QUEUE_BYTES 31 /* within the smallest buffer of the usual cores */
#endif

#define CHUNK_BYTES 32
#define IDLE_TIMEOUT_MS 2000

static hebbit_server server;
static hebbit_port port;
static Stream *stream;
static uint32_t last_receive_ms;

/* Over USB, every write may become a packet. */
static void put(char character)
{
    static uint8_t unsent[CHUNK_BYTES];
    static uint8_t count;

    unsent[count++] = (uint8_t)character;
    if (count == CHUNK_BYTES || character == '\n') {
        stream->write(unsent, count);
        count = 0;
    }
}

#ifdef F_CPU
/* The cores share no cycle counter, so this has the resolution of micros(), and includes their interrupts. */
static int time_call(int (*call)(void), uint32_t *cycles)
{
    const uint32_t start = micros();
    const int result = call();
    const float counted = (uint32_t)(micros() - start) * (F_CPU / 1e6f);

    *cycles = counted < 4294967296.0f ? (uint32_t)counted : 0xFFFFFFFFul;
    return result;
}
#endif

void hebbit_serial_begin(Stream &line, const hebbit_model &model)
{
    stream = &line;
    port.board = "arduino";
    port.queue_bytes = QUEUE_BYTES;
    port.put = put;
#ifdef F_CPU
    port.clock_hz = F_CPU;
    port.time = time_call;
#endif
#ifdef __AVR__
    port.tables = HEBBIT_TABLES_IN_FLASH;
#endif
    hebbit_server_init(&server, &model);
}

void hebbit_serial_set_persist_callback(int (*persist_state)())
{
    server.persist_state = persist_state;
}

bool hebbit_serial_is_idle()
{
    return (uint32_t)(millis() - last_receive_ms) >= IDLE_TIMEOUT_MS;
}

void hebbit_serial_poll()
{
    uint8_t text[CHUNK_BYTES];
    size_t count;

    do {
        int byte_read;
        for (count = 0; count < CHUNK_BYTES && (byte_read = stream->read()) >= 0; count++)
            text[count] = (uint8_t)byte_read;
        hebbit_server_feed(&server, &port, text, count);
        if (count) last_receive_ms = millis();
    } while (count == CHUNK_BYTES);
}
