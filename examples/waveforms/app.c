/* Lights the LED while GP26 carries a sine wave. */
#include "hebbit_pico.h"
#include "waves.h"

#define SIGNAL_PIN 26
#define PERIOD_US 5000 /* the recording's 200 samples a second */

static bool read_sample(waves_input_t sample[WAVES_INPUTS])
{
    sample[0] = hebbit_adc_read(SIGNAL_PIN);
    return true;
}

static void handle_output(const waves_output_t *output)
{
    hebbit_pin_write(HEBBIT_LED_PIN, hebbit_label_is(waves_label(output->winner[0]), "sine"));
}

int main(void)
{
    static hebbit_loop loop = HEBBIT_LOOP(PERIOD_US, hebbit_micros, hebbit_sleep_us);
    static waves_state_t state;

    hebbit_pin_output(HEBBIT_LED_PIN);
    waves_init(&state);
    for (;;)
        HEBBIT_LOOP_STEP(waves, WAVES, &loop, &state, read_sample, handle_output);
}
