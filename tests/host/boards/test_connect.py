import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from hebbit.host.boards.connect import connect
from hebbit.host.boards.discovery import find_board_port
from hebbit.host.errors import BoardError
from hebbit.trainer.core.errors import InputError
from support.programs import make_random_classifier

PICO, DEBUG_PROBE, ADAPTER, BUILT_IN = (0x2E8A, 0x000A), (0x2E8A, 0x000C), (0x0403, 0x6001), (None, None)


def attach_ports(monkeypatch, *ids):
    ports = [ListPortInfo(f"COM{index}", skip_link_detection=True) for index in range(len(ids))]
    for port, (vendor, product) in zip(ports, ids, strict=True):
        port.vid, port.pid = vendor, product
    monkeypatch.setattr(list_ports, "comports", lambda: ports)


def test_find_board_port_among_other_ports_returns_pico(monkeypatch):
    attach_ports(monkeypatch, BUILT_IN, DEBUG_PROBE, PICO, ADAPTER)
    assert find_board_port() == "COM2"


@pytest.mark.parametrize(
    ("ids", "message"),
    [((), "no board"), ((ADAPTER,), "no board.*COM0"), ((PICO, PICO), "2 boards.*COM0.*COM1")],
)
def test_connect_without_single_board_lists_choices(monkeypatch, ids, message):
    attach_ports(monkeypatch, *ids)
    with pytest.raises(BoardError, match=f"(?s){message}.*virtual.*native"), connect(make_random_classifier(0), None):
        pass


def test_connect_to_missing_device_raises_board_error(tmp_path):
    with pytest.raises(BoardError, match="cannot open"), connect(make_random_classifier(0), str(tmp_path / "ttyACM0")):
        pass


@pytest.mark.parametrize(
    ("port", "firmware", "message"),
    [("nonsense://", None, "not a port"), ("native", "a.uf2", "port='virtual'"), ("virtual", "a.uf2", "cannot read")],
)
def test_connect_with_invalid_options_raises_input_error(tmp_path, port, firmware, message):
    with (
        pytest.raises(InputError, match=message),
        connect(make_random_classifier(0), port, firmware=firmware and tmp_path / firmware),
    ):
        pass


def test_connect_to_regular_file_fails_without_writing(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BoardError, match="not a serial port"), connect(make_random_classifier(0), str(notes)):
        pass
    assert notes.read_text() == "mine"
