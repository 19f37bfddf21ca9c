"""Each page's shell and Python blocks run in order. CONTRIBUTING.md describes the `test:` directives."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import pytest
import typer

from hebbit import host
from hebbit.host.cli import create_app
from support.cli import run_cli_ok
from support.fakes.micropython_board import MicroPythonBoard, serve_on_loopback
from support.fakes.usb_bus import MICROPYTHON, SDK_PROGRAM, FakeUsbBus
from support.tools import require_executable

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^(?:<!-- test: (\w+) ?(\S*) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LISTING_LANGUAGES = {"c", "cmake", "cpp", "csv", "text"}
EXAMPLE_DEVICE = "/dev/ttyACM0"
TIMEOUT_SECONDS = 300


class CodeBlock(NamedTuple):
    directive: str
    argument: str
    language: str
    source: str


def read_blocks(page):
    """Return the blocks to run or save, which excludes listings without a directive."""
    blocks = map(CodeBlock._make, FENCE.findall(page.read_text("utf-8")))
    return [block for block in blocks if block.directive or block.language not in LISTING_LANGUAGES]


def split_commands(source):
    """Return the arguments of each shell command."""
    lines = re.split(r"\n|&&", source.replace("\\\n", ""))
    return [arguments for line in lines if (arguments := shlex.split(line, comments=True))]


def parse_command(program, *arguments):
    """Raise a usage error if a `hebbit` command does not match the CLI."""
    if program == "hebbit":
        name, *parameters = arguments
        typer.main.get_command(create_app()).commands[name].make_context(name, parameters)


def run_process(*command):
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, process.stdout + process.stderr


def run_command(program, *arguments):
    match program, *arguments:
        case "hebbit", *parameters, ">", file_name:
            Path(file_name).write_text(run_cli_ok(*parameters), "utf-8")
        case "hebbit", *parameters:
            run_cli_ok(*parameters)
        case "python", *parameters:
            run_process(sys.executable, *parameters)
        case "pytest", *parameters:
            run_process(sys.executable, "-m", "pytest", *parameters)
        case "pip", "install", *_:
            pass  # the test environment is already installed
        case _:
            pytest.fail(f"cannot run {program!r}: precede its block with the `parse` directive")


def run_micropython(source):
    """Run `source` on desktop MicroPython, with each model that it imports exported as a portable module."""
    Path("modules").mkdir(exist_ok=True)
    for name in re.findall(r"^import (\w+)", source, re.MULTILINE):
        host.export_model(host.load(f"{name}.hebbit"), f"modules/{name}.py", target="micropython")
    Path("modules/main.py").write_text(source, "utf-8")
    run_process(require_executable("micropython"), "modules/main.py")


@contextmanager
def serve_sensor():
    """Yield the URL of a fake board that prints three-axis samples to each client in turn."""
    lines = b"".join(b"%d,%d,%d\n" % (index % 7, index % 11, index % 13) for index in range(100))
    stopped = Event()

    def serve_clients():
        while not stopped.is_set():
            with suppress(TimeoutError, ConnectionError), listener.accept()[0] as client:
                while not stopped.wait(0.01):
                    client.sendall(lines)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.05)
        thread = Thread(target=serve_clients)
        thread.start()
        try:
            yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            stopped.set()
            thread.join()


@contextmanager
def serve_repl():
    """Yield the URL of a fake MicroPython board with an ADC."""
    library_directory = Path("filesystem/lib")
    library_directory.mkdir(parents=True)
    (library_directory / "machine.py").write_text(
        "class ADC:\n    def __init__(self, pin): pass\n    def read_u16(self): return 32768\n"
    )
    with MicroPythonBoard(library_directory.parent) as board, serve_on_loopback(board) as url:
        yield url


class PageRunner:
    """Runs one page's blocks in the current directory, with one Python namespace and at most one fake board."""

    def __init__(self, usb_bus):
        self.pico, self.namespace = usb_bus.add_pico(), {}

    def run_block(self, block):
        match block.directive:
            case "parse":
                for command in split_commands(block.source):
                    parse_command(*command)
            case "file":
                Path(block.argument).write_text(block.source, "utf-8")
            case "micropython":
                run_micropython(block.source)
            case "board":
                if self.pico.port is None:
                    host.export_model(host.load(block.argument), "attached.uf2", target="uf2")
                    self.pico.boot(Path("attached.uf2").read_bytes())
                self.run_on_host(block)
            case "sensor" | "repl":
                serve, usb_ids = (serve_repl, MICROPYTHON) if block.directive == "repl" else (serve_sensor, SDK_PROGRAM)
                with serve() as url:
                    self.pico.attach_port(url, usb_ids)
                    self.run_on_host(block)
            case _:
                assert not block.directive, f"unknown directive {block.directive!r}"
                assert EXAMPLE_DEVICE not in block.source, "a block that opens a device needs a fake board"
                self.run_on_host(block)

    def run_on_host(self, block):
        if block.language == "python":
            exec(self.substitute_device(block.source), self.namespace)
        else:
            assert block.language == "sh", f"unknown language {block.language!r}"
            for command in split_commands(block.source):
                run_command(*map(self.substitute_device, command))  # per command, since flashing renames the port

    def substitute_device(self, text):
        return text.replace(EXAMPLE_DEVICE, self.pico.port.device) if EXAMPLE_DEVICE in text else text


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]) if read_blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_code_blocks_run_without_error(page, input_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "clone"))
    usb_bus = FakeUsbBus(tmp_path, monkeypatch)  # also hides the host's real ports and drives
    runner = PageRunner(usb_bus)
    with usb_bus.stack:
        for block in read_blocks(page):
            runner.run_block(block)


def test_parsed_command_with_unknown_option_is_rejected():
    with pytest.raises(Exception, match="--no-such-option"):
        parse_command("hebbit", "info", "digits.hebbit", "--no-such-option")
