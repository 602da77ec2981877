"""The byte stream to a device."""

from typing import Protocol


class Link(Protocol):
    """Both calls raise `Fault("link-lost")` once the other end is gone."""

    def read(self, deadline: float) -> bytes:
        """Whatever has arrived, waiting for a first byte until `deadline` on the clock."""
        ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...
