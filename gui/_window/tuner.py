"""Putting a controller in charge, or giving it new values. A run may first try them out."""

from typing import Any

from gui._station.catalogue import Choice
from gui._window.model import ModelProcess
from gui._window.stage import Stage
from gui._window.station import Station
from rig._child import Message
from rig._control.controller import Controller


class Tuner:
    def __init__(self, station: Station, model: ModelProcess) -> None:
        self._station, self._model = station, model

    @property
    def checking(self) -> bool:
        return self._model.checking

    def apply(self, choice: Choice, values: dict[str, Any]) -> None:
        """`values` are all of the controller's, checked and in SI."""
        station, run = self._station, self._station.run
        designs = choice.law._tuned is not Controller._tuned
        if not (station.stage is Stage.ARMED and run and (station.rehearses or designs)):
            self._commit(choice, values)
            return

        def go_ahead() -> None:
            if station.run is run and station.stage is Stage.ARMED:
                self._commit(choice, values)

        def checked(verdict: Message) -> None:
            if error := verdict.get("error"):
                station.problem.emit(f"Not applied. {error}")
            elif refusal := verdict.get("refusal"):
                station.refused.emit(f"Not applied. {refusal}", go_ahead)
            else:
                go_ahead()
                if verdict.get("warnings"):
                    station.problem.emit("\n".join(verdict["warnings"]))

        self._model.check(
            checked,
            table={"kind": choice.kind, **values},
            changed=bool(run.changes(choice.kind, values)),
            rehearse=station.rehearses,
            position=run.position,
            delay=run.delay,
        )

    def _commit(self, choice: Choice, values: dict[str, Any]) -> None:
        station = self._station
        assert station.project
        if station.stage is Stage.ARMED and station.run:
            station.run.command(choice.kind, values)
        choice.values, choice.standby, station.project.active = values, "always", choice
        station.changed.emit()
