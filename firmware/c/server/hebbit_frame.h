/* Frames: a marker, then a body and its CRC-32 in base64, then a newline. The encoded text is never buffered. */
#ifndef HEBBIT_FRAME_H
#define HEBBIT_FRAME_H

#include "hebbit.h"

HEBBIT_EXTERN_C_BEGIN

#define HEBBIT_CRC_BYTES 4

static inline uint32_t hebbit_load_le32(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

typedef struct {
    uint8_t *bytes;
    size_t capacity;
    size_t length;
    unsigned bits; /* its low `bit_count` bits are decoded but do not yet make a byte */
    uint8_t bit_count;
    uint8_t in_frame;
    uint8_t overflowed;
} hebbit_reader;

void hebbit_reader_init(hebbit_reader *reader, uint8_t *bytes, size_t capacity);

/* Decodes text until a request ends, and returns a pointer to the remaining text, or NULL if no request ended. */
const uint8_t *hebbit_reader_feed(hebbit_reader *reader, const uint8_t *text, const uint8_t *end);

/* Checks the CRC of the frame that has just ended. Returns its body's length, or 0 if it is corrupt. */
size_t hebbit_reader_validate(const hebbit_reader *reader);

/* Sends one character, blocking if necessary. A newline must flush any buffered output. */
typedef void (*hebbit_put)(char character);

typedef struct {
    hebbit_put put;
    uint32_t crc;
    unsigned bits;
    uint8_t bit_count;
} hebbit_writer;

void hebbit_writer_begin(hebbit_writer *writer, hebbit_put put);
void hebbit_writer_add_byte(hebbit_writer *writer, uint8_t byte);
void hebbit_writer_add_word(hebbit_writer *writer, uint32_t word);
void hebbit_writer_add(hebbit_writer *writer, const void *bytes, size_t count);
void hebbit_writer_end(hebbit_writer *writer);

HEBBIT_EXTERN_C_END

#endif
