"""Results as people read them."""

import math

import pytest

import rig
from rig._procedures.catalogue import choose_tests
from rig._procedures.display import Unit, Units, rounded, written_units
from rig._procedures.evidence import Evidence
from rig._procedures.findings import analysed
from tests.support.actuators import GEARMOTOR, gearmotor


@pytest.mark.parametrize(
    ("value", "interval", "text"),
    [
        (2.39853, 0.00163, "2.3985 ± 0.0016"),
        (2.39853, 0.0468, "2.40 ± 0.05"),
        (12345.6, 420.0, "12300 ± 400"),
        (-0.0002, 0.03, "0.00 ± 0.03"),
        (1.2034e-6, 3.1e-8, "(1.20 ± 0.03)e-6"),
        (1234.56, None, "1230"),
        (2.4, 1e-15, "2.40000 ± 0.00024"),
    ],
)
def test_a_value_ends_where_its_uncertainty_does(value, interval, text):
    assert rounded(value, interval, "ohm", Unit("ohm")) == text


def test_the_units_are_those_that_the_user_wrote(tmp_path):
    text = GEARMOTOR.replace("speed = 20", 'speed = "190 rpm"').replace("0.011", '"868 Kv"')
    (path := tmp_path / "rig.toml").write_text(text)
    limits = {"backlash": {"max": "1.5 deg"}, "torque_constant": {"min": "800 rpm/V"}}
    bench = rig.load(path, {"measure.limits": limits})
    backlash, constant = choose_tests(bench, ())[1]
    assert (str(backlash), str(constant)) == ("at most 1.5 deg", "at least 800 rpm/V")
    assert constant.high == pytest.approx(60 / (2 * math.pi * 800))
    units = Units(bench, written_units(bench, {"joint.1.friction.coulomb": "40 mNm"}))
    for name, si, value, shown in [
        ("no_load_speed", "rad/s", 10 * math.pi, "300 rpm"),
        ("stall_torque", "N m", 0.25, "250 mNm"),
        ("torque_constant", "N m/A", 0.01, "955 rpm/V"),
        ("peak_efficiency", "", 0.625, "62.5 %"),
        ("hysteresis_loss", "J", 0.25, "0.25 J"),
    ]:
        unit = units.of(name, si)
        assert unit.after(rounded(value, None, si, unit)) == shown


def test_neither_a_rounding_error_nor_a_negative_loss_is_shown():
    class Given(rig.Procedure):
        gives = {"dead_band": "V", "hysteresis_loss": "J", "lean": "V"}  # noqa: RUF012

        def analyse(self, run):
            return {"dead_band": (-3.11e-16, 1e-15), "hysteresis_loss": (-4e-4, 1e-4), "lean": -2}

    bench, test = gearmotor(), Given()
    test._join(Evidence(bench, ()))
    results = analysed("given", test, None, Units(bench, {})).results
    assert list(map(str, results)) == ["0.00000 ± 0.00010 V", "0.0000 ± 0.0004 J", "-2 V"]
