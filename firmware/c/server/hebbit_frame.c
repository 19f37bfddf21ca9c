#include "hebbit_frame.h"

#define REQUEST_MARKER '#'
#define REPLY_MARKER '!'
#define CRC_START ((uint32_t)0xFFFFFFFFul)

/* zlib's CRC-32. The usual table of 256 is linear in its index, so one table per nibble is enough. */
static HEBBIT_TABLE uint32_t crc_low_nibble[16] = {
    0x00000000, 0x77073096, 0xEE0E612C, 0x990951BA, 0x076DC419, 0x706AF48F, 0xE963A535, 0x9E6495A3,
    0x0EDB8832, 0x79DCB8A4, 0xE0D5E91E, 0x97D2D988, 0x09B64C2B, 0x7EB17CBD, 0xE7B82D07, 0x90BF1D91,
};
static HEBBIT_TABLE uint32_t crc_high_nibble[16] = {
    0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
    0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
};

static HEBBIT_TABLE char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

#define INVALID_8 -1, -1, -1, -1, -1, -1, -1, -1
#define INVALID_32 INVALID_8, INVALID_8, INVALID_8, INVALID_8

/* Indexed by character; -1 if it is not a base64 digit. */
static HEBBIT_TABLE int8_t digit_values[256] = {
    INVALID_32,
    -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 62, -1, -1, -1, 63,
    52, 53, 54, 55, 56, 57, 58, 59, 60, 61, -1, -1, -1, -1, -1, -1,
    -1,  0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14,
    15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, -1, -1, -1, -1, -1,
    -1, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40,
    41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, -1, -1, -1, -1, -1,
    INVALID_32, INVALID_32, INVALID_32, INVALID_32,
};

static inline uint32_t update_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    return (crc >> 8) ^ crc_low_nibble[crc & 15] ^ crc_high_nibble[(crc >> 4) & 15];
}

static void reset_reader(hebbit_reader *reader, uint8_t in_frame)
{
    reader->length = 0;
    reader->bits = 0;
    reader->bit_count = 0;
    reader->overflowed = 0;
    reader->in_frame = in_frame;
}

void hebbit_reader_init(hebbit_reader *reader, uint8_t *bytes, size_t capacity)
{
    reader->bytes = bytes;
    reader->capacity = capacity;
    reset_reader(reader, 0);
}

/* The fast path: decodes four digits to three bytes, while both input and capacity remain. */
static const uint8_t *decode_groups(hebbit_reader *reader, const uint8_t *text, const uint8_t *end)
{
    uint8_t *out = reader->bytes + reader->length;
    size_t groups = (size_t)(end - text) / 4, free_bytes = reader->capacity - reader->length;

    if (groups * 3 > free_bytes)
        groups = free_bytes / 4; /* an underestimate that avoids a division; decode_digit does the rest */
    for (end = text + groups * 4; text != end; text += 4, out += 3) {
        uint32_t group = (uint32_t)digit_values[text[0]] << 18 | (uint32_t)digit_values[text[1]] << 12 |
                         (uint32_t)digit_values[text[2]] << 6 | (uint32_t)digit_values[text[3]];
        if (group >> 31)
            break;
        out[0] = (uint8_t)(group >> 16);
        out[1] = (uint8_t)(group >> 8);
        out[2] = (uint8_t)group;
    }
    reader->length = (size_t)(out - reader->bytes);
    return text;
}

static void decode_digit(hebbit_reader *reader, unsigned value)
{
    reader->bits = reader->bits << 6 | value;
    reader->bit_count += 6;
    if (reader->bit_count < 8)
        return;
    reader->bit_count -= 8;
    if (reader->length < reader->capacity)
        reader->bytes[reader->length++] = (uint8_t)(reader->bits >> reader->bit_count);
    else
        reader->overflowed = 1;
}

const uint8_t *hebbit_reader_feed(hebbit_reader *reader, const uint8_t *text, const uint8_t *end)
{
    while (text != end) {
        uint8_t character = *text++;

        if (character == REQUEST_MARKER)
            reset_reader(reader, 1);
        if (!reader->in_frame)
            continue;
        if (character == '\n') {
            reader->in_frame = 0;
            return text;
        }
        if (digit_values[character] >= 0)
            decode_digit(reader, (unsigned)digit_values[character]);
        if (reader->bit_count == 0)
            text = decode_groups(reader, text, end);
    }
    return NULL;
}

size_t hebbit_reader_validate(const hebbit_reader *reader)
{
    const uint8_t *byte = reader->bytes, *end;
    uint32_t crc = CRC_START;

    if (reader->overflowed || reader->length < HEBBIT_CRC_BYTES)
        return 0;
    for (end = byte + reader->length - HEBBIT_CRC_BYTES; byte != end; byte++)
        crc = update_crc(crc, *byte);
    return (crc ^ CRC_START) == hebbit_load_le32(end) ? reader->length - HEBBIT_CRC_BYTES : 0;
}

void hebbit_writer_begin(hebbit_writer *writer, hebbit_put put)
{
    writer->put = put;
    writer->crc = CRC_START;
    writer->bits = 0;
    writer->bit_count = 0;
    put(REPLY_MARKER);
}

void hebbit_writer_add_byte(hebbit_writer *writer, uint8_t byte)
{
    writer->crc = update_crc(writer->crc, byte);
    writer->bits = writer->bits << 8 | byte;
    writer->bit_count += 8;
    while (writer->bit_count >= 6) {
        writer->bit_count -= 6;
        writer->put(digits[(writer->bits >> writer->bit_count) & 63]);
    }
}

void hebbit_writer_add_word(hebbit_writer *writer, uint32_t word)
{
    uint8_t count;

    for (count = 0; count < 4; count++, word >>= 8)
        hebbit_writer_add_byte(writer, (uint8_t)word);
}

void hebbit_writer_add(hebbit_writer *writer, const void *bytes, size_t count)
{
    const uint8_t *byte = (const uint8_t *)bytes;

    while (count--)
        hebbit_writer_add_byte(writer, *byte++);
}

void hebbit_writer_end(hebbit_writer *writer)
{
    uint8_t padding_bits;

    hebbit_writer_add_word(writer, writer->crc ^ CRC_START);
    if (writer->bit_count) {
        padding_bits = (uint8_t)(6 - writer->bit_count);
        writer->put(digits[(writer->bits << padding_bits) & 63]);
        for (; padding_bits; padding_bits -= 2)
            writer->put('=');
    }
    writer->put('\n');
}
