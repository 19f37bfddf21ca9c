"""An Arduino library: the model, the serial server, and an example sketch for each."""

import logging
import re
from typing import NamedTuple

from hebbit.codegen.memory_plan import plan_memory
from hebbit.codegen.ops.store import StoreOp
from hebbit.host.build.sources import emit_binding
from hebbit.host.exporters import ExportJob
from hebbit.host.exporters.c import count_buffer_bytes, emit_model_sources, read_server_sources, render_template
from hebbit.host.exporters.directory import write_directory
from hebbit.trainer.core.errors import InputError, format_option

logger = logging.getLogger(__name__)

# A sketch that includes NAME.h would get the core's header. Some file systems ignore case.
_CORE_HEADERS = re.compile(
    "binary|client|common|eeprom|esp|fs|new|print|reset|sd|server|spi|stream|tone|uart|udp|usb|variant|wifi|wire",
    re.IGNORECASE,
)
_AVR_OTHER_RAM_BYTES = 512  # Serial, the server, and the stack of the kernels and of an interrupt
_AVR_EEPROM_DRIVER_RAM_BYTES = 64
_UNO_EEPROM_BYTES = 1024
_MAX_EEPROM_BYTES = 4096  # a Mega's, and the emulated EEPROM of ESP32, ESP8266 and RP2040
_SLOT_OVERHEAD_BYTES = 28  # HEBBIT_SAVE_OVERHEAD
# library.properties has no syntax for excluding one architecture.
_32_BIT_ARCHITECTURES = (
    "apollo3,esp32,esp8266,mbed,mbed_giga,mbed_nano,mbed_nicla,mbed_opta,mbed_portenta,mbed_rp2040,nrf52,"
    "renesas_portenta,renesas_uno,rp2040,sam,samd,silabs,stm32,zephyr"
)


class _AvrUsage(NamedTuple):
    """The model's memory requirements on AVR, in bytes."""

    max_table_bytes: int
    table_bytes: int
    ram_bytes: int


# The rest of near flash is for the vectors and the core's own tables. The RAM is a Mega's, the maximum of the AVR core.
_AVR_LIMITS = _AvrUsage(max_table_bytes=32767, table_bytes=60 * 1024, ram_bytes=8192)


def export_arduino(job: ExportJob) -> str:
    """Write the library to the directory `job.path`, and warn if it exceeds the limits of AVR boards."""
    if _CORE_HEADERS.fullmatch(job.name):
        raise InputError(f"{job.name}.h conflicts with an Arduino header: choose another {format_option('name')}")
    usage = _measure_avr_usage(job)
    files = {f"src/{name}": text for name, text in _emit_sources(job, usage).items()}
    avr_error = _find_avr_error(job, usage)
    architectures = _32_BIT_ARCHITECTURES if avr_error else "*"
    files["library.properties"] = render_template("arduino/library.properties", job, architectures=architectures)
    output_name = next(buffer.name for buffer in job.program.buffers if buffer.area == "output")
    for sketch in ("Predict", "Verify"):
        files[f"examples/{sketch}/{sketch}.ino"] = render_template(
            f"arduino/{sketch}.ino", job, output_name=output_name
        )
    write_directory(job.path, files)
    if avr_error:
        logger.warning(f"this library does not support AVR boards such as the Uno and Mega: {avr_error}")
    if job.program.learning:
        _warn_if_state_exceeds_eeprom(job)
    return (
        f"Wrote a library to {job.path}. Move it to your sketchbook's libraries directory, "
        f"then open File > Examples > {job.name} > Predict, or Verify for `hebbit verify`."
    )


def _emit_sources(job: ExportJob, usage: _AvrUsage) -> dict[str, str]:
    name = job.name
    sources = emit_model_sources(job) | read_server_sources("arduino")
    if not job.program.learning:
        del sources["hebbit_eeprom.h"]
    for file_name in sources:
        if file_name.endswith(".S"):
            sources[file_name] = f'#include "hebbit_processor.inc"\n{sources[file_name]}'
    sources[f"{name}.c"] += '\n#include "hebbit_near_flash.inc"\n'
    sources[f"{name}.h"] += render_template("arduino/avr_limits.h", job, usage=usage, limits=_AVR_LIMITS)
    sources[f"{name}_server.h"] = render_template("arduino/server.h", job)
    sources[f"{name}_server.c"] = f"#define hebbit_served {name}_served\n{emit_binding(name)}"
    return sources


def _measure_avr_usage(job: ExportJob) -> _AvrUsage:
    layout, labels = plan_memory(job.program), job.program.signature.labels
    text_labels = [len(label.encode()) + 1 for label in labels if isinstance(label, str)]  # these stay in RAM
    label_bytes = len(text_labels) * max(text_labels, default=0)
    other_bytes = _AVR_OTHER_RAM_BYTES + (_AVR_EEPROM_DRIVER_RAM_BYTES if job.program.learning else 0)
    return _AvrUsage(
        max_table_bytes=max((table.values.nbytes for table in layout.tables), default=0),
        table_bytes=layout.table_bytes + (0 if text_labels else 4 * len(labels)),
        ram_bytes=count_buffer_bytes(job.program) + layout.portable_scratch_bytes + label_bytes + other_bytes,
    )


def _find_avr_error(job: ExportJob, usage: _AvrUsage) -> str | None:
    """Return why the library compiles for no AVR board, or None if it compiles for at least one."""
    if any(isinstance(op, StoreOp) for op in job.program.learning):
        return "AVR recall reads the stored patterns from flash, so a memory cannot be updated on the device"
    flash_bytes = max(usage.table_bytes, plan_memory(job.program).table_bytes + job.program.state_dtype.itemsize)
    for resource, required_bytes, max_bytes in (
        ("one table", usage.max_table_bytes, _AVR_LIMITS.max_table_bytes),
        ("flash", flash_bytes, _AVR_LIMITS.table_bytes),
        ("RAM", usage.ram_bytes, _AVR_LIMITS.ram_bytes),
    ):
        if required_bytes > max_bytes:
            return f"it needs {required_bytes:,} bytes in {resource}, and the limit is {max_bytes:,}"
    return None


def _warn_if_state_exceeds_eeprom(job: ExportJob) -> None:
    required_bytes = 2 * (job.program.state_dtype.itemsize + _SLOT_OVERHEAD_BYTES)
    if required_bytes > _UNO_EEPROM_BYTES:
        logger.warning(
            f"learned state needs {required_bytes:,} bytes of EEPROM; an Uno has {_UNO_EEPROM_BYTES:,}, and a Mega, "
            f"ESP or RP2040 {_MAX_EEPROM_BYTES:,}. A board with less loses it on reset: use `hebbit learn --save`"
        )
