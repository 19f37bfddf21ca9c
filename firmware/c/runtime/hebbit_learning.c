/* A slot holds a header, the state, and zlib's CRC-32 of both. */
#include "hebbit_learning.h"

#define MAGIC ((uint32_t)0x31534248ul) /* "HBS1" */
#define HASH_DIGITS 16
#define NONE (-1)
#define FAILED (-2)

typedef struct {
    uint32_t magic;
    char hash[HASH_DIGITS];
    uint32_t generation; /* one more than the save before */
} header;

static uint32_t add_to_crc(uint32_t crc, const void *bytes, size_t count)
{
    crc = ~crc;
    for (size_t i = 0; i < count; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (unsigned bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? (uint32_t)0xEDB88320ul : 0);
    }
    return ~crc;
}

/* Returns `slot` if it holds a complete save by this model, or else NONE or FAILED. Reads into `state` unless that is
 * NULL. */
static int read_slot(const hebbit_storage *storage, unsigned slot, const char *hash, uint8_t *state, size_t size,
                     uint32_t *generation)
{
    header stored;
    uint8_t buffer[32];
    uint32_t crc, saved_crc;

    if (storage->read(storage->context, slot, 0, &stored, sizeof stored)) return FAILED;
    for (unsigned i = 0; i < HASH_DIGITS; i++)
        if (stored.magic != MAGIC || stored.hash[i] != hash[i]) return NONE;
    *generation = stored.generation;
    crc = add_to_crc(0, &stored, sizeof stored);
    for (size_t offset = 0, count; offset < size; offset += count) {
        uint8_t *chunk = state ? state + offset : buffer;
        count = size - offset < sizeof buffer ? size - offset : sizeof buffer;
        if (storage->read(storage->context, slot, sizeof stored + offset, chunk, count)) return FAILED;
        crc = add_to_crc(crc, chunk, count);
    }
    if (storage->read(storage->context, slot, sizeof stored + size, &saved_crc, sizeof saved_crc)) return FAILED;
    return crc == saved_crc ? (int)slot : NONE;
}

/* The slot of the latest complete save, or else NONE or FAILED. */
static int find_latest_slot(const hebbit_storage *storage, const char *hash, size_t size, uint32_t *generation)
{
    uint32_t other = 0;
    const int first = read_slot(storage, 0, hash, NULL, size, generation);
    const int second = read_slot(storage, 1, hash, NULL, size, &other);

    if (first == FAILED || second == FAILED) return FAILED;
    if (second == NONE || (first != NONE && other != *generation + 1)) return first;
    *generation = other;
    return second;
}

int hebbit_save(const hebbit_storage *storage, const char *hash, const void *state, size_t size)
{
    header new_header;
    uint32_t crc;
    const int latest_slot = find_latest_slot(storage, hash, size, &new_header.generation);
    const unsigned slot = latest_slot == 0;

    if (latest_slot == FAILED) return HEBBIT_STORAGE_FAILED;
    new_header.magic = MAGIC;
    new_header.generation = latest_slot == NONE ? 0 : new_header.generation + 1;
    for (unsigned i = 0; i < HASH_DIGITS; i++) new_header.hash[i] = hash[i];
    crc = add_to_crc(add_to_crc(0, &new_header, sizeof new_header), state, size);
    return storage->write(storage->context, slot, 0, &new_header, sizeof new_header) ||
                   storage->write(storage->context, slot, sizeof new_header, state, size) ||
                   storage->write(storage->context, slot, sizeof new_header + size, &crc, sizeof crc)
               ? HEBBIT_STORAGE_FAILED
               : HEBBIT_OK;
}

int hebbit_restore(const hebbit_storage *storage, const char *hash, void *state, size_t size)
{
    uint32_t generation;
    const int slot = find_latest_slot(storage, hash, size, &generation);

    if (slot == NONE) return HEBBIT_NOTHING_SAVED;
    return slot != FAILED && read_slot(storage, (unsigned)slot, hash, (uint8_t *)state, size, &generation) == slot
               ? HEBBIT_OK
               : HEBBIT_STORAGE_FAILED;
}
