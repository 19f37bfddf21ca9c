"""Writes the model benchmarks' data files into the current directory. All but the digits are synthetic."""

import runpy
import shutil
from pathlib import Path

import numpy as np

root, rng = Path(__file__).resolve().parents[2], np.random.default_rng(0)
record_tank = runpy.run_path(str(root / "examples/control/plant.py"))["record"]


def save_csv(name: str, rows: np.ndarray, header: str, number_format: str = "%.4f") -> None:
    np.savetxt(name, rows, number_format, ",", header=header, comments="")


for seed, (split, suffix) in enumerate((("train", ""), ("test", "_test"))):
    shutil.copy(root / f"host/demo/digits/{split}.csv", f"digits{suffix}.csv")
    a, b = rng.uniform(-2, 2, (2, 600))
    save_csv(f"surface{suffix}.csv", np.column_stack([a, b, np.sin(a) * b + rng.normal(0, 0.05, 600)]), "a,b,label")
    save_csv(f"tank{suffix}.csv", record_tank(seed=seed), "pump,level")

bits = np.arange(8)[:, None] >> np.arange(3) & 1
save_csv("parity.csv", np.column_stack([bits, bits.sum(axis=1) % 2]), "a,b,c,label", "%d")
np.save("patterns.npy", rng.integers(0, 2, (20, 256)))
np.savez("pairs.npz", x=rng.integers(0, 2, (5, 96)), y=rng.integers(0, 2, (5, 64)))
