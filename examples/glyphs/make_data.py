"""Writes glyphs.npy from the drawings below."""

from pathlib import Path

import numpy as np

DRAWINGS = """
.##..##.  ...##...  ##....##  ..####..
########  ..####..  ###..###  .#....#.
########  .######.  .######.  #.#..#.#
########  ########  ..####..  #......#
.######.  ...##...  ..####..  #.#..#.#
..####..  ...##...  .######.  #..##..#
...##...  ...##...  ###..###  .#....#.
........  ...##...  ##....##  ..####..
"""

GLYPHS = np.array([[list(row) for row in line.split()] for line in DRAWINGS.strip().splitlines()]).swapaxes(0, 1) == "#"

if __name__ == "__main__":
    with Path("glyphs.npy").open("xb") as file:
        np.save(file, GLYPHS.astype(np.uint8))
