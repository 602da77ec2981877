"""The `[requirements]` table: the most that each of a run's metrics may be."""

from rig._file.section import Section, key

PerJoint = tuple[float, ...] | None


class Requirements(Section):
    """The most that each of a run's metrics may be, in tests, sweeps and tuning."""

    rise_time: PerJoint = key(
        None, "s", least=0, size="joints", doc="The time from 10 % to 90 % of the step."
    )
    settling_time: PerJoint = key(
        None,
        "s",
        least=0,
        size="joints",
        doc="The time from the step until the joint stays within `settling_band`.",
    )
    overshoot: PerJoint = key(
        None, least=0, size="joints", doc="The farthest past the target, as a fraction of the step."
    )
    steady_error: PerJoint = key(
        None,
        "{q}",
        least=0,
        size="joints",
        doc="The mean size of the error over the last tenth of the run.",
    )
    rms_error: PerJoint = key(
        None, "{q}", least=0, size="joints", doc="The RMS of the reference minus the position."
    )
    peak_error: PerJoint = key(
        None, "{q}", least=0, size="joints", doc="The largest size of that error."
    )
    rms_current: PerJoint = key(
        None,
        "A",
        least=0,
        size="joints",
        doc="The RMS current, from the drive's sensor, or else estimated from the model.",
    )
    peak_current: PerJoint = key(
        None, "A", least=0, size="joints", doc="The largest size of that current."
    )
    peak_torque: PerJoint = key(
        None,
        "{tau}",
        least=0,
        size="joints",
        doc="The motor's largest torque at the joint, as estimated.",
    )
    saturated_time: PerJoint = key(
        None,
        "s",
        least=0,
        size="joints",
        doc="The time for which any limit held the joint's effort back.",
    )
    energy: float | None = key(
        None,
        "J",
        least=0,
        doc="The estimated net energy from the supply. Without the motor's resistance, it is the "
        "work at the joints.",
    )
    energy_injected: float | None = key(
        None,
        "J",
        least=0,
        doc="The most net work that the motors did over any stretch of the run, as estimated. "
        "This is what `guard.budget` limits, and it is 0 for a pure damper.",
    )
    settling_band: float = key(
        0.02,
        above=0,
        most=0.5,
        doc="Not a metric: the fraction of the step within which a joint counts as settled.",
    )
