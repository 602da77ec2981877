"""Whether a friction model can make energy."""

from typing import Any

import numpy as np

from rig._analysis.result import Basis, Curve, Plot, Result, figures
from rig._analysis.state import Mechanism, friction
from rig._file.bench import Bench
from rig._model.friction import dry_level, lugre

_FASTEST = 100.0  # rad/s or m/s, for a joint with no speed limit


def friction_passivity(bench: Bench) -> Result:
    """Check that each joint's friction can only take energy out, up to the joint's speed limit.

    Args:
        bench: The rig.
    """
    rig = Mechanism(bench)
    basis: Basis = "exact"
    joints, faults, plots = list[dict[str, Any]](), [], []
    for j, p in enumerate(rig.m.joint):
        top = p.trip_speed if p.trip_speed < np.inf else _FASTEST
        v = np.geomspace(1e-5 * top, top, 500)
        power, z = (
            friction(rig.m, np.zeros((rig.n, 1)), np.eye(rig.n)[:, j, None] * v)[j] * v,
            0 * v,
        )
        if p.bristle_stiffness:
            # The dissipation is a parabola in z, which never leaves ±static / σ0.
            z = np.minimum(p.bristle_damping * v / 2, p.static) / p.bristle_stiffness
            level = dry_level(p, v)
            power += lugre(p.bristle_stiffness, p.bristle_damping, level, z, v)[2] - level * v  # type: ignore[arg-type]
            enough = p.viscous / (p.static / p.coulomb - 1) if p.static > p.coulomb else np.inf
            basis = "sampled" if p.bristle_damping > enough else basis
        k = int(np.argmin(power))
        passive = bool(power[k] >= -1e-12 * abs(power).max())
        joints.append({"passive": passive, "least_power": min(power[k], 0.0)})
        unit = rig.unit("{q}/s", j)
        if not passive:
            joints[-1] |= {"speed": v[k], "deflection": z[k], "safe_bristle_damping": enough}
            faults.append(
                f"Joint {j + 1}'s LuGre friction is not passive: at {figures(v[k])} {unit} its "
                f"bristles can make {figures(-power[k])} W. Lower bristle_damping to "
                f"{figures(enough)} or less."
            )
        plots.append(Plot(f"v{j + 1} ({unit})", "least dissipation (W)", [Curve("", v, power)]))
    text = " ".join(faults) or "The friction model is passive: it can only take energy out."
    return Result("Friction", text, basis, {"passive": not faults, "joints": joints}, plots)
