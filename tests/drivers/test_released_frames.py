"""Both ends are made from one definition, so only these notice a change to what boards speak."""

import struct

from drivers._wire import messages as wire
from drivers._wire.framing import Deframer
from drivers._wire.messages import Kind
from sim._twin.native import NativeTwin
from tests.support.native import PUSH, connect, drive, make_bench


def test_the_host_sends_what_the_first_releases_firmware_takes():
    driver = connect(NativeTwin(make_bench(changes={"joint.2.limits.current": 2})))
    driver.arm(None)
    drive(driver, PUSH, 1)
    configure, arm, command = (
        Deframer().feed(driver.link.sent(kind)[-1])[0]
        for kind in (Kind.CONFIGURE, Kind.ARM, Kind.COMMAND)
    )
    motors = [struct.pack("<BB6f", 1, 0, 12, 9, 9, trip, 2.4, 1e-3) for trip in (float("inf"), 2.0)]
    assert configure[:1] + configure[3:] == b"F\x40\x42\x0f\0\x32\0\0" + b"".join(motors)
    assert arm[:3] + arm[5:] == b"A\1\0" + b"\0\0\0\x80\xff\xff\xff\x7f" * 2
    assert command[:1] + command[3:] == b"C\xff\x1f\xab\xea"


def test_the_host_reads_what_the_first_releases_firmware_sends():
    fields = (ord("s"), 70_000, 111, 0xA0, -5, 100_000, -250, 1200, 1198, 3, 17, -(2**31))
    layout = wire.Layout(floats=False, index=True)
    state = layout.state.unpack(struct.pack("<BIBB2i2hHB2i", *fields))
    named = {name: state[place] for name, place in layout.places.items() if state[place]}
    assert named == {
        "kind": (115,),
        "tick": (70_000,),
        "answered": (111,),
        "status": (0xA0,),
        "position": (-5, 100_000),
        "measured": (-250, 1200),
        "supply": (1198,),
        "encoder_errors": (3,),
        "index": (17, wire.NO_INDEX),
    }
    identity = wire.Identity(*wire.IDENTITY.unpack(b"\1\x28\0\3uno".ljust(36, b"\0")))
    assert identity.features == wire.Feature.EFFORT | wire.Feature.SUPPLY
    assert (identity.version, wire.RESET_CAUSES[identity.reset_cause]) == (1, "hardware watchdog")
    reply = wire.Reply(*wire.REPLY.unpack(b"\2\7\0\0\0\x40\x42\x0f\0"))
    assert (reply.result, reply.tick, reply.value) == (wire.Answer.PERIOD, 7, 1_000_000)
    assert wire.FAULTS[1:7] == ("watchdog", "e-stop", "travel", "current", "encoder", "drive-error")
