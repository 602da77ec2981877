"""Frames in a byte stream: a CRC, consistent overhead byte stuffing (COBS), and a zero."""

from binascii import crc_hqx

DELIMITER = b"\0"
MAX_MESSAGE = 250  # bytes; so short that COBS never has to split a block
_CRC_START = 0xFFFF
_CODES = [bytes([length + 1]) for length in range(MAX_MESSAGE + 3)]


def frame(message: bytes) -> bytes:
    """The bytes that carry one message."""
    blocks = (message + crc_hqx(message, _CRC_START).to_bytes(2)).split(DELIMITER)
    return b"".join([_CODES[len(block)] + block for block in blocks]) + DELIMITER


class Deframer:
    """Finds the whole, undamaged messages in a stream, however it is cut up."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytearray]:
        """The messages that `data` completes."""
        frames = (self._partial + data).split(DELIMITER)
        # Keep just enough of an endless run of junk to know that it is too long.
        self._partial = frames.pop()[: MAX_MESSAGE + 4]
        messages = []
        for stuffed in frames:
            size = len(stuffed)
            if not 4 <= size <= MAX_MESSAGE + 3:
                continue
            plain = bytearray(stuffed)
            at = stuffed[0]
            while at < size:
                plain[at] = 0
                at += stuffed[at]
            del plain[0]
            if at == size and not crc_hqx(plain, _CRC_START):
                del plain[-2:]
                messages.append(plain)
        return messages
