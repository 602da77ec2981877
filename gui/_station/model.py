"""The process that runs the model for the window, so that neither it nor the loop waits."""

import time
from contextlib import suppress

from controllers._built_in import BuiltIn
from gui._station.catalogue import unpack
from gui._station.shadow import Shadow
from rig._child import Message, Parent
from rig._compiling import compile_quietly
from rig._control.controller import Controller
from rig._control.law import controller_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.plugins import user_traceback
from rig._log.feed import Feed, FeedReader
from rig._platform import lower_priority
from sim._rehearsal import rehearse_change

_INTERVAL = 0.03  # s between looks at the feed
_SPARE = 0.2  # of the watchdog's time: the longest that the loop may spend on taking new values


def check_can_take(bench: Bench, controller: Controller) -> None:
    """Some laws design their gains from their parameters. That may fail, or hold up the loop."""
    if not isinstance(controller, BuiltIn):
        return
    controller._prepare(bench)
    controller._tuned()  # the first time loads libraries, as the loop has done already
    began = time.process_time()
    controller._tuned()
    if (taken := time.process_time() - began) > _SPARE * bench.driver.watchdog:
        raise RigError(
            f"Working out its gains takes {1e3 * taken:.0f} ms, which a running loop cannot "
            "spare. Stop, make the change, and arm again."
        )


class ModelServer:
    def __init__(self, window: Parent) -> None:
        self._window = window
        self._shadow: Shadow | None = None
        self._reader: FeedReader | None = None

    def handle(self, order: Message) -> None:
        if order["kind"] == "check":
            self._window.say("verdict", number=order["number"], **self._check(order))
        with suppress(RigError):  # the model is not complete, or the run is over already
            if order["kind"] == "rig":
                self._rig, self._shadow, self._reader = order["rig"], None, None
                self._shadow = Shadow(unpack(self._rig))
            elif order["kind"] == "follow" and self._shadow:
                self._reader, self._run = None, order["run"]
                feed = Feed.attach(order["name"])
                self._shadow.start(feed.header)
                self._reader = FeedReader(feed)

    def predict(self) -> None:
        if not (self._reader and self._shadow):
            return
        finished = self._reader.finished
        if len(found := self._shadow.follow(self._reader.rows())):
            self._window.say("shadow", run=self._run, rows=found)
        if finished:
            self._reader = None

    def _check(self, order: Message) -> Message:
        """Of a change to the running controller. An `error` is final; a `refusal` is advice."""
        try:
            bench = unpack(self._rig, order["table"])
            controller = controller_for(bench)
            if order["changed"]:
                check_can_take(bench, controller)
            if not order["rehearse"]:
                return {}
            return rehearse_change(bench, controller, order["position"], order["delay"])._asdict()
        except RigError as error:
            return {"error": str(error)}
        except BaseException as error:  # from a user's controller
            return {"error": user_traceback(error)}


def serve(window: Parent) -> None:
    window.end_when_gone()
    compile_quietly()
    lower_priority()
    server = ModelServer(window)
    while True:
        server.handle(window.hear(_INTERVAL))
        server.predict()
