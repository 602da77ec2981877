"""The twin's end of a port: a pseudo-terminal, or a loopback socket where there is none."""

import contextlib
import os
import select
import socket
import sys
from typing import Any, Protocol

_CHUNK = 4096  # bytes


class Port(Protocol):
    name: str  # what the host opens

    def ends(self) -> list[Any]:
        """What to `select` on, to wait for bytes."""

    def read(self, timeout: float) -> bytes: ...

    def write(self, data: bytes) -> None:
        """Never blocks: like a UART, it drops what nobody takes."""

    def close(self) -> None: ...


def open_port(loopback: bool = False) -> Port:
    return _Socket() if loopback or sys.platform == "win32" else _Terminal()


class _Terminal:
    def __init__(self) -> None:
        import tty

        # Holding the host's end open too keeps ours alive between hosts.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.name = os.ttyname(self._theirs)

    def ends(self) -> list[Any]:
        return [self._ours]

    def read(self, timeout: float) -> bytes:
        if select.select(self.ends(), (), (), timeout)[0]:
            with contextlib.suppress(BlockingIOError):
                return os.read(self._ours, _CHUNK)
        return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, data)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


class _Socket:
    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._host: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def ends(self) -> list[Any]:
        return [self._server, *filter(None, [self._host])]

    def read(self, timeout: float) -> bytes:
        ready = select.select(self.ends(), (), (), timeout)[0]
        if self._host and self._host in ready:
            with contextlib.suppress(OSError):
                if data := self._host.recv(_CHUNK):
                    return data
            self._host.close()
            self._host = None
        elif ready:
            caller, _ = self._server.accept()
            if self._host:
                caller.close()  # one host at a time
            else:
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                caller.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _CHUNK)  # else megabytes
                caller.setblocking(False)
                self._host = caller
        return b""

    def write(self, data: bytes) -> None:
        if self._host:
            with contextlib.suppress(OSError):
                self._host.send(data)

    def close(self) -> None:
        self._server.close()
        if self._host:
            self._host.close()
