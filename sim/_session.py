"""A connection to a rig, on which a script makes runs: of a controller, or a tick at a time."""

import contextlib
import logging
from types import TracebackType
from typing import NoReturn, Self

from numpy.typing import ArrayLike

from rig._commission.dialogue import ask_in_terminal
from rig._commission.ready import make_ready
from rig._control.controller import Controller, Reference, State
from rig._control.law import Stepped, given, one_for_each_joint
from rig._control.model import Model
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.warnings import log_warning
from rig._log.run import Run
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import File, RunLog, check_request, perform
from rig._platform import on_ending_signals
from rig._safety.faults import Fault
from sim._plant.batch import simulated_connection
from sim._rehearsal import rehearse_on
from sim._simulate import check_fits_in_memory

_log = logging.getLogger("rig")


def connect(bench: Bench, *, port: str | None = None) -> "Session":
    """Open a connection, for a loop of your own or for several runs. Nothing moves until armed.

    Use it in a `with` block. However the block is left, the motors go off and the log is kept.

    Args:
        bench: The rig.
        port: The bench's serial port. Without one, the plant is simulated.

    Returns:
        The open `Session`.
    """
    return Session(simulated_connection(bench) if port is None else Connection(bench, port))


def run(
    bench: Bench,
    controller: Controller | None = None,
    *,
    port: str | None = None,
    duration: float | None = None,
    log: File | None = None,
) -> Run:
    """Run a controller in real time. It homes and arms the rig without asking.

    Ctrl-C turns the motors off and raises `KeyboardInterrupt`.

    Args:
        bench: The rig.
        controller: The control law. The default is the rig file's.
        port: The serial port. The default is the rig file's.
        duration: How long to run, in s. The default is until Ctrl-C.
        log: The MCAP file to record in. The default is a new name in the folder `runs`.

    Returns:
        The run. A fault is not raised, but kept in `Run.fault`.
    """
    controller = check_request(bench, controller, duration, log)
    with Session(Connection(bench, port)) as session:
        return session.run(controller, duration=duration, log=log)


class Session:
    """An open connection, from `rig.connect`. Its runs share one zero, and one simulated plant.

    Attributes:
        bench: The rig.
        model: The rig's `Model`, as a controller is given it.
        reference: The `Reference` at the tick whose state was last returned.
    """

    bench: Bench
    model: Model
    reference: Reference

    def __init__(self, connection: Connection) -> None:
        self._connection, self.bench = connection, connection.bench
        self.model = Model(self.bench)
        self._loop: Loop | None = None  # of the runs that are stepped
        self._armed: contextlib.ExitStack | None = None
        self._log: RunLog | None = None
        self._stepping = False
        self._can_park = False  # the rig file's controller stands by in stepped runs, for `_park`

    def run(
        self,
        controller: Controller | None = None,
        *,
        duration: float | None = None,
        log: File | None = None,
        rehearse: bool = False,
    ) -> Run:
        """Arm, run a controller, and stop.

        Args:
            controller: The control law. The default is the rig file's.
            duration: How long to run, in s. The default is 10 s in simulation, and until Ctrl-C on
                a bench.
            log: The MCAP file to record in. In real time, the default is a new name in `runs`.
            rehearse: First simulate a copy of the controller from the rig's present state, and
                refuse to arm if it would oscillate or trip a fault.

        Returns:
            The run. A fault is not raised, but kept in `Run.fault`.
        """
        connection = self._connection
        connection.permit(commissioning=True)
        controller = check_request(self.bench, controller, duration, log)
        if connection.clock.virtual:
            check_fits_in_memory(self.bench, duration := 10.0 if duration is None else duration)
        loop = Loop(connection, [controller])
        self._make_ready()
        if rehearse:
            rehearsal = rehearse_on(connection, controller, duration)
            for warning in rehearsal.warnings:
                _log.warning("%s", warning)
            if rehearsal.refusal:
                raise RigError(f"Not armed. {rehearsal.refusal}")
        return perform(loop, duration, log).for_script()

    def arm(self, *, log: File | None = None) -> State:
        """Enable the motors at no torque. Hardware is homed first, without asking.

        Args:
            log: The MCAP file to record in. In real time, the default is a new name in `runs`.

        Returns:
            The first `State`.
        """
        self._connection.permit(commissioning=True)
        controller = check_request(self.bench, Stepped(), None, log)
        parks = self._can_park and self.bench.controller and self.bench.reference.park
        laws = [controller, None] if parks else [controller]
        loop = self._loop = self._loop or Loop(self._connection, laws)
        loop.ticker.law = loop.ticker.laws[0]
        self._interface = loop.ticker.records.interface
        self.model._warm()
        self._make_ready()
        with contextlib.ExitStack() as stack:
            if loop.timed:
                stack.enter_context(on_ending_signals(self._interrupt))
            self._log = record = stack.enter_context(RunLog(loop, log))
            stack.enter_context(loop.armed(record.feed, record.recorder, None))
            self._armed = stack.pop_all()
        return self._next_state(loop)

    def step(self, torque: ArrayLike) -> State:
        """Apply a torque for one tick, within the limits.

        On a bench this waits for the next tick. Calling it later than `driver.watchdog` allows
        trips the fault `watchdog`.

        Args:
            torque: The torque for each joint in N m, shape (n,).

        Returns:
            The next `State`.

        Raises:
            Fault: After the motors have been turned off.
        """
        if self._armed is None or (loop := self._loop) is None:
            raise RigError("The rig is not armed. Call arm() first.")
        try:
            self._interface.request[:] = one_for_each_joint(torque, self.model._n, "step takes")
        except (ValueError, TypeError) as error:
            self._end(Fault("controller-error", str(error)))
        if (waited := loop.waited()) > (limit := self._connection.longest_step):
            self._end(
                Fault("watchdog", "step was called too late.", value=waited, limit=limit, unit="s")
            )
        return self._next_state(loop)

    def set_load(self, *, speed: float | None = None, torque: float | None = None) -> None:
        """While armed, have the load motor hold a speed or a torque, from the next `step` on.

        Args:
            speed: rad/s, or m/s on a sliding joint.
            torque: N m or N on the joint, within the load motor's own limits.
        """
        if not (self._armed and self._loop):
            raise RigError("The rig is not armed. Call arm() first.")
        if not (load := self._loop.ticker.load) or self._loop.ticker.records.load.is_the_link:
            raise self.bench._error("load_motor", "is missing, or is emulating the link.")
        if speed is not None and torque is None:
            load.hold_speed(speed)
        elif torque is not None and speed is None:
            load.hold_torque(torque)
        else:
            raise RigError("set_load takes a speed or a torque. Give one of them.")

    def stop(self) -> Run:
        """Turn the motors off without parking, and return the `Run`. It works after a fault too."""
        self._disarm()
        if self._log is None:
            raise RigError("There is no run to stop. Call arm() first.")
        return self._log.outcome().read()

    def clear(self) -> None:
        """Acknowledge a fault, so that the rig can be armed again."""
        self._connection.clear()

    def close(self) -> None:
        """Stop any run, and let go of the port."""
        with self._connection:
            self._disarm()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if error is not None and self._armed and self._loop:
            self._loop.stopping = True
        self.close()

    def _make_ready(self) -> None:
        make_ready(self._connection, _log.info, ask_in_terminal, consent=True, warn=log_warning)

    def _park(self) -> None:
        """Hand a stepped run to the rig file's controller, which glides to the park and ends it."""
        assert self._loop
        loop, s = self._loop, self._loop.ticker.records
        if len(loop.ticker.laws) == 1 or not loop.ticker.laws[1].controller._tracks:
            return
        # The glide starts at the reference, and a learner may have left the rig far from that.
        s.reference.set(q=s.estimate.q, v=s.estimate.v, a=0.0)
        s.time.set(parks=True, end=s.time.t)
        self.step(s.interface.request.copy())
        loop._apply({"kind": "switch", "to": 1})
        loop.ticker.law.step()
        while self._advance(loop):
            loop.ticker.law.step()
        if loop.stopping:
            self._end()

    def _advance(self, loop: Loop) -> bool:
        """To the next request. False once the run is over."""
        try:
            self._stepping = True
            return loop.until_request()
        except BaseException as error:
            self._end(error)
        finally:
            self._stepping = False

    def _next_state(self, loop: Loop) -> State:
        if not self._advance(loop) or loop.interrupted:
            self._end()
        state, self.reference = given(loop.ticker.model)
        return state

    def _disarm(self, error: BaseException | None = None) -> None:
        armed, self._armed = self._armed, None
        if armed:
            armed.__exit__(type(error) if error else None, error, None)

    def _end(self, error: BaseException | None = None) -> NoReturn:
        """End the run for this reason, and then raise."""
        assert self._loop
        self._loop.stopping |= not isinstance(error, Fault)
        self._disarm(error)
        raise self._loop.fault or error or KeyboardInterrupt from None

    def _interrupt(self) -> None:
        """An exchange with the device is never cut in half: `step` ends the run after it."""
        assert self._loop
        self._loop.stopping = self._loop.interrupted = True
        if self._armed and not self._stepping:
            self._end()
