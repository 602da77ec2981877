"""Hardware-in-the-loop control and actuator tests for DC-motor rigs.

bench = rig.load("rig.toml")
run = rig.simulate(bench, duration=5)
run["q1"]
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rig import analysis
    from rig._control.controller import Controller, Reference, State, compiled, signal
    from rig._control.model import Model
    from rig._device.driver import Device, Driver, Sample
    from rig._errors import RigError
    from rig._file.bench import Bench
    from rig._file.parameters import parameter
    from rig._file.warnings import load
    from rig._log.channel import Channel
    from rig._log.reader import read_log
    from rig._log.run import Run
    from rig._procedures.procedure import Procedure
    from rig._safety.faults import Fault
    from sim._conformance.suite import DriverTests
    from sim._fit.fit import fit
    from sim._fit.result import Fit
    from sim._learning.make import make_env, make_vector_env
    from sim._replay.commands import replay
    from sim._session import Session, connect, run
    from sim._simulate import simulate
    from sim._twin.twin import Twin

__all__ = [
    "Bench",
    "Channel",
    "Controller",
    "Device",
    "Driver",
    "DriverTests",
    "Fault",
    "Fit",
    "Model",
    "Procedure",
    "Reference",
    "RigError",
    "Run",
    "Sample",
    "Session",
    "State",
    "Twin",
    "analysis",
    "compiled",
    "connect",
    "fit",
    "load",
    "make_env",
    "make_vector_env",
    "parameter",
    "read_log",
    "replay",
    "run",
    "signal",
    "simulate",
]

# Imported at first use, so that `import rig` loads neither numba nor Qt.
_HOMES = {
    "sim._fit.result": ("Fit",),
    "sim._fit.fit": ("fit",),
    "sim._learning.make": ("make_env", "make_vector_env"),
    "sim._replay.commands": ("replay",),
    "rig._procedures.procedure": ("Procedure",),
    "sim._twin.twin": ("Twin",),
    "sim._conformance.suite": ("DriverTests",),
    "rig._control.controller": ("Controller", "Reference", "State", "compiled", "signal"),
    "rig._device.driver": ("Device", "Driver", "Sample"),
    "rig._errors": ("RigError",),
    "rig._file.bench": ("Bench",),
    "rig._file.warnings": ("load",),
    "rig._file.parameters": ("parameter",),
    "rig._log.channel": ("Channel",),
    "rig._log.reader": ("read_log",),
    "rig._log.run": ("Run",),
    "sim._session": ("Session", "connect", "run"),
    "rig._control.model": ("Model",),
    "rig._safety.faults": ("Fault",),
    "sim._simulate": ("simulate",),
}


def __getattr__(name: str) -> Any:
    from rig._errors import refuse_shadows, suggest

    if name == "analysis":
        refuse_shadows("sim")
        return importlib.import_module("rig.analysis")
    home = next((module for module, names in _HOMES.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'rig' has no attribute '{name}'. {suggest(name, __all__)}")
    refuse_shadows(home.partition(".")[0])
    value = globals()[name] = getattr(importlib.import_module(home), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
