"""The process that runs the model for the window, so that neither it nor the loop waits."""

import os
import queue
import threading
from contextlib import suppress

from gui._station.catalogue import unpack
from gui._station.pipe import Message, Pipe
from gui._station.shadow import Shadow
from rig._errors import RigError
from rig._log.feed import Feed, FeedReader

_INTERVAL = 0.03  # s between looks at the feed


class Adviser:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._shadow: Shadow | None = None
        self._reader: FeedReader | None = None

    def obey(self, order: Message) -> None:
        with suppress(RigError):  # the model is not complete, or the run is over already
            if order["kind"] == "rig":
                self._shadow = self._reader = None
                self._shadow = Shadow(unpack(order["rig"]))
            elif order["kind"] == "follow" and self._shadow:
                self._reader, self._run = None, order["run"]
                feed = Feed.attach(order["name"])
                self._shadow.start(feed.header)
                self._reader = FeedReader(feed)

    def predict(self) -> None:
        if not (self._reader and self._shadow):
            return
        finished = self._reader.finished
        found = self._shadow.follow(self._reader.rows())
        if len(found):
            self._pipe.say("shadow", run=self._run, rows=found)
        if finished:
            self._reader = None


def _main() -> None:
    pipe, orders = Pipe(), queue.SimpleQueue[Message]()

    def listen() -> None:
        while order := pipe.hear():
            orders.put(order)
        os._exit(0)  # at once, even in mid-compile: there is nothing to keep

    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=listen, daemon=True).start()
    adviser = Adviser(pipe)
    while True:
        with suppress(queue.Empty):
            adviser.obey(orders.get(timeout=_INTERVAL))
        adviser.predict()


if __name__ == "__main__":
    _main()
