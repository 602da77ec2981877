"""The `[requirements]` table: the most that each of a run's metrics may be."""

from rig._file.section import Section, key

PerJoint = tuple[float, ...] | None


class Requirements(Section):
    rise_time: PerJoint = key(None, "s", least=0, size="joints")
    settling_time: PerJoint = key(None, "s", least=0, size="joints")
    overshoot: PerJoint = key(None, least=0, size="joints")  # a share of the step
    steady_error: PerJoint = key(None, "{q}", least=0, size="joints")
    rms_error: PerJoint = key(None, "{q}", least=0, size="joints")
    peak_error: PerJoint = key(None, "{q}", least=0, size="joints")
    rms_current: PerJoint = key(None, "A", least=0, size="joints")
    peak_current: PerJoint = key(None, "A", least=0, size="joints")
    peak_torque: PerJoint = key(None, "{tau}", least=0, size="joints")
    saturated_time: PerJoint = key(None, "s", least=0, size="joints")
    energy: float | None = key(None, "J", least=0)
    energy_injected: float | None = key(None, "J", least=0)
    # Not a metric: the share of the step within which a joint has settled.
    settling_band: float = key(0.02, above=0, most=0.5)
