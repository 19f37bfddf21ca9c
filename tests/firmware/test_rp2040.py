"""The bare-metal port, booted from ROM on the emulator."""

import struct

import pytest

from hebbit.host.boards.board import Board
from hebbit.host.boards.emulator import Pico
from hebbit.host.boards.emulator.transport import start_virtual_pico
from hebbit.host.build.image import link_image
from hebbit.host.build.uf2 import from_uf2
from hebbit.host.errors import BoardError
from hebbit.host.protocol.client import ProtocolClient
from hebbit.host.protocol.frames import Command, Request, Status, parse_reply
from support.emulators.usb_host import STALL, Stall, UsbHost
from support.fakes.transports import (
    ADD,
    CYCLES_PER_SPIN,
    PROBE,
    PROBE_HASH,
    READ,
    SPIN,
    PicoTransport,
    make_probe_request,
    read_cycles_and_total,
)

DEVICE, CONFIGURATION, STRING, QUALIFIER, BOS = 1, 2, 3, 6, 15
DATA = 2  # the bulk endpoints


@pytest.fixture(scope="module")
def uf2():
    return link_image(PROBE).uf2


@pytest.fixture
def host(uf2):
    return UsbHost(from_uf2(uf2))


def pack_line_coding(baud):
    return struct.pack("<IBBB", baud, 0, 0, 8)


def test_cycles_are_exact_even_past_24_bits(uf2):
    with start_virtual_pico(uf2) as transport:
        board = Board(ProtocolClient(transport, timeout=60))
        assert (board.name, board.hash, board.clock_hz) == ("rp2040", PROBE_HASH, 125_000_000)
        spins = [1, 2, 1000, 2**24 // CYCLES_PER_SPIN + 50, 1]
        cycles = [
            read_cycles_and_total(board.client.send_request(make_probe_request(SPIN, count)))[0] for count in spins
        ]
    assert cycles[3] > 2**24
    (overhead,) = {measured - CYCLES_PER_SPIN * count for measured, count in zip(cycles, spins, strict=True)}
    assert 18 < overhead < 70  # the probe's own PUSH and POP, its tests and its call


@pytest.mark.parametrize(("address", "message"), [(0x2000_0001, "aligned"), (0x3000_0000, "invalid memory")])
def test_invalid_memory_access_raises_board_error(uf2, address, message):
    with start_virtual_pico(uf2) as transport, pytest.raises(BoardError, match=f"faulted.*{message}"):
        Board(ProtocolClient(transport, timeout=60)).client.send_request(make_probe_request(READ, address))


def test_wrong_boot2_crc_does_not_boot(uf2):
    flash = bytearray(from_uf2(uf2))
    flash[252] ^= 1
    with pytest.raises(BoardError, match="does not boot"):
        UsbHost(bytes(flash))


def test_idle_board_sleeps_until_input(uf2):
    pico = Pico(from_uf2(uf2))
    assert any(pico.run() or pico.sleep() is None for _ in range(1000))
    assert not pico.outgoing


def test_bootloader_command_replies_then_reboots(uf2):
    with start_virtual_pico(uf2) as transport:
        board = Board(ProtocolClient(transport, timeout=60))
        board.enter_bootloader()
        with pytest.raises(BoardError, match="BOOTSEL"):
            board.reset()


def test_1200_baud_reboots(host):
    host.configure()
    with pytest.raises(BoardError, match="BOOTSEL"):
        host.run_control_transfer(0x21, 0x20, data=pack_line_coding(1200))


def test_enumeration_handles_short_repeated_and_unsupported_reads(host):
    host.reset()
    device = host.get_descriptor(DEVICE, length=64)
    assert struct.unpack_from("<BBxxxxxBHH", device) == (18, DEVICE, 64, 0x2E8A, 0x000A)
    host.reset()
    host.run_control_transfer(0x00, 5, 42)
    assert host.address == 42
    assert [host.get_descriptor(DEVICE, length=length) for length in (8, 18)] == [device[:8], device]
    for unsupported in [(QUALIFIER, 0), (BOS, 0), (STRING, 0xEE), (CONFIGURATION, 1)]:
        with pytest.raises(Stall):
            host.get_descriptor(*unsupported)
    complete = host.get_descriptor(CONFIGURATION)
    assert len(complete) == int.from_bytes(complete[2:4], "little")
    for length in (0, 9, 64, len(complete), 0xFFFF):
        assert host.get_descriptor(CONFIGURATION, length=length) == complete[:length]
    assert host.get_descriptor(STRING, 0) == b"\x04\x03\x09\x04"
    assert host.get_descriptor(STRING, device[15], length=2) == b"\x0e\x03"
    assert host.get_descriptor(STRING, device[15])[2:].decode("utf-16-le") == "Hebbit"
    assert host.run_control_transfer(0x80, 8, length=1) == b"\0"
    host.run_control_transfer(0x00, 9, 1)
    assert host.run_control_transfer(0x80, 8, length=1) == b"\1"
    assert host.run_control_transfer(0x80, 0, length=2) == b"\0\0"
    assert host.run_control_transfer(0xA1, 0x21, length=7) == pack_line_coding(115_200)
    host.run_control_transfer(0x21, 0x20, data=pack_line_coding(9600))
    host.run_control_transfer(0x21, 0x22, 3)
    assert host.run_control_transfer(0xA1, 0x21, length=7) == pack_line_coding(9600)
    host.reset()
    assert (host.address, host.run_control_transfer(0x80, 8, length=1)) == (0, b"\0")


def test_usb_serial_number_is_flash_id(uf2, monkeypatch):
    from rp2040py.peripherals.ssi import RPSSI

    shift = RPSSI._shift_byte

    def shift_with_id(ssi, byte):
        response, command = shift(ssi, byte), ssi._tx_buffer
        return bytes.fromhex("E6605838830F2A19")[len(command) - 6] if command[0] == 0x4B else response

    monkeypatch.setattr(RPSSI, "_shift_byte", shift_with_id)
    host = UsbHost(from_uf2(uf2))
    host.reset()
    assert host.get_descriptor(STRING, host.get_descriptor(DEVICE)[16])[2:].decode("utf-16-le") == "E6605838830F2A19"


def test_bulk_packets_toggle_and_each_reply_ends_with_a_short_one(host):
    host.configure()
    requests = [Request(Command.HELLO), make_probe_request(ADD, 5), make_probe_request(ADD, 1, Command.TRACE)]
    sent = [
        host.send(DATA, part) for index, request in enumerate(requests) for part in (request.encode_line(index), b"")
    ]
    packets, toggles, _ = zip(*host.packets[DATA], strict=True)
    assert sent == [False, True] * 3
    assert list(toggles) == [index % 2 == 1 for index in range(len(packets))]
    assert [parse_reply(line)[:2] for line in b"".join(packets).splitlines()] == [(n, Status.OK) for n in range(3)]
    assert all((len(packet) < 32) == packet.endswith(b"\n") for packet in packets)


def test_clearing_halt_resets_toggle_to_data0(host):
    host.configure()
    assert not host.send(DATA, b"noise")
    host.run_control_transfer(0x02, 3, index=DATA)
    assert host.has_flag(DATA, 1, STALL)
    assert host.run_control_transfer(0x82, 0, index=DATA, length=2) == b"\1\0"
    host.run_control_transfer(0x02, 1, index=DATA)
    assert host.run_control_transfer(0x82, 0, index=DATA, length=2) == b"\0\0"
    assert not host.send(DATA, Request(Command.HELLO).encode_line(1))
    assert host.packets[DATA]
    with pytest.raises(Stall):
        host.run_control_transfer(0x82, 0, index=0x85, length=2)


def test_uart_buffers_full_queue_without_changing_cycle_count(uf2):
    board = Board(ProtocolClient(PicoTransport(uf2, "uart"), timeout=60))
    long_run = make_probe_request(SPIN, 800_000)  # 192 ms, in which 2,200 bytes could arrive
    spin_cycles = read_cycles_and_total(board.client.send_request(make_probe_request(SPIN, 1)))[0] + CYCLES_PER_SPIN * (
        800_000 - 1
    )
    responses = board.client.send_requests([long_run, *[make_probe_request(ADD, 1)] * 150], 8, board.queue_bytes)
    cycles, totals = zip(*map(read_cycles_and_total, responses), strict=True)
    assert (board.queue_bytes, board.client.retry_count, totals) == (2047, 0, tuple(range(151)))
    assert cycles[0] == spin_cycles and len(set(cycles[1:])) == 1


def make_descriptor_request(kind, index=0, *, length):
    return 0x80, 6, kind << 8 | index, 0x0409 if kind == STRING and index else 0, length


def make_line_coding_request(baud):
    return 0x21, 0x20, 0, 0, 0, pack_line_coding(baud)


RESET, ADDRESS, CONFIGURE, GET_CODING = None, (0x00, 5, 9), (0x00, 9, 1), (0xA1, 0x21, 0, 0, 7)
LINES_OFF, LINES_ON, BREAK_OFF = (0x21, 0x22, 0), (0x21, 0x22, 3), (0x21, 0x23, 0)
STALLED = [
    make_descriptor_request(QUALIFIER, length=10),
    make_descriptor_request(STRING, 0xEE, length=18),
    make_descriptor_request(BOS, length=5),
]

# Plugging in, then opening the port, in the manner of each system.
SEQUENCES = {
    "linux": [
        *[
            RESET,
            make_descriptor_request(DEVICE, length=64),
            RESET,
            ADDRESS,
            make_descriptor_request(DEVICE, length=18),
            *[STALLED[0]] * 3,
        ],
        *[make_descriptor_request(CONFIGURATION, length=9), make_descriptor_request(CONFIGURATION, length=75)],
        *[make_descriptor_request(STRING, index, length=255) for index in (0, 2, 1, 3)],
        *[CONFIGURE, make_line_coding_request(9600), LINES_ON, make_line_coding_request(115_200)],
    ],
    "macos": [
        *[RESET, ADDRESS, make_descriptor_request(DEVICE, length=8), make_descriptor_request(DEVICE, length=18)],
        *[
            make_descriptor_request(STRING, index, length=n)
            for index, size in ((2, 14), (1, 26), (3, 34))
            for n in (2, size)
        ],
        *[
            make_descriptor_request(CONFIGURATION, length=9),
            make_descriptor_request(CONFIGURATION, length=75),
            (0x80, 0, 0, 0, 2),
            CONFIGURE,
        ],
        *[
            (0x01, 11, 0, 1),
            make_line_coding_request(9600),
            LINES_OFF,
            LINES_ON,
            BREAK_OFF,
            make_line_coding_request(115_200),
        ],
    ],
    "windows": [
        *[
            RESET,
            make_descriptor_request(DEVICE, length=64),
            RESET,
            ADDRESS,
            make_descriptor_request(DEVICE, length=18),
            make_descriptor_request(CONFIGURATION, length=255),
        ],
        *[
            STALLED[1],
            *[make_descriptor_request(STRING, index, length=255) for index in (3, 0, 2)],
            STALLED[0],
            STALLED[2],
        ],
        *[
            make_descriptor_request(DEVICE, length=18),
            make_descriptor_request(CONFIGURATION, length=9),
            make_descriptor_request(CONFIGURATION, length=265),
            CONFIGURE,
        ],
        *[
            GET_CODING,
            LINES_OFF,
            make_line_coding_request(115_200),
            GET_CODING,
            (0x02, 1, 0, 0x82),
            (0x02, 1, 0, 0x02),
            LINES_ON,
        ],
    ],
}


@pytest.mark.parametrize("system", SEQUENCES)
def test_enumeration_by_each_os_yields_working_port(host, system):
    host.reset()
    expected = [(DEVICE, 0), (CONFIGURATION, 0), *[(STRING, index) for index in range(4)]]
    complete = {kind << 8 | index: host.get_descriptor(kind, index) for kind, index in expected}
    for index in (1, 2):  # again, as after the computer has slept or restarted
        for step in SEQUENCES[system]:
            if step is RESET:
                host.reset()
            elif step in STALLED:
                with pytest.raises(Stall):
                    host.run_control_transfer(*step)
            elif step[1] == 6:
                assert host.run_control_transfer(*step) == complete[step[2]][: step[4]]
            else:
                host.run_control_transfer(*step)
        assert (host.address, host.run_control_transfer(*GET_CODING)) == (9, pack_line_coding(115_200))
        assert not host.send(DATA, Request(Command.HELLO).encode_line(index))
        packets, toggles, _ = zip(*host.packets.pop(DATA), strict=True)
        assert not toggles[0] and parse_reply(b"".join(packets))[:2] == (index, Status.OK)


def test_abandoned_control_read_does_not_block_next(host):
    host.reset()
    host.usb.send_setup_packet(struct.pack("<BBHHH", *make_descriptor_request(CONFIGURATION, length=255)))
    host.run_until_idle()
    host.packets.clear()
    assert host.get_descriptor(DEVICE, length=8)[:2] == bytes([18, DEVICE])


def test_full_last_packet_is_followed_by_zero_length_packet():
    """No reply is such a line, as all have 4n + 2 characters. So here the model itself writes one."""
    print_line = "(void)scratch; void usb_put(char); for (int i = 1; i <= 64; i++) usb_put(i < 64 ? 'x' : '\\n');"
    host = UsbHost(
        from_uf2(link_image(PROBE | {"probe.c": PROBE["probe.c"].replace("(void)scratch;", print_line)}).uf2)
    )
    host.configure()
    host.send(DATA, Request(Command.HELLO).encode_line(1) + make_probe_request(ADD, 5).encode_line(2))
    packets, toggles, _ = zip(*host.packets[DATA], strict=True)
    assert [len(packet) for packet in packets[-4:]] == [32, 32, 0, 26]
    assert list(toggles) == [index % 2 == 1 for index in range(len(packets))]
    assert parse_reply(packets[-1])[:2] == (2, Status.OK)


def test_no_bulk_packet_is_offered_late_in_a_frame(host):
    """Erratum E15."""
    host.configure()
    clock, read = host.pico.clock, host.usb.read_uint32
    host.usb.read_uint32 = lambda offset: int(clock.nanos // 1e6) % 2048 if offset == 0x48 else read(offset)
    host.packet_times_us.clear()
    for index, pause in enumerate(range(100, 1000, 50)):
        clock.tick((pause - clock.nanos / 1000) % 1000 * 1000)
        host.send(DATA, Request(Command.HELLO).encode_line(index))
    assert len(host.packet_times_us) == 36 and max(time % 1000 for time in host.packet_times_us) < 800


@pytest.mark.parametrize("revision", [1, 2])
def test_bus_reset_workaround_applies_only_to_early_revisions(host, monkeypatch, revision):
    """Erratum E5."""
    from rp2040py.peripherals.sysinfo import RP2040SysInfo

    monkeypatch.setattr(RP2040SysInfo, "read_uint32", lambda self, offset: revision << 28 | 0x2927)
    pin, write, switches = host.pico.rp2040.gpio[15], host.usb.write_uint32, []
    before = pin.ctrl, pin.pad_value

    def record_write(offset, value):
        if offset == 0x74:  # USB_MUXING
            switches.append((value, pin.ctrl, host.pico.clock.nanos))
        write(offset, value)

    host.usb.write_uint32 = record_write
    host.reset()
    assert (pin.ctrl, pin.pad_value) == before
    assert [switch[:2] for switch in switches] == ([(0b1100, 0x32008), (0b1001, 0x32008)] if revision == 1 else [])
    assert revision == 2 or 1e6 <= switches[1][2] - switches[0][2] < 1.1e6


@pytest.mark.parametrize("line", ["usb", "uart"])
def test_new_connection_recovers_from_noise_and_partial_frame(uf2, line):
    transport = PicoTransport(uf2, line)
    transport.write(bytes(range(256)) + make_probe_request(ADD, 100).encode_line(3)[:-9])
    client = Board(ProtocolClient(transport, timeout=60)).client
    assert read_cycles_and_total(client.send_request(make_probe_request(ADD, 0x0403_0A0D)))[1] == 0x0403_0A0D
