"""A fake USB bus: ports and drives that appear and disappear, with virtual Picos behind them."""

import shutil
import struct
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import psutil
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from hebbit.host.boards import discovery
from hebbit.host.boards.emulator.transport import start_virtual_pico
from hebbit.host.build.uf2 import to_uf2
from hebbit.host.errors import BoardError

HEBBIT = {"vid": 0x2E8A, "pid": 0x000A, "product": "Hebbit"}
SDK_PROGRAM = {"vid": 0x2E8A, "pid": 0x000A, "product": "Pico"}
MICROPYTHON = {"vid": 0x2E8A, "pid": 0x0005, "manufacturer": "MicroPython"}
ADAPTER = {"vid": 0x0403, "pid": 0x6001, "description": "FT232R"}


def apply_uf2(flash, uf2):
    """Write `uf2` to `flash` as the RP2040's boot ROM does, and return whether it then reboots.

    It erases a block's sector unless it has erased for that block's group of 16, by index and not by address.
    """
    written, erased, block_count = set(), set(), None
    for start in range(0, len(uf2) - 511, 512):
        *magic, flags, address, size, index, count, family = struct.unpack_from("<8I", uf2, start)
        magic += struct.unpack_from("<I", uf2, start + 508)
        is_valid = magic == [0x0A324655, 0x9E5D5157, 0x0AB16F30] and flags & 0x2001 == 0x2000 and size == 256
        if not is_valid or family != 0xE48BFF56 or address % 256 or index >= count or index in written:
            continue
        offset, block_count = address - 0x1000_0000, count
        if index // 16 not in erased:
            erased.add(index // 16)
            flash[offset & ~4095 : (offset & ~4095) + 4096] = 0xFF
        flash[offset : offset + 256] &= np.frombuffer(uf2, np.uint8, 256, start + 32)  # programming only clears bits
        written.add(index)
    return len(written) == block_count


def make_random_flash(size=64 << 10):
    return np.random.default_rng(0).integers(0, 256, size, np.uint8)


class FakeUsbPico:
    """Advances one step per poll of the bus. After a copy, its port reappears in `delay` polls, under a new name."""

    def __init__(self, usb_bus, index, *, board_id="RPI-RP2", delay=3, mounts=True):
        self.usb_bus, self.board_id, self.delay, self.mounts = usb_bus, board_id, delay, mounts
        self.directory, self.disk = usb_bus.root / f"RPI-RP2-{index}", f"sd{'abcd'[index]}"
        self.identity = {"serial_number": f"E66{index}ABC", "location": f"1-{index + 1}:1.0"}
        self.flash, self.state, self.port, self.transport, self.copy_count = make_random_flash(), "off", None, None, 0

    def boot(self, uf2, usb=HEBBIT):
        self.transport = self.usb_bus.stack.enter_context(start_virtual_pico(uf2))
        self.transport.close()
        return self.attach_port(self.transport.url, usb)

    def attach_port(self, device, usb):
        self.state, self.port = "running", make_port_info(device, **self.identity, **usb)
        return self

    def enter_bootsel(self):
        self.state, self.port, self.transport = "bootsel", None, None
        disk = self.usb_bus.root / "block" / self.disk / "device"
        disk.mkdir(parents=True)
        (disk / "vendor").write_text("RPI     \n")
        (disk / "model").write_text({"RPI-RP2": "RP2"}.get(self.board_id, self.board_id).ljust(16) + "\n")
        self.directory.mkdir()
        (self.directory / "INFO_UF2.TXT").write_text(
            f"UF2 Bootloader v3.0\nModel: A board\nBoard-ID: {self.board_id}\n"
        )
        return self

    def tick(self):
        if self.state == "running" and self.transport:
            try:
                self.transport._emulator.read()
            except BoardError as stop:
                assert "BOOTSEL" in str(stop)
                self.enter_bootsel()
        elif self.state == "bootsel" and any(apply_uf2(self.flash, f.read_bytes()) for f in self.directory.iterdir()):
            shutil.rmtree(self.directory)
            shutil.rmtree(self.usb_bus.root / "block" / self.disk)
            self.state, self.copy_count, self.wait = "rebooting", self.copy_count + 1, self.delay
        elif self.state == "rebooting":
            self.wait -= 1
            if self.wait <= 0:
                self.boot(to_uf2(self.flash.tobytes()))


def make_port_info(device, **fields):
    info = ListPortInfo(device, skip_link_detection=True)
    vars(info).update(fields)
    return info


class FakeUsbBus:
    """Replaces the host's own ports and drives."""

    def __init__(self, root, monkeypatch):
        self.root, self.stack, self.picos, self.other_ports = root, ExitStack(), [], []
        monkeypatch.setattr(list_ports, "comports", self.list_ports)
        monkeypatch.setattr(psutil, "disk_partitions", self.list_partitions)
        monkeypatch.setattr(discovery, "LINUX_DISKS", root / "block")
        monkeypatch.setattr(serial, "Serial", self.open_device)

    def add_pico(self, **options):
        self.picos.append(FakeUsbPico(self, len(self.picos), **options))
        return self.picos[-1]

    def tick(self):
        for pico in self.picos:
            pico.tick()

    def list_ports(self):
        self.tick()
        return [pico.port for pico in self.picos if pico.port] + self.other_ports

    def list_partitions(self, all):
        self.tick()
        mounted = [pico for pico in self.picos if pico.state == "bootsel" and pico.mounts]
        return [SimpleNamespace(device=f"/dev/{p.disk}1", mountpoint=str(p.directory), fstype="vfat") for p in mounted]

    def open_device(self, device, baud, **_):
        """Boards are served offset URLs, so a device is opened only for the 1200-baud signal."""
        assert baud == 1200, f"{device} was opened"
        (pico,) = (pico for pico in self.picos if pico.port and pico.port.device == device)
        pico.enter_bootsel()
        raise serial.SerialException("the port vanished")
