"""The pytest plugin for hardware-in-the-loop tests. pytest loads it in every run, so heavy imports are deferred."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hebbit.host.pytest_plugin.fixture import BoardFixture

_SIMULATED_PORTS = ("virtual", "native", "micropython")  # each connection starts a board of its own
_FREE_PORTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hebbit")
    group.addoption(
        "--hebbit-port",
        action="append",
        default=[],
        metavar="PORT",
        help="The board for the hebbit_board fixture: a device, a pyserial URL, virtual, native or micropython. "
        "Repeat it to give each pytest-xdist worker its own.",
    )
    group.addoption("--hebbit-form", metavar="FORM", help="For a MicroPython port: fast, portable or bytecode.")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if not config.pluginmanager.has_plugin("dsession") and not hasattr(config, "workerinput"):
        _allocate_ports(config, 1)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    ports = config.getoption("hebbit_port")
    return None if _supports_any_worker_count(ports) else len(ports)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: list[object]) -> None:
    _allocate_ports(config, len(specs))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if free_ports := node.config.stash[_FREE_PORTS]:
        node.workerinput["hebbit_port"] = free_ports.pop(0)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Release the worker's port, so that a replacement for a crashed worker can use it."""
    if port := node.workerinput.pop("hebbit_port", None):
        node.config.stash[_FREE_PORTS].append(port)


def _supports_any_worker_count(ports: list[str]) -> bool:
    return not ports or (len(ports) == 1 and ports[0] in _SIMULATED_PORTS)


def _allocate_ports(config: pytest.Config, worker_count: int) -> None:
    ports: list[str] = config.getoption("hebbit_port")
    if duplicates := [port for port in ports if port not in _SIMULATED_PORTS and ports.count(port) > 1]:
        raise pytest.UsageError(f"--hebbit-port {duplicates[0]} is given twice, but each worker needs its own")
    if not _supports_any_worker_count(ports) and len(ports) != worker_count:
        raise pytest.UsageError(
            f"--hebbit-port names {len(ports)} board(s) for {worker_count} worker(s), but each needs one: "
            f"run with pytest-xdist's -n {len(ports)}, or change the ports"
        )
    config.stash[_FREE_PORTS] = ports * worker_count if _supports_any_worker_count(ports) else list(ports)


@pytest.fixture(scope="session")
def hebbit_board(pytestconfig: pytest.Config) -> Iterator["BoardFixture"]:  # noqa: UP037  # pytest 8.3 evaluates it
    """Provide the board that --hebbit-port names. Without that option, tests that use this fixture are skipped."""
    if not (ports := pytestconfig.getoption("hebbit_port")):
        pytest.skip("needs a board: give --hebbit-port")
    from hebbit.host.pytest_plugin.fixture import BoardFixture

    port = pytestconfig.workerinput["hebbit_port"] if hasattr(pytestconfig, "workerinput") else ports[0]
    with closing(BoardFixture(port, form=pytestconfig.getoption("hebbit_form"))) as fixture:
        yield fixture
