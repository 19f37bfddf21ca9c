"""The interface of a byte stream to a board, and its implementation for serial ports."""

import errno
from contextlib import suppress
from typing import Protocol

import serial

from hebbit.host.errors import BoardError
from hebbit.trainer.core.errors import InputError

BAUD = 115_200
POLL_SECONDS = 0.05
_WRITE_TIMEOUT_SECONDS = 60  # a board reads no input during inference, which may last 30 s

_OPEN_ERROR_MESSAGES = {
    errno.ENOENT: "there is no such port. Check the cable and `hebbit boards`, or use the port 'virtual'",
    errno.ENOTTY: "it is not a serial port. `hebbit boards` lists those",
    errno.EACCES: "permission is denied. On Linux, join the group that owns it (dialout or uucp) and log in again",
    errno.EBUSY: "it is busy. Close the program that has it open",
    errno.EAGAIN: "it is busy. Close the program that has it open",
}

# pyserial gives some causes only in its text. On Windows, "access is denied" means that the port is in use.
_ERRNO_BY_TEXT = {"FileNotFoundError(": errno.ENOENT, "PermissionError(": errno.EBUSY, "port: (25,": errno.ENOTTY}


class Transport(Protocol):
    """A byte stream. A disconnected board raises BoardError, from `read` at the latest."""

    name: str

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """Return the bytes received so far, after waiting at most POLL_SECONDS for the first byte."""


class SerialTransport:
    """A serial device or any pyserial URL. Raises BoardError if it cannot be opened, or InputError if malformed."""

    def __init__(self, port: str) -> None:
        self.name = port
        try:
            self._port = serial.serial_for_url(port, BAUD, timeout=POLL_SECONDS, exclusive=True, do_not_open=True)
            if not port.startswith("rfc2217:"):  # which rejects a write timeout
                self._port.write_timeout = _WRITE_TIMEOUT_SECONDS
            self._port.open()
        except ValueError as error:
            raise InputError(f"{port!r} is not a port ({error}): give a device, URL, virtual or native") from None
        except OSError as error:
            cause = next((code for text, code in _ERRNO_BY_TEXT.items() if text in str(error)), error.errno or 0)
            raise BoardError(f"cannot open {port}: {_OPEN_ERROR_MESSAGES.get(cause, error)}") from None

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except serial.SerialTimeoutException:
            raise BoardError(f"{self.name} has stopped accepting data. Reset the board") from None
        except OSError as error:
            raise self._make_disconnect_error(error) from None

    def read(self) -> bytes:
        try:
            return self._port.read(self._port.in_waiting or 1)
        except OSError as error:
            raise self._make_disconnect_error(error) from None

    def close(self) -> None:
        with suppress(OSError):  # the port may be disconnected, or have no modem lines
            self._port.rts = False  # an ESP board resets if DTR drops first, as it does when Windows closes a port
        self._port.close()

    def _make_disconnect_error(self, error: OSError) -> BoardError:
        return BoardError(f"{self.name} has disconnected ({error}). Was the board unplugged or reset?")
