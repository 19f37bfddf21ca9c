"""A USB host for the emulated Pico. It runs one transfer at a time and checks the data toggles."""

import struct
from collections import defaultdict, deque

from hebbit.host.boards.emulator import Pico

PID, STALL = 1 << 13, 1 << 11
ADDR_ENDP, EP_STALL_ARM = 0x00, 0x68


class Stall(Exception):
    pass


class UsbHost:
    def __init__(self, flash):
        self.pico = Pico(flash, "uart")
        self.packet_times_us = []  # in microseconds, for each packet from the device
        self.usb = self.pico.rp2040.usb_ctrl
        self.packets = defaultdict(deque)  # by endpoint: (data, whether DATA1, the device's address as it was sent)
        self.listening = {}  # by endpoint: whether it expects DATA1
        self.usb.on_endpoint_read = lambda endpoint, _: self.listening.update(
            {endpoint: self.has_flag(endpoint, 1, PID)}
        )
        self.usb._indicate_buffer_ready = self.wrap_buffer_ready(self.usb._indicate_buffer_ready)
        self.run_until_idle()

    def wrap_buffer_ready(self, indicate):
        def record_packet(endpoint, out):
            if not out:
                self.packet_times_us.append(self.pico.clock.nanos / 1000)
                data = bytes(self.usb.rp2040.usb_dpram[self.usb._get_endpoint_buffer_offset(endpoint, False) :])
                length = self.read_buffer_control(endpoint, 0) & 0x3FF
                self.packets[endpoint].append((data[:length], self.has_flag(endpoint, 0, PID), self.address))
            indicate(endpoint, out)

        return record_packet

    def read_buffer_control(self, endpoint, out):
        return struct.unpack_from("<I", self.pico.rp2040.usb_dpram, 0x80 + 8 * endpoint + 4 * out)[0]

    def has_flag(self, endpoint, out, bit):
        return bool(self.read_buffer_control(endpoint, out) & bit)

    @property
    def address(self):
        return self.usb.read_uint32(ADDR_ENDP)

    def run_until_idle(self):
        for _ in range(10_000):
            self.pico.run()
            if self.pico.sleep() is None:
                return
        raise AssertionError("the firmware did not sleep within 10,000 steps")

    def reset(self):
        self.listening.clear()
        self.usb.reset_device()
        self.run_until_idle()

    def send(self, endpoint, data):
        """Send an OUT packet, and return whether the device expected DATA1."""
        toggle = self.listening.pop(endpoint)
        self.usb.endpoint_read_done(endpoint, data)
        self.run_until_idle()
        return toggle

    def run_control_transfer(self, kind, request, value=0, index=0, length=0, data=b""):
        """Run all stages of a control transfer, and return the data read. Raise Stall if the device stalls."""
        address = self.address
        self.listening.pop(0, None)
        self.usb.write_uint32(EP_STALL_ARM, 0)  # as the chip does at each setup packet
        self.usb.send_setup_packet(struct.pack("<BBHHH", kind, request, value, index, length or len(data)))
        self.run_until_idle()
        if self.has_flag(0, 0, STALL):
            assert self.has_flag(0, 1, STALL) and self.usb.read_uint32(EP_STALL_ARM) == 3
            raise Stall
        if data:
            assert self.send(0, data)
        packets, toggles, addresses = zip(*self.packets.pop(0), strict=True)
        assert list(toggles) == [index % 2 == 0 for index in range(len(packets))]
        assert set(addresses) == {address}
        response = b"".join(packets)
        assert all(len(packet) == 64 for packet in packets[:-1]) and len(response) <= length
        assert len(packets[-1]) < 64 or len(response) == length
        if length:
            assert packets[-1] or len(response) < length
            assert self.send(0, b"")
        return response

    def get_descriptor(self, kind, index=0, length=255):
        return self.run_control_transfer(0x80, 6, kind << 8 | index, length=length)

    def configure(self):
        self.reset()
        self.run_control_transfer(0x00, 5, 7)
        self.run_control_transfer(0x00, 9, 1)
