"""A link over a serial port, or over a `socket://` URL that stands in for one."""

import contextlib
import errno
import os
import select
import socket
import time

import serial

from rig._errors import RigError
from rig._safety.faults import Fault

_CHUNK = 4096  # bytes
_WRITE_TIMEOUT = 0.05  # s


def open_link(port: str, baud: int) -> "SerialLink":
    """Open a port for this program alone."""
    try:
        if "://" in port and not port.startswith("socket://"):
            raise ValueError("only serial ports and socket:// are supported")
        opened = serial.serial_for_url(
            port, baud, timeout=0, write_timeout=_WRITE_TIMEOUT, exclusive=True
        )
    except (OSError, ValueError, OverflowError) as error:
        raise RigError(f"port {port}: {_explain(error)}") from None
    if port.startswith("socket://"):
        with socket.fromfd(opened.fileno(), socket.AF_INET, socket.SOCK_STREAM) as same:
            same.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    elif os.name == "posix":
        # On an FTDI adapter this cuts the latency timer from 16 ms to 1. Most ports refuse it.
        with contextlib.suppress(OSError, ValueError, NotImplementedError):
            opened.set_low_latency_mode(True)
        _keep_others_out(opened)
        return _PosixLink(opened)
    return SerialLink(opened)


def _keep_others_out(port: serial.Serial) -> None:
    """pyserial's lock stops only programs that ask for it, which a serial monitor may not."""
    import fcntl
    import termios

    with contextlib.suppress(OSError):
        # A pseudo-terminal has no modem lines, and fails here: it would stay shut after a crash.
        fcntl.ioctl(port.fileno(), termios.TIOCMGET, bytes(4))
        fcntl.ioctl(port.fileno(), termios.TIOCEXCL)


def _explain(error: Exception) -> str:
    code, text = getattr(error, "errno", None), str(error)
    if code in (errno.EAGAIN, errno.EBUSY) or "Access is denied" in text:
        return "is busy. Close the other program that has it open, such as a serial monitor."
    if code == errno.EACCES:
        return "is not yours to use. On Linux, add yourself to the dialout group and log in again."
    if code == errno.ENOENT or "FileNotFoundError" in text:
        return "does not exist. Check the cable, and find the name with `rig ports`."
    return f"cannot be opened ({text}). Find the name with `rig ports`."


class SerialLink:
    """Through pyserial's own calls, which work on every system."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def read(self, deadline: float) -> bytes:
        try:
            self._port.timeout = max(deadline - time.perf_counter(), 0.0)
            first = self._port.read(1)
            self._port.timeout = 0
            return first + self._port.read(_CHUNK) if first else b""
        except OSError as error:
            raise Fault("link-lost", str(error)) from None

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise Fault("link-lost", str(error)) from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._port.close()


class _PosixLink(SerialLink):
    """Straight on the port's descriptor: pyserial's calls would take most of a tick's budget."""

    def __init__(self, port: serial.Serial) -> None:
        super().__init__(port)
        self._fd = port.fileno()
        self._fds = [self._fd]

    def read(self, deadline: float) -> bytes:
        try:
            if not select.select(self._fds, (), (), max(deadline - time.perf_counter(), 0.0))[0]:
                return b""
            data = os.read(self._fd, _CHUNK)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise Fault("link-lost", str(error)) from None
        if not data:  # readable but empty: the device is gone
            raise Fault("link-lost", "The port was closed.")
        return data

    def write(self, data: bytes) -> None:
        try:
            sent = os.write(self._fd, data)
        except BlockingIOError:
            sent = 0
        except OSError as error:
            raise Fault("link-lost", str(error)) from None
        if sent < len(data):
            super().write(data[sent:])
