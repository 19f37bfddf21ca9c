/* Reads an LIS3DH accelerometer over I2C, and raises a pin for each gesture. The LED indicates a sensor error. */
#include "gestures.h"
#include "hebbit_pico.h"

#define SDA_PIN 4
#define SCL_PIN 5
#define SHAKE_PIN 13
#define CIRCLE_PIN 14
#define BOUNCE_PIN 15
#define PERIOD_US 20000 /* the recording's 50 samples a second */

#define LIS3DH 0x18 /* 0x19 if its SDO pin is high */
#define WHO_AM_I 0x0F
#define LIS3DH_DEVICE_ID 0x33
#define CTRL_REG1 0x20
#define ODR_100_HZ (5 << 4) /* faster than the loop, so that no sample is read twice */
#define XYZ_ENABLE 0x07
#define CTRL_REG4 0x23
#define BDU (1 << 7) /* both bytes of a reading are from one sample */
#define FS_4_G (1 << 4)
#define HR (1 << 3)
#define OUT_X_L 0x28
#define AUTO_INCREMENT 0x80
#define COUNTS_PER_MILLI_G 8 /* at 4 g: 12 bits of 2 mg, at the top of 16 */
#define TURN_ON_US 70000     /* seven sensor sample periods */

static bool read_registers(uint8_t first, uint8_t *values, size_t count)
{
    first |= AUTO_INCREMENT;
    return hebbit_i2c_transfer(LIS3DH, &first, 1, values, count);
}

static bool write_register(uint8_t address, uint8_t value)
{
    const uint8_t bytes[] = {address, value};
    return hebbit_i2c_transfer(LIS3DH, bytes, sizeof bytes, NULL, 0);
}

static bool start_sensor(void)
{
    uint8_t identity;

    return read_registers(WHO_AM_I, &identity, 1) && identity == LIS3DH_DEVICE_ID &&
           write_register(CTRL_REG4, BDU | FS_4_G | HR) && write_register(CTRL_REG1, ODR_100_HZ | XYZ_ENABLE);
}

static bool read_sample(gestures_input_t sample[GESTURES_INPUTS])
{
    uint8_t bytes[6];

    if (!read_registers(OUT_X_L, bytes, sizeof bytes))
        return false;
    for (int axis = 0; axis < 3; axis++)
        sample[axis] = (int16_t)(bytes[2 * axis] | bytes[2 * axis + 1] << 8) / COUNTS_PER_MILLI_G;
    return true;
}

static void set_gesture_pins(const char *label)
{
    hebbit_pin_write(SHAKE_PIN, hebbit_label_is(label, "shake"));
    hebbit_pin_write(CIRCLE_PIN, hebbit_label_is(label, "circle"));
    hebbit_pin_write(BOUNCE_PIN, hebbit_label_is(label, "bounce"));
}

static void handle_output(const gestures_output_t *output)
{
    set_gesture_pins(gestures_label(output->winner[0]));
}

int main(void)
{
    static gestures_state_t state;

    hebbit_pin_output(HEBBIT_LED_PIN);
    hebbit_pin_output(SHAKE_PIN);
    hebbit_pin_output(CIRCLE_PIN);
    hebbit_pin_output(BOUNCE_PIN);
    hebbit_i2c_begin(SDA_PIN, SCL_PIN, 400000);

    /* After a failed read or an overrun the window has a gap, so the sensor and the model are reinitialized. */
    for (;;) {
        hebbit_loop loop = HEBBIT_LOOP(PERIOD_US, hebbit_micros, hebbit_sleep_us);
        bool is_sensor_ready = start_sensor();

        hebbit_pin_write(HEBBIT_LED_PIN, !is_sensor_ready);
        hebbit_sleep_us(TURN_ON_US);
        gestures_init(&state);
        while (is_sensor_ready && !loop.failures && !loop.overruns)
            HEBBIT_LOOP_STEP(gestures, GESTURES, &loop, &state, read_sample, handle_output);
        set_gesture_pins(GESTURES_NO_LABEL);
    }
}
