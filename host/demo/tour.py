"""The demo: a classifier and a memory, from data to an emulated Pico, through the public API."""

from pathlib import Path

import numpy as np
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from hebbit import host
from hebbit.host.chips.rp2040 import RP2040
from hebbit.host.demo.images import IMAGE_SIZE, draw_binary, draw_grayscale, make_image_row, make_shapes
from hebbit.host.scoring import VerificationResult
from hebbit.host.terminal import create_console, show_progress

DIGITS = Path(__file__).with_name("digits")
PREVIEW_COUNT = 4  # images that fit side by side in 80 columns
FLIP_FRACTION = 0.2
CLOCK_MHZ = RP2040.clock_hz // 10**6


def run_demo() -> bool:
    """Run both models on the virtual Pico, print the results, and return whether all outputs matched."""
    create_console().print("[bold]Hebbit[/]: two models, from data to an emulated Raspberry Pi Pico", markup=True)
    results = {"digit classifier": _run_classifier(), "Hopfield memory": _run_memory()}
    _print_heading("3. Results, from the emulated RP2040")
    _print_indented(_make_results_table(results))
    passed = all(result.passed for _, result in results.values())
    if passed:
        _print_indented(Text("The board matched the host in every output integer.", "bold green"))
        _print_indented("Next, your own data:  hebbit train data.csv -o model.hebbit")
    for name, (_, result) in results.items():
        if not result.passed:
            _print_indented(Text(f"The {name} differs on the board: {result.difference}", "bold red"))
    return passed


def _run_classifier() -> tuple[host.Model, VerificationResult]:
    _print_heading("1. Classifying handwritten digits")
    with show_progress("Training") as progress:
        model = host.train(DIGITS / "train.csv", progress=progress)
    _print_indented(f"{model.report}\nDigits by E. Alpaydin and C. Kaynak (UCI, CC BY 4.0).")
    with show_progress("Sending test samples") as progress:
        result = host.verify(model, DIGITS / "test.csv", port="virtual", progress=progress)
    images = result.evaluation_set.samples[:PREVIEW_COUNT].reshape(-1, 8, 8)
    predictions = model.task.answers(model.program, result.board.outputs[:PREVIEW_COUNT])
    _print_indented(make_image_row(map(draw_grayscale, images), [f"board: {label}" for label in predictions], "cyan"))
    return model, result


def _run_memory() -> tuple[host.Model, VerificationResult]:
    _print_heading("2. Recalling images from noise")
    names, patterns = list(make_shapes()), np.array(list(make_shapes().values()))
    model = host.train(patterns, model="hopfield")
    _print_indented(f"Stored {len(names)} images in a Hopfield memory of {IMAGE_SIZE * IMAGE_SIZE} units.")
    with show_progress("Sending noisy cues") as progress:
        result = host.verify(model, patterns, port="virtual", flip=FLIP_FRACTION, repeat=5, progress=progress)
    cues = result.evaluation_set.samples[:PREVIEW_COUNT].reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    outputs = result.board.outputs[:PREVIEW_COUNT]
    states = model.task.answers(model.program, outputs)
    captions = [f"board: {names[match] if match >= 0 else 'no match'}" for match in outputs["match"][:, 0]]
    _print_indented(make_image_row(map(draw_binary, cues), [f"↓ {FLIP_FRACTION:.0%} flipped ↓"] * len(cues), "yellow"))
    _print_indented(make_image_row(map(draw_binary, states), captions, "green"))
    return model, result


def _make_results_table(results: dict[str, tuple[host.Model, VerificationResult]]) -> Table:
    columns = [_format_metrics(model, result) for model, result in results.values()]
    table = Table("", *(Column(name, justify="right") for name in results), box=None, pad_edge=False, padding=(0, 2))
    for metric in columns[0]:
        table.add_row(metric, *(column[metric] for column in columns))
    return table


def _format_metrics(model: host.Model, result: VerificationResult) -> dict[str, str]:
    board, sizes = result.board, host.summarise(model)
    assert board.cycles_mean is not None
    return {
        "samples sent": f"{board.sample_count:,}",
        "accuracy": result.task.format_score(result.score),
        "mismatches": f"{board.mismatches:,}",
        "cycles per inference": f"{board.cycles_mean:,.0f}",
        f"time at {CLOCK_MHZ} MHz": f"{board.cycles_mean / CLOCK_MHZ:,.0f} µs",
        "weights": f"{sizes['weight_bytes']:,} bytes",
        "firmware flash": f"{sizes['flash_bytes']:,} bytes",
        "firmware RAM": f"{sizes['ram_bytes']:,} bytes",
    }


def _print_heading(text: str) -> None:
    create_console().print(Padding(Text(text, "bold"), (1, 0, 0, 0), expand=False))


def _print_indented(content: RenderableType) -> None:
    create_console().print(Padding(content, (1, 0, 0, 3), expand=False))
