/* Keeps a model's learned state in EEPROM, in the two slots of hebbit_learning.h. */
#ifndef HEBBIT_EEPROM_H
#define HEBBIT_EEPROM_H

#include <Arduino.h>

#include "hebbit_learning.h"

/* Cores are listed by name, because the Arduino builder does not discover a library through __has_include. */
#if defined(ARDUINO_ARCH_ESP32) || defined(ARDUINO_ARCH_ESP8266) || \
    (defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED))
#include <EEPROM.h>
#define HEBBIT_EEPROM_BUFFERED /* a RAM buffer, which commit() copies to flash */
#elif defined(ARDUINO_ARCH_AVR) || defined(ARDUINO_ARCH_MEGAAVR) || defined(ARDUINO_ARCH_RENESAS) || defined(TEENSYDUINO)
#include <EEPROM.h>
#define HEBBIT_EEPROM_DIRECT
#endif

/* 100,000 write cycles in each of two slots last 3.8 years at this interval. */
#ifndef HEBBIT_AUTOSAVE_INTERVAL_MS
#define HEBBIT_AUTOSAVE_INTERVAL_MS 600000ul
#endif

class HebbitEeprom {
public:
    /* Uses 2 * (state_bytes + HEBBIT_SAVE_OVERHEAD) bytes of EEPROM, starting at `address`. */
    HebbitEeprom(const char *hash, void *state, size_t state_bytes, size_t address = 0)
        : hash(hash), state(state), state_bytes(state_bytes), address(address)
    {
    }

    /* Restores the latest save, if any, into the initialized state. Returns false if no EEPROM can hold the state. */
    bool begin()
    {
        const hebbit_storage storage = {read_bytes, write_bytes, this};

        is_available = open_eeprom(address + 2ul * (state_bytes + HEBBIT_SAVE_OVERHEAD));
        if (is_available) hebbit_restore(&storage, hash, state, state_bytes);
        saved_checksum = compute_checksum();
        return is_available;
    }

    /* Saves the state if it has changed, and returns whether it will survive a reset. On AVR this blocks for 3.4 ms
     * for each byte that differs. */
    bool save()
    {
        const hebbit_storage storage = {read_bytes, write_bytes, this};

        if (!is_available) return false;
        const uint32_t checksum = compute_checksum();
        if (checksum == saved_checksum) return true;
        autosave_delay_ms = HEBBIT_AUTOSAVE_INTERVAL_MS;
        last_check_ms = millis();
        if (hebbit_save(&storage, hash, state, state_bytes) != HEBBIT_OK) return false;
#ifdef HEBBIT_EEPROM_BUFFERED
        if (!EEPROM.commit()) return false;
#endif
        saved_checksum = checksum;
        return true;
    }

    /* Call from loop(). Saves a changed state, but no sooner than HEBBIT_AUTOSAVE_INTERVAL_MS after the last write. */
    void autosave()
    {
        if ((uint32_t)(millis() - last_check_ms) < autosave_delay_ms) return;
        autosave_delay_ms = CHECK_INTERVAL_MS;
        last_check_ms = millis();
        save();
    }

private:
    enum { CHECK_INTERVAL_MS = 1000, MAX_BUFFERED_BYTES = 4096 };

    const char *hash;
    void *state;
    size_t state_bytes, address;
    bool is_available = false;
    uint32_t saved_checksum = 0, last_check_ms = 0, autosave_delay_ms = 0;

    /* FNV-1a, which detects a change without a second copy of the state in RAM. */
    uint32_t compute_checksum() const
    {
        uint32_t checksum = 2166136261ul;
        for (size_t i = 0; i < state_bytes; i++) checksum = (checksum ^ ((const uint8_t *)state)[i]) * 16777619ul;
        return checksum;
    }

#if defined(HEBBIT_EEPROM_BUFFERED) || defined(HEBBIT_EEPROM_DIRECT)
    static bool open_eeprom(uint32_t required_bytes)
    {
#ifdef HEBBIT_EEPROM_BUFFERED
        if (EEPROM.length() == 0) EEPROM.begin(MAX_BUFFERED_BYTES);
#endif
        return required_bytes <= (uint32_t)EEPROM.length();
    }

    static size_t get_slot_address(void *context, unsigned slot)
    {
        const HebbitEeprom *self = (const HebbitEeprom *)context;
        return self->address + slot * (self->state_bytes + HEBBIT_SAVE_OVERHEAD);
    }

    static int read_bytes(void *context, unsigned slot, size_t offset, void *bytes, size_t count)
    {
        const size_t start = get_slot_address(context, slot) + offset;
        for (size_t i = 0; i < count; i++) ((uint8_t *)bytes)[i] = EEPROM.read(start + i);
        return 0;
    }

    /* Skips equal bytes to limit wear, and reads back to detect a worn cell. */
    static int write_bytes(void *context, unsigned slot, size_t offset, const void *bytes, size_t count)
    {
        const size_t start = get_slot_address(context, slot) + offset;
        for (size_t i = 0; i < count; i++) {
            const uint8_t value = ((const uint8_t *)bytes)[i];
            if (EEPROM.read(start + i) != value) EEPROM.write(start + i, value);
            if (EEPROM.read(start + i) != value) return 1;
        }
        return 0;
    }
#else
    static bool open_eeprom(uint32_t) { return false; }
    static int read_bytes(void *, unsigned, size_t, void *, size_t) { return 1; }
    static int write_bytes(void *, unsigned, size_t, const void *, size_t) { return 1; }
#endif
};

#endif
