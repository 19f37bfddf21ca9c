"""Writes recording.csv: a synthetic recording of the ADC, with a row per sample."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

RATE = 200  # samples a second, as in app.c
SHAPES = {
    "quiet": lambda phase: 0,
    "sine": lambda phase: np.sin(2 * np.pi * phase),
    "square": lambda phase: 1 if phase < 0.5 else -1,
    "sawtooth": lambda phase: 2 * phase - 1,
}


def make_signal(shape: str, rng: np.random.Generator) -> Callable[[float], int]:
    """Return a function from seconds to the ADC value, for a wave of random frequency, amplitude and offset."""
    hertz, amplitude, offset, initial_phase = rng.uniform([4, 500, 1700, 0], [12, 1500, 2400, 1])
    wave = SHAPES[shape]
    return lambda seconds: round(offset + amplitude * wave((initial_phase + hertz * seconds) % 1) + rng.normal(0, 10))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with Path("recording.csv").open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["adc", "label"])
        for shape in list(SHAPES) * 60:
            wave = make_signal(shape, rng)
            writer.writerows((wave(sample / RATE), shape) for sample in range(RATE))
