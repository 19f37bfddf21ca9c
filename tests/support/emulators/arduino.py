"""Builds sketches with Debian's Arduino AVR core, and runs them on simavr."""

import subprocess
from contextlib import closing
from pathlib import Path

from hebbit.host.protocol.process import ProcessTransport
from support.tools import require_executable

BOARDS = {"atmega328p": "arduino:avr:uno", "atmega2560": "arduino:avr:mega:cpu=atmega2560"}
BUILDER_FILES = "/usr/share/arduino-builder"


class BuildError(Exception):
    pass


class Sketchbook:
    """An Arduino sketchbook directory. The core is compiled once for each board, into `cache`."""

    def __init__(self, directory, cache):
        self.directory, self.cache, self.libraries = directory, cache, directory / "libraries"
        self.libraries.mkdir()

    def write(self, text):
        """Write a sketch with the source `text`, and return its path."""
        sketch = self.directory / "Sketch" / "Sketch.ino"
        sketch.parent.mkdir(exist_ok=True)
        sketch.write_text(text, "utf-8")
        return sketch

    def get_example_path(self, library, name):
        return self.libraries / library / "examples" / name / f"{name}.ino"

    def build(self, sketch, mcu="atmega328p"):
        """Compile `sketch` and return the ELF's path. Raise BuildError on an error, or a warning in the sketchbook."""
        build = self.directory / f"{sketch.stem}-{mcu}"
        build.mkdir(exist_ok=True)
        command = [require_executable("arduino-builder"), "-compile", "-warnings", "all", "-fqbn", BOARDS[mcu]]
        command += ["-hardware", "/usr/share/arduino/hardware", "-hardware", BUILDER_FILES, "-tools", BUILDER_FILES]
        command += ["-libraries", self.libraries, "-build-path", build, "-build-cache", self.cache]
        # Debian's core uses this macro, which its compiler defines only for C.
        command += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__", sketch]
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)
        if process.returncode or any(
            "warning" in line and str(self.directory) in line for line in process.stdout.splitlines()
        ):
            raise BuildError(process.stdout)
        return build / f"{sketch.name}.elf"


def build_simulator(directory):
    """Compile simavr_uart.c into `directory`, and return the executable's path."""
    require_executable("simavr")
    source, simulator = Path(__file__).with_name("simavr_uart.c"), directory / "simavr_uart"
    subprocess.run([require_executable("gcc"), "-O1", source, "-lsimavr", "-o", simulator], check=True)
    return simulator


def start_simulator(simulator, elf, mcu="atmega328p", eeprom_path=None):
    """Return a context manager for a transport to the board's Serial. `eeprom_path` persists the EEPROM."""
    eeprom_arguments = [str(eeprom_path)] if eeprom_path else []
    return closing(ProcessTransport("simavr", [str(simulator), mcu, str(elf), *eeprom_arguments]))
