"""Lights the LED while GP26 carries a sine wave."""

from array import array

import waves
from hebbit_loop import Loop
from machine import ADC, Pin

adc, led = ADC(26), Pin("LED", Pin.OUT)
sample = array(waves.TYPECODE, [0])


def read_sample():
    sample[0] = adc.read_u16() >> 4  # the recording's 12 bits
    return sample


def set_led(label):
    led.value(label == "sine")


loop = Loop(5)  # milliseconds: the recording's 200 samples a second
while True:
    loop.step(waves, read_sample, set_led)
