/* On-device learning: status codes, and saving the state so that a power loss cannot corrupt it. */
#ifndef HEBBIT_LEARNING_H
#define HEBBIT_LEARNING_H

#include "hebbit.h"

/* The update targets of an associative memory. */
#define HEBBIT_STORE 1
#define HEBBIT_FORGET (-1)

/* Status codes in addition to those of hebbit.h. */
#define HEBBIT_FULL 4           /* the memory is at capacity: the state is unchanged */
#define HEBBIT_ABSENT 5         /* the pattern to forget is not stored: the state is unchanged */
#define HEBBIT_NOTHING_SAVED 6  /* no complete save by this model was found: the state is unchanged */
#define HEBBIT_STORAGE_FAILED 7 /* a callback failed */

#define HEBBIT_SAVE_OVERHEAD 28 /* bytes in a slot beside the state's */

/* Two slots, 0 and 1, in any storage. Writing one must not disturb the other, so on flash they share no sector.
 *
 * A save writes one slot from offset 0 up, in multiples of 4 bytes: erase the slot when the offset is 0. Bytes that
 * were never written may read as anything. Both callbacks return 0 unless the storage has failed. */
typedef struct {
    int (*read)(void *context, unsigned slot, size_t offset, void *bytes, size_t count);
    int (*write)(void *context, unsigned slot, size_t offset, const void *bytes, size_t count);
    void *context;
} hebbit_storage;

HEBBIT_EXTERN_C_BEGIN

/* Writes the slot that does not hold the latest save. */
int hebbit_save(const hebbit_storage *storage, const char *hash, const void *state, size_t size);

/* Checks the latest save, and only then reads it into the state. If that second read fails, the state is safe to run
 * but undefined: restore again, or init. */
int hebbit_restore(const hebbit_storage *storage, const char *hash, void *state, size_t size);

HEBBIT_EXTERN_C_END

#endif
