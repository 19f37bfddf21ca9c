"""`hebbit record`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hebbit.host.terminal import create_console, print_fields

if TYPE_CHECKING:
    from hebbit.host.recording.record import Recording


def run_record(
    data: Annotated[Path, Argument(metavar="CSV", help="The file to create or append to.")],
    label: Annotated[str, Option(metavar="TEXT", help="The class label of the recorded samples.")],
    port: Annotated[str | None, Option("--port", metavar="PORT", help="A device or a pyserial URL.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Stop this long after the first sample.")] = None,
    samples: Annotated[int | None, Option(metavar="N", help="Stop after N samples.")] = None,
    columns: Annotated[str | None, Option(metavar="A,B", help="Names for the values, in the board's order.")] = None,
    baud: Annotated[int | None, Option(metavar="N", help="The firmware's baud rate. Default: 115200.")] = None,
    read: Annotated[str | None, Option(metavar="CODE", help="For MicroPython: an expression for one sample.")] = None,
    setup: Annotated[str | None, Option(metavar="CODE", help="With --read: code to run first.")] = None,
    rate: Annotated[float | None, Option(metavar="HZ", help="With --read: samples per second.")] = None,
) -> None:
    """Add labelled samples from a board to a CSV. Ctrl-C stops."""
    from rich.live import Live

    from hebbit.host.recording.record import Recording, record

    latest = [Recording()]
    console = create_console(stderr=True)
    line = Live(
        console=console, get_renderable=lambda: _format_status(latest[0]), transient=True, redirect_stdout=False
    )

    def update_status(recording: Recording) -> None:
        latest[0] = recording
        if console.is_terminal:
            line.start()

    try:
        result = record(
            data,
            label,
            port=port,
            seconds=seconds,
            samples=samples,
            columns=() if columns is None else columns.split(","),
            baud=baud,
            read=read,
            setup=setup,
            rate=rate,
            progress=update_status,
        )
    finally:
        line.stop()
    gaps = f", of which {result.gaps:,} between samples" if result.gaps else ""
    print_fields(
        {
            "samples": f"{result.samples:,} of {label.strip()!r}, added to {data}",
            "rate": f"{result.rate:,.2f} a second, over {result.seconds:,.2f} s" if result.rate else "not measured",
            "lines skipped": f"{result.skipped:,}{gaps}",
        }
    )


def _format_status(recording: Recording) -> str:
    rate = f" at {recording.rate:,.1f} a second" if recording.rate else ""
    return f"{recording.samples:,} samples{rate}, {recording.skipped:,} lines skipped. Ctrl-C stops"
