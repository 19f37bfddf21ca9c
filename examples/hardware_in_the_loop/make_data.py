"""Writes train.csv and test.csv: synthetic readings of a pump that is healthy, dry or blocked."""

import csv
from pathlib import Path

import numpy as np

COLUMNS = ["milliamps", "millibars", "vibration"]
CLASS_MEANS = {"healthy": [800, 2000, 100], "dry": [500, 600, 220], "blocked": [1100, 2900, 150]}
STD = [80, 250, 30]

rng = np.random.default_rng(0)
for name, count_per_class in ("train.csv", 200), ("test.csv", 40):
    with Path(name).open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*COLUMNS, "label"])
        for label in list(CLASS_MEANS) * count_per_class:
            writer.writerow([*rng.normal(CLASS_MEANS[label], STD).astype(int), label])
