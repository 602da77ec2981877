"""A trained network as the law."""

import math
import os
import time
from typing import Any

import numpy as np

from controllers._spaces import Spaces
from rig._control.controller import Controller, Reference, State
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter

_KEY = "controller.file"
_NUMBERS = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_SHARE = 0.5  # of a tick that the network may take. The rest is for the loop and the link
_TIMINGS, _LONGEST_TIMING = 50, 1.0  # at most, and s


class Policy(Controller):
    """Runs an ONNX network, with the observations and actions of `rig.make_env`."""

    file: str = parameter(doc="The ONNX file, relative to the rig file")
    hold: int = parameter(1, min=1, doc="The ticks for which each action lasts, as in training")

    _tracks = False  # nothing says that it was trained to follow a glide

    def _prepare(self, bench: Bench) -> None:
        self._spaces, self._period = Spaces(bench), bench.loop.period
        self._network = _load(bench, self.file)
        self._check_input(bench)
        self._check_output(bench)
        self._check_speed(bench)

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._due = -math.inf

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        if state.t > self._due:  # by the clock, so that a missed tick does not stretch the hold
            self._due = state.t + (self.hold - 0.5) * self._period
            seen = self._spaces.observation(state.q, state.v, reference.q, reference.v)
            self._torque = self._spaces.torque(self._action(seen))
        return self._torque

    def _action(self, observation: np.ndarray) -> np.ndarray:
        self._observation[...] = observation
        return self._network.run(self._output_names, {self._input_name: self._observation})[0]

    def _check_input(self, bench: Bench) -> None:
        inputs, size = self._network.get_inputs(), self._spaces.size
        if len(inputs) != 1:
            problem = f"has {len(inputs)} inputs. Export it with the observation as its only one."
            raise bench._error(_KEY, f"{self.file} {problem}")
        shape = [1] * (len(inputs[0].shape) - 1) + [size]
        sizes = zip(inputs[0].shape, shape, strict=False)  # a name, or None, stands for any size
        if any(isinstance(theirs, int) and theirs != ours for theirs, ours in sizes):
            raise bench._error(
                _KEY,
                f"{self.file} takes an input of shape {inputs[0].shape}, but this rig's "
                f"observation has {size} numbers. Train it on this rig, and export it for one "
                "observation at a time.",
            )
        if inputs[0].type not in _NUMBERS:
            problem = f"takes a {inputs[0].type}. Export it for float32 or float64."
            raise bench._error(_KEY, f"{self.file} {problem}")
        self._input_name, self._observation = (
            inputs[0].name,
            np.zeros(shape, _NUMBERS[inputs[0].type]),
        )

    def _check_output(self, bench: Bench) -> None:
        """Its first output is the action. Libraries often add a value estimate after it."""
        self._output_names = [output.name for output in self._network.get_outputs()[:1]]
        rest, motors = np.zeros(len(self._spaces.free)), len(self._spaces.motors)
        try:
            action = np.asarray(self._action(self._spaces.observation(rest, rest, rest, rest)))
        except Exception as error:  # the runtime's errors have no base class of their own
            problem = f"fails on this rig's observation of {self._spaces.size} numbers: {error}"
            raise bench._error(_KEY, f"{self.file} {problem}\nTrain it on this rig.") from None
        if action.squeeze().ndim > 1 or action.size != motors or action.dtype.kind != "f":
            raise bench._error(
                _KEY,
                f"{self.file} gives {action.dtype} of shape {list(action.shape)} as its first "
                f"output, but this rig's action is {motors} float(s), one for each motor. Train "
                "it on this rig, and export the action first.",
            )

    def _check_speed(self, bench: Bench) -> None:
        """The quickest of several tries counts, so that a busy computer refuses nothing."""
        allowed, least, first = _SHARE * self._period, math.inf, time.perf_counter()
        for _ in range(_TIMINGS):
            began = time.perf_counter()
            self._action(self._observation)
            if (least := min(least, time.perf_counter() - began)) <= allowed:
                return
            if began - first > _LONGEST_TIMING:
                break
        raise bench._error(
            _KEY,
            f"{self.file} is too slow for {bench.loop.rate:g} Hz: it takes {1e3 * least:.3g} ms "
            f"on this computer, and may take half a tick, {1e3 * allowed:.3g} ms. Use a smaller "
            "network, or train at a lower loop.rate.",
        )


def _load(bench: Bench, name: str) -> Any:
    os.environ.setdefault(
        "ORT_DISABLE_TELEMETRY", "1"
    )  # or it reports to its makers, from a thread
    try:
        import onnxruntime
    except ModuleNotFoundError:
        problem = "a policy needs ONNX Runtime. Install it: pip install 'torquebench[policy]'"
        raise bench._error("controller.kind", problem) from None
    if not (path := bench._locate(name)).is_file():
        raise bench._error(_KEY, f"there is no file {path}. Check the path.")
    options = onnxruntime.SessionOptions()
    # Its other threads would lack the loop's priority. Its errors are raised, and need no log.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:
        problem = f"{path} cannot be run: {error}\nExport the network as ONNX."
        raise bench._error(_KEY, problem) from None
