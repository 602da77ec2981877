"""The model's short-horizon prediction: where it says the rig should be by now."""

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.channel import Channel
from rig._log.run import Header, Rows
from rig._model.motor import set_temperature
from sim._plant.as_modelled import with_logged_load
from sim._plant.plant import Plant

HORIZON = 0.05  # s
_EVERY = 0.01  # s between predictions


def shadow_channels(bench: Bench) -> list[Channel]:
    return [Channel("t", "s", "estimated")] + [
        Channel(f"{name}{j + 1}", bench._unit("{q}", j), "estimated")
        for name in ("q_shadow", "shadow_error")
        for j in range(len(bench.joint))
    ]


class Shadow:
    """Starts the model from the state measured one horizon ago, and plays it what was sent since.

    Raises `RigError` for a rig whose motor constants are not all known, or with an elastic drive.
    """

    def __init__(self, bench: Bench) -> None:
        if any(j.motor and j.motor.gear_stiffness and not j.motor.backlash for j in bench.joint):
            raise RigError("The shadow's model is rigid, and an elastic drive is not.")
        data = bench._resolved()
        del data["sim"]  # the model knows nothing of where the plant differs
        for joint in data["joint"]:  # one encoder cannot tell the state of a gap
            for key in ("backlash", "gear_stiffness", "gear_damping"):
                joint.get("motor", {}).pop(key, None)
        self._bench = with_logged_load(Bench._from_data(data, bench._path))
        self._plant = Plant(self._bench)
        self._plant.warm()
        self._plant.enable()
        self._span = max(round(HORIZON * bench.loop.rate), 1)
        self._stride = max(round(_EVERY * bench.loop.rate), 1)

    def start(self, header: Header) -> None:
        self._at = {channel.name: k for k, channel in enumerate(header.channels)}
        self._rows = np.empty((0, len(self._at)))

    def follow(self, rows: Rows) -> Rows:
        """The predictions that these new rows complete, as rows of `shadow_channels`."""
        rows = np.concatenate([self._rows, rows])
        efforts, steps = self._efforts(rows).tolist(), np.diff(rows[:, 0]).tolist()
        starts = range(0, len(rows) - self._span, self._stride)
        plant, joints = self._plant, range(self._plant.n)
        found = np.empty((len(starts), 1 + 2 * plant.n))
        for row, start in zip(found, starts, strict=True):
            self._place(rows[start])
            for k in range(start, start + self._span):
                plant.command(efforts[k])
                plant.advance(steps[k])
            now = rows[start + self._span]
            q = plant.world.q
            row[:] = now[0], *q, *(now[[self._at[f"q{j + 1}"] for j in joints]] - q)
        self._rows = rows[len(starts) * self._stride :]
        return found

    def _efforts(self, rows: Rows) -> Rows:
        """What each drive was sent, in its own unit and direction."""
        efforts = np.zeros((len(rows), self._plant.n))
        for j, joint in enumerate(self._bench.joint):
            if applied := self._at.get(f"applied{j + 1}"):  # by a law on the board, a row later
                efforts[:-1, j] = rows[1:, applied]
            elif motor := joint.motor:
                name = "voltage" if motor.mode == "voltage" else "tau_sent"
                gain = self._plant.model.joint[j].gain if motor.mode == "current" else 1.0
                efforts[:, j] = motor.sign * rows[:, self._at[f"{name}{j + 1}"]] / gain
        if self._bench.load_motor:
            return np.column_stack([efforts, rows[:, self._at["load_tau_sent"]]])
        return efforts

    def _place(self, row: Rows) -> None:
        world, at = self._plant.world, self._at
        for j, (p, body) in enumerate(zip(self._plant.model.joint, world.body, strict=True)):
            world.q[j], world.v[j] = row[at[f"q{j + 1}"]], row[at[f"v{j + 1}"]]
            if column := at.get(f"current{j + 1}"):
                body.winding.current = row[column]
            if column := at.get(f"temperature_estimate{j + 1}"):
                set_temperature(p, body.winding, row[column])
