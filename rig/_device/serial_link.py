"""A link over a serial port, or over a `socket://` URL that stands in for one."""

import contextlib
import errno
import os
import select
import socket
import sys
import time

import serial

from rig._errors import RigError
from rig._safety.faults import Fault

_CHUNK = 4096  # bytes
_WRITE_TIMEOUT = 0.05  # s
_POLL = 0.0002  # s between looks at a port that cannot be waited on; Windows makes it about 0.5 ms
_RECEIVE_BUFFER = 1 << 16  # bytes; pyserial asks Windows for 4096, which a short pause overruns


def open_link(port: str, baud: int) -> "SerialLink":
    """Open a port for this program alone. Its settings never change after that.

    pyserial writes all of them again when one changes, which on Windows costs milliseconds and
    makes some USB adapters lose bytes.
    """
    over_socket = port.startswith("socket://")
    try:
        if "://" in port and not over_socket:
            raise ValueError("only serial ports and socket:// are supported")
        opened = serial.serial_for_url(
            port, baud, timeout=0, write_timeout=_WRITE_TIMEOUT, exclusive=True
        )
    except (OSError, ValueError, OverflowError) as error:
        raise RigError(f"port {port}: {_explain(error)}") from None
    if over_socket:
        with socket.fromfd(opened.fileno(), socket.AF_INET, socket.SOCK_STREAM) as same:
            same.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return _SocketLink(opened)
    if sys.platform == "win32":
        opened.set_buffer_size(_RECEIVE_BUFFER, _CHUNK)
        return SerialLink(opened)
    # On an FTDI adapter this cuts the latency timer from 16 ms to 1. Most ports refuse it.
    with contextlib.suppress(OSError, ValueError, NotImplementedError):
        opened.set_low_latency_mode(True)
    _keep_others_out(opened)
    return _PosixLink(opened)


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
    if code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in text:
        return "is busy. Close the other program that has it open, such as a serial monitor."
    if code == errno.EACCES:
        return "needs permission. On Linux, add yourself to the dialout group and log in again."
    if code == errno.ENOENT or "FileNotFoundError" in text:
        return "does not exist. Check the cable, and find the name with `rig ports`."
    return f"cannot be opened ({text}). Find the name with `rig ports`."


class SerialLink:
    """Through pyserial's own calls, which are all that Windows has.

    It polls, because a read's timeout is a setting of the port, in whole milliseconds.
    """

    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def read(self, deadline: float) -> bytes:
        try:
            while not (data := self._port.read(_CHUNK)):
                if (remaining := deadline - time.perf_counter()) <= 0:
                    break
                time.sleep(min(remaining, _POLL))
            return data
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


class _SocketLink(SerialLink):
    def read(self, deadline: float) -> bytes:
        try:
            select.select([self._port], (), (), max(deadline - time.perf_counter(), 0.0))
            return self._port.read(_CHUNK)
        except OSError as error:
            raise Fault("link-lost", str(error)) from None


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
