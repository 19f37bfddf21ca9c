"""Generates the patterns that the demo's memory stores, and renders images in a terminal."""

from collections.abc import Iterable

import numpy as np
from rich.table import Column, Table
from rich.text import Text

from hebbit.trainer.core.serialization import Array

IMAGE_SIZE = 16
_SHADES = " ░▒▓█"
_HALF_BLOCKS = " ▀▄█"  # indexed by upper_pixel + 2 * lower_pixel


def make_shapes() -> dict[str, Array]:
    """Return binary images of shape (IMAGE_SIZE, IMAGE_SIZE), by name."""
    y, x = np.mgrid[1 : -1 : IMAGE_SIZE * 1j, -1 : 1 : IMAGE_SIZE * 1j]
    radius = np.hypot(x, y)
    masks = {
        "heart": x**2 + (1.25 * y + 0.3 - np.sqrt(abs(x)) * 0.8) ** 2 < 0.85,
        "ring": (radius > 0.58) & (radius < 1.03),
        "cross": abs(abs(x) - abs(y)) < 0.3,
        "arrow": np.where(y > 0, abs(x) + y < 1.1, abs(x) < 0.35),
        "plus": np.minimum(abs(x), abs(y)) < 0.3,
        "stripes": (x + y + 2.05) % 1.07 < 0.53,
        "diamond": abs(abs(x) + abs(y) - 0.87) < 0.25,
        "checks": x * y > 0,
    }
    return {name: mask.astype(np.uint8) for name, mask in masks.items()}


def draw_grayscale(image: Array) -> str:
    levels = np.rint(image / max(image.max(), 1) * (len(_SHADES) - 1)).astype(int)
    return "\n".join("".join(2 * _SHADES[level] for level in row) for row in levels)


def draw_binary(image: Array) -> str:
    return "\n".join("".join(_HALF_BLOCKS[pair] for pair in row) for row in image[::2] + 2 * image[1::2])


def make_image_row(drawings: Iterable[str], captions: list[str], style: str) -> Table:
    """Lay out `drawings` side by side in the rich style `style`, each above its caption."""
    table = Table.grid(*(Column(width=IMAGE_SIZE, no_wrap=True, overflow="crop") for _ in captions), padding=(0, 3))
    table.add_row(*(Text(drawing, style) for drawing in drawings))
    table.add_row(*(Text(caption.center(IMAGE_SIZE), "dim") for caption in captions))
    return table
