"""A draining tank, filled by a pump with first-order lag. As a script, writes the time series tank.csv."""

import numpy as np


class Tank:
    def __init__(self) -> None:
        self.flow, self.level = 2.5, 2.78  # at rest, with the pump half on

    def step(self, pump: float, leak: float = 0) -> float:
        """Advance one sample with the pump at 0 to 5 V, and return the level."""
        self.flow += 0.7 * (pump - self.flow)
        self.level = max(self.level + 0.2 * (self.flow - leak) - 0.3 * self.level**0.5, 0)
        return self.level


def record(samples: int = 600, seed: int = 0) -> np.ndarray:
    """Return rows of (pump, level) for a random input of slow steps plus fast noise."""
    rng, tank, rows = np.random.default_rng(seed), Tank(), []
    for pump in (rng.uniform(1, 4, samples).repeat(20)[:samples] + rng.uniform(-1, 1, samples)).tolist():
        rows.append((pump, tank.level + rng.normal(0, 0.002)))
        tank.step(pump)
    return np.array(rows)


if __name__ == "__main__":
    np.savetxt("tank.csv", record(), "%.4f", ",", header="pump,level", comments="")
