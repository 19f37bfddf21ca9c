"""Runs a controller on the board against a simulated tank. A leak opens at sample LEAK_START."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from plant import Tank

from hebbit import host
from hebbit.host.boards.connect import connect

SETPOINTS = np.repeat([2.8, 4.5, 3.0], [10, 50, 120])
LEAK_START, LEAK = 110, 0.5

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("--port")
parser.add_argument("--plot", default="loop.png")
options = parser.parse_args()

model, tank, history = host.load(options.model), Tank(), []
program = model.program
with connect(program, options.port) as board:
    board.reset()
    for sample, setpoint in enumerate(SETPOINTS):
        (response,) = board.run(program, program.signature.raw([[setpoint, tank.level]]))
        (pump,) = model.task.answers(program, np.frombuffer(response.output, program.output_dtype))
        history.append((tank.level, pump))
        tank.step(pump, LEAK * (sample >= LEAK_START))
levels, pumps = np.transpose(history)

figure = Figure(figsize=(8, 5), layout="constrained")
level_axes, pump_axes = figure.subplots(2, sharex=True)
level_axes.plot(SETPOINTS, "k--", drawstyle="steps-post", label="Setpoint")
level_axes.plot(levels, label="Level")
level_axes.axvspan(LEAK_START, len(levels), color="0.92", label="Leak")
level_axes.set(ylabel="Level")
level_axes.legend()
pump_axes.plot(pumps, drawstyle="steps-post")
pump_axes.set(xlabel="Sample", ylabel="Pump (V)")
figure.savefig(options.plot)
print(f"Error in the level: {levels[LEAK_START] - SETPOINTS[LEAK_START]:+.4f} before the leak, and", end=" ")
print(f"{levels[-1] - SETPOINTS[-1]:+.4f} at the end. Saved {options.plot}.")
