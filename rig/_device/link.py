"""The byte stream to a device."""

from collections.abc import Sequence
from typing import Protocol


class Link(Protocol):
    """Both calls raise `Fault("link-lost")` once the other end is gone."""

    def read(self, deadline: float) -> bytes:
        """Whatever has arrived, waiting for a first byte until `deadline` on the clock."""
        ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class Links:
    """Those of a rig with several ports. By itself it is the first."""

    def __init__(self, first: Link, *others: Link) -> None:
        self._first, self.others = first, others

    def read(self, deadline: float) -> bytes:
        return self._first.read(deadline)

    def write(self, data: bytes) -> None:
        self._first.write(data)

    def close(self) -> None:
        for link in (self._first, *self.others):
            link.close()


def others_of(link: Link) -> Sequence[Link]:
    return getattr(link, "others", ())
