"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `hebbit train` wrote.")]
DataFiles = Annotated[list[Path], Argument(metavar="DATA...", help="Data files or directories. - is standard input.")]
SampleRate = Annotated[
    float | None, Option(metavar="HZ", help="For a stream: the data's sample rate, if its files do not give it.")
]
Group = Annotated[
    str | None,
    Option(
        metavar="PATTERN", help="Keep groups apart in validation: a regular expression over file names, or a column."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]
Label = Annotated[
    str | None, Option(metavar="COLUMN", help="The label column's name or number. Default: `label`, else the last.")
]
Compiler = Annotated[str | None, Option("--cc", metavar="COMMAND", help="The C compiler. Default: the bundled zig.")]
Flip = Annotated[
    float | None, Option(metavar="FRACTION", help="For a memory: flip this fraction of each pattern's bits.")
]
Repeat = Annotated[int | None, Option(metavar="N", help="For a memory: make N cues from each pattern.")]
CueSeed = Annotated[int | None, Option(metavar="N", min=0, help="For a memory: seed for the flipped bits. Default: 0.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one HTML page.")]

_PORT_HELP = (
    "A device, a pyserial URL, `virtual` (an emulated Pico), `native` (the C code on the host) "
    "or `micropython` (the module on the `micropython` program)."
)
_FORM_HELP = "For a MicroPython port: the backend, `fast`, `portable` or `bytecode`."
Port = Annotated[str | None, Option("--port", metavar="PORT", help=_PORT_HELP)]
Firmware = Annotated[Path | None, Option(metavar="UF2", help="For `virtual`: boot this image.")]
Form = Annotated[str | None, Option("--form", metavar="FORM", help=_FORM_HELP)]
Rate = Annotated[float | None, Option(metavar="HZ", help="For battery life: input samples per second.")]
Battery = Annotated[float | None, Option(metavar="MAH", help="For battery life: the capacity. Default: 2000.")]
Supply = Annotated[
    str | None, Option(metavar="V,AWAKE,ASLEEP", help="For energy: volts, and mA awake and asleep. Default: a Pico's.")
]
Output = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. May be repeated.")]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Keep a column that looks like a time or an id. May be repeated.")
]
InputType = Annotated[str | None, Option(metavar="TYPE", help="uint8, int8, int16, uint16, int32 or float32.")]


def describe_paths(paths: list[Path]) -> str:
    """Return a short name for the data in `paths`, for the title of a report."""
    return paths[0].name + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
