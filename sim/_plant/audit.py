"""The plant's own ledger. What it leaves over is integration error."""

import numpy as np

from rig._jit import jitable
from rig._model.integrator import energy
from rig._model.parameters import Parameters
from rig._model.world import World
from rig._record import Record

_TOLERANCE = 0.01  # of the energy in play: what the ledger may leave unexplained
_ROUNDING = 1e-9  # J, and as a share of the potential energy


class Audit(Record):
    energy_start: float  # NaN before the first audit
    energy_kinetic: float
    energy_potential: float
    energy_residual: float
    electrical_residual: float
    energy_unexplained: float  # the most that those two residuals have come to
    unsound: bool  # that has passed the tolerance
    # Until then: the time, the top speed, the motors' work, and the most energy in play.
    sound_time: float
    sound_speed: float
    sound_work: float
    sound_energy: float


@jitable
def audit(m: Parameters, world: World, books: Audit) -> None:
    total = world.energies
    books.energy_kinetic, books.energy_potential, magnetic = energy(m, world)
    stored = books.energy_kinetic + books.energy_potential
    if np.isnan(books.energy_start):
        books.energy_start = stored
    gained = total.work_actuator + total.work_external - total.loss_friction - total.loss_contact
    books.energy_residual = stored - books.energy_start - gained
    spent = total.loss_copper + magnetic + total.loss_gear + total.work_actuator
    books.electrical_residual = total.energy_supplied + total.work_ripple - spent


@jitable
def check_audit(m: Parameters, world: World, books: Audit) -> None:
    """Latch `unsound` once the integration error is a notable share of the energy in play."""
    total, error = world.energies, abs(books.energy_residual) + abs(books.electrical_residual)
    if not error <= books.energy_unexplained:  # NaN too
        books.energy_unexplained = error
    if books.unsound:
        return
    lost = total.loss_friction + total.loss_contact + total.loss_gear + total.loss_copper
    in_play = max(books.sound_energy, books.energy_kinetic + lost, abs(total.work_actuator))
    allowed = _TOLERANCE * in_play + _ROUNDING * (1 + abs(books.energy_potential))
    books.unsound = not error <= allowed < np.inf
    if not books.unsound:
        books.sound_time, books.sound_work = world.t, total.work_actuator
        books.sound_energy = in_play
        for j in range(m.n):
            books.sound_speed = max(books.sound_speed, abs(world.v[j]))
