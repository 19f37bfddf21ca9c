"""Writes recording.csv: a synthetic recording of an accelerometer in milli-g, with a row per sample."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

RATE = 50  # samples a second, as in app.c
GRAVITY = 1000
# Each gesture's rate in Hz, and its acceleration on x, y and z as a function of the phase angle.
GESTURES = {
    "still": (1, lambda angle: (0, 0, 0)),
    "shake": (4, lambda angle: (1200 * np.sin(angle), 0, 0)),
    "circle": (1.5, lambda angle: (500 * np.cos(angle), 500 * np.sin(angle), 0)),
    "bounce": (2.5, lambda angle: (0, 0, 600 * np.sin(angle))),
}


def make_motion(gesture: str, rng: np.random.Generator) -> Callable[[float], list[int]]:
    """Return a function from seconds to (x, y, z), for `gesture` at a random speed and amplitude on a level board."""
    hertz, acceleration = GESTURES[gesture]
    speed, amplitude, phase = rng.uniform([0.7, 0.6, 0], [1.3, 1.4, 1])
    at_rest = np.array([*rng.normal(0, 120, 2), GRAVITY])

    def read_axes(seconds: float) -> list[int]:
        moving = np.array(acceleration(2 * np.pi * (phase + speed * hertz * seconds)))
        return np.rint(at_rest + amplitude * moving + rng.normal(0, 25, 3)).astype(int).tolist()

    return read_axes


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with Path("recording.csv").open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["x", "y", "z", "label"])
        for gesture in list(GESTURES) * 40:
            read_axes = make_motion(gesture, rng)
            writer.writerows([*read_axes(sample / RATE), gesture] for sample in range(4 * RATE))
