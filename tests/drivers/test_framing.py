import random
import shutil
import subprocess

import pytest

from drivers._sketch.sketch import SOURCES
from drivers._wire.framing import MAX_MESSAGE, Deframer, frame
from drivers._wire.messages import wrapped


def test_a_frame_holds_the_catalogued_check_value_of_its_crc():
    assert frame(b"123456789") == b"\x0c123456789\x29\xb1\x00"  # CRC-16/CCITT-FALSE is 0x29B1


def test_zeros_are_stuffed_as_in_the_usual_example_of_cobs():
    assert frame(b"\x11\x22\x00\x33")[:3] == b"\x03\x11\x22"
    assert frame(b"\x11\x00\x00\x00\x33")[:4] == b"\x02\x11\x01\x01"


def test_any_message_survives_any_cutting_of_the_stream():
    rng = random.Random(1)
    sizes = [1, MAX_MESSAGE, *(rng.randint(1, MAX_MESSAGE) for _ in range(200))]
    messages = [bytes(rng.choice([0, rng.randrange(256)]) for _ in range(n)) for n in sizes]
    messages.append(b"\xff" * MAX_MESSAGE)
    stream, deframer, found = b"".join(map(frame, messages)), Deframer(), []
    while stream:
        cut = rng.randint(1, 300)
        found += deframer.feed(stream[:cut])
        stream = stream[cut:]
    assert found == messages


def test_no_flipped_bit_or_lost_byte_gives_a_message():
    good = frame(b"s\x01\x00\x00\x00\x80\x12\x34")
    for at in range(len(good) - 1):
        assert Deframer().feed(good[:at] + good[at + 1 :]) == []
        for bit in range(8):
            assert Deframer().feed(good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :]) == []


def test_after_random_bytes_the_next_good_frame_is_found():
    rng, deframer = random.Random(2), Deframer()
    for _ in range(2000):
        assert deframer.feed(rng.randbytes(rng.randrange(600)) + b"\0") == []
        assert deframer.feed(frame(b"good")) == [b"good"]


def test_endless_junk_is_not_kept():
    deframer = Deframer()
    for _ in range(100):
        deframer.feed(b"\x01" * 10_000)
    assert len(deframer._partial) < 1100


@pytest.mark.parametrize(("number", "nearest"), [(65535, -1), (32767, 32767), (65537, 1)])
def test_wrapping(number, nearest):
    assert wrapped(number, 65536) == nearest


SHIM = """
#include <stdio.h>
#include <string.h>
#include "framing.h"

// Sends back each message that it finds, framed afresh.
int main() {
  framing::Decoder<62> decoder;
  uint8_t frame[62 + framing::OVERHEAD];
  for (int byte; (byte = getchar()) != EOF;) {
    if (const uint8_t size = decoder.feed(byte)) {
      memcpy(frame + 1, decoder.message, size);
      framing::encode(frame, size);
      fwrite(frame, 1, size + framing::OVERHEAD, stdout);
    }
  }
}
"""


def test_the_firmwares_framing_agrees_and_regains_step_after_random_bytes(tmp_path):
    if not shutil.which("g++"):
        pytest.skip("needs the Debian package g++")
    checks = ["-fsanitize=bounds,undefined", "-fno-sanitize-recover=all"]
    command = ["g++", *checks, "-I", SOURCES, "-x", "c++", "-", "-o", tmp_path / "echo"]
    subprocess.run(command, input=SHIM.encode(), check=True)
    rng, stream, expected = random.Random(6), [], []
    for _ in range(3000):
        size = rng.randint(1, 70)
        good = frame(bytes(rng.choice([0, rng.randrange(256)]) for _ in range(size)))
        junk = rng.choice([rng.randbytes(rng.randrange(600)), good[: rng.randrange(size)]])
        stream += [junk, b"\0", good]
        expected += [good] if size <= 62 else []
    echo = subprocess.run(tmp_path / "echo", input=b"".join(stream), capture_output=True)
    assert (echo.returncode, echo.stdout) == (0, b"".join(expected))
