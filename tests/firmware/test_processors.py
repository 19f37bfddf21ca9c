"""The C export as other compilers build it for other processors. Every family of model shares one program."""

import io
import subprocess

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.memory_plan import plan_memory
from support.emulators.cpu import RV32, StrictArm, StrictRiscV, read_segments
from support.examples import FAMILIES, get_example
from support.targets import STRICT_WARNINGS, run_zig, write_sources
from support.tools import require_executable

CORES = {
    "m0plus": (["-mcpu=cortex-m0plus"], arm_const.UC_CPU_ARM_CORTEX_M0),
    "m4f": (["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"], arm_const.UC_CPU_ARM_CORTEX_M4),
    "m33": (["-mcpu=cortex-m33"], arm_const.UC_CPU_ARM_CORTEX_M33),
}
LANGUAGES = {"c99": ["-std=c99"], "c++11": ["-std=c++11", "-fno-exceptions", "-x", "c++"]}
ENTRIES = ["-Wl,-e,mlp_run", *(f"-Wl,-u,{family}_run" for family in FAMILIES)]


def write_models(directory):
    files = {}
    for family in FAMILIES:
        files |= emit_c(get_example(family)[0], family)
    return write_sources(files, directory)


def assert_exact(path, processor):
    elf = ELFFile(io.BytesIO(path.read_bytes()))
    processor.load(read_segments(elf))
    for family in FAMILIES:
        program, patterns = get_example(family)
        raw, size = program.signature.raw(patterns), program.output_dtype.itemsize
        (run,) = elf.get_section_by_name(".symtab").get_symbol_by_name(f"{family}_run")
        buffers = [processor.allocate(count) for count in (raw[0].nbytes, size, 4, plan_memory(program).scratch_bytes)]
        for pattern, expected in zip(raw, program.run(raw), strict=True):
            processor.cpu.mem_write(buffers[0], pattern.tobytes())
            assert processor.call(run["st_value"], *buffers) == 0
            (found,) = np.frombuffer(processor.cpu.mem_read(buffers[1], size), program.output_dtype)
            assert found == expected, family


def assert_exact_with_gcc(directory, core, language, *options):
    sources, (flags, model) = write_models(directory), CORES[core]
    assembly, c = ([name for name in sources if name.endswith(suffix)] for suffix in (".S", ".c"))
    command = [
        require_executable("arm-none-eabi-gcc"),
        "-mthumb",
        *flags,
        *options,
        *STRICT_WARNINGS,
        "-nostartfiles",
        *ENTRIES,
    ]
    command += ["-Wl,-Ttext=0x10000000", *assembly, *LANGUAGES[language], *c, "-o", "models.elf"]
    subprocess.run(command, cwd=directory, check=True)
    assert_exact(directory / "models.elf", StrictArm(model))


@pytest.mark.parametrize("optimise", ["-Os", "-O2"])
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("core", CORES)
def test_gcc_cortex_m_build_is_exact(tmp_path, core, language, optimise):
    assert_exact_with_gcc(tmp_path, core, language, optimise)


@pytest.mark.parametrize(("core", "language"), [("m0plus", "c++11"), ("m33", "c99")])
def test_gcc_portable_build_is_exact(tmp_path, core, language):
    assert_exact_with_gcc(tmp_path, core, language, "-O2", "-DHEBBIT_PORTABLE")


def test_rv32_build_is_exact(tmp_path):
    flags = [*RV32, "-std=c99", "-O2", "-g", *STRICT_WARNINGS, "-Wl,-e,mlp_run", "-Wl,--no-gc-sections"]
    run_zig(
        "cc", *flags, "-Wl,--image-base=0x10000000", *write_models(tmp_path), "-o", "models.elf", directory=tmp_path
    )
    assert_exact(tmp_path / "models.elf", StrictRiscV())
