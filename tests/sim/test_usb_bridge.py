import math

import pytest

from rig._errors import RigError
from sim._twin.native import NativeTwin
from sim._twin.usb import UsbBridge
from tests.support.native import connect, extra, firmware, make_bench


def batches(twin, seconds=0.5):
    driver = connect(twin)
    driver.arm(None)
    found, end = [], driver.clock.now() + seconds
    while driver.clock.now() < end:
        if samples := driver.read():
            driver.write([0.0, 0.0])
            found.append(samples)
    return driver, found


@pytest.mark.parametrize(
    ("profile", "rate", "answers"),
    [
        ("16u2", 500, 1 / 4.096e-3),
        ("16u2", 200, 200),
        ("ftdi", 1000, 1000 * 26 / 62),  # states of 26 bytes fill its packets first
        ("ftdi", 100, 1 / 16e-3),
        ("ftdi-1ms", 1000, 1000),
        ("native", 1000, 1000),
    ],
)
def test_every_state_arrives_but_the_host_can_answer_only_each_batch(profile, rate, answers):
    _, found = batches(UsbBridge(NativeTwin(make_bench(changes={"loop.rate": rate})), profile))
    assert len(found) == pytest.approx(0.5 * answers, abs=3)
    assert sum(map(len, found)) == pytest.approx(0.5 * rate, abs=5)


def test_a_stock_uno_allows_about_250_hz():
    driver, found = batches(UsbBridge(firmware(), "16U2"))
    # It also sends early when its buffer fills, which may leave a lone state for the next flush.
    assert sum(len(batch) >= 3 for batch in found) / 0.5 == pytest.approx(1 / 4.096e-3, rel=0.05)
    delays = sorted(extra(driver, batch[-1], "link_delay") for batch in found)
    assert delays[9 * len(delays) // 10] == pytest.approx(4.096e-3, abs=3e-4)  # a whole interval


def test_the_round_trip_shows_the_latency_timer():
    driver = connect(UsbBridge(NativeTwin(make_bench(changes={"loop.rate": 50})), "ftdi"))
    assert driver.round_trip() == pytest.approx(16e-3)
    driver.link.down = lambda data: b""
    assert driver.round_trip() == math.inf


def test_an_unknown_bridge_is_refused():
    with pytest.raises(RigError, match="Did you mean 'ftdi'"):
        UsbBridge(NativeTwin(make_bench()), "ftid")
