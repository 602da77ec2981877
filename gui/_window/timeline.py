"""Which stretch of time every plot shows, and the moment that the drawing and readouts show."""

from gui._window.trigger import Trigger

_SHORTEST = 0.005  # s across a plot
_USUAL = 10.0


class Timeline:
    def __init__(self) -> None:
        self.start, self.span = 0.0, _USUAL
        self.now = 0.0
        self.last = 0.0  # the end of the data
        self.following = False  # the view keeps up with a live run
        self.playing = False
        self.speed = 1.0
        self._zoomed = False  # by hand
        self.cursors: list[float] = []  # none, or A and B
        self.trigger: Trigger | None = None

    @property
    def end(self) -> float:
        return self.start + self.span

    @property
    def state(self) -> tuple[object, ...]:
        """Changes whenever a plot would."""
        return self.start, self.span, self.now, self.following, self.trigger, *self.cursors

    def advance(self, last: float, elapsed: float) -> None:
        self.last = last
        if self.following:
            self.now, self.start = last, max(last - self.span, 0.0)
            fired = self.trigger.fired if self.trigger else None
            if fired is not None and last >= fired + self.span / 2:
                self.following, self.now, self.start = False, fired, max(fired - self.span / 2, 0.0)
        elif self.playing:
            self.seek(self.now + elapsed * self.speed)
            self.playing = self.now < last

    def begin(self) -> None:
        """For a new run."""
        self.span, self.cursors = self.span if self._zoomed else _USUAL, []
        self.follow()

    def follow(self) -> None:
        self.following, self.playing = True, False
        if self.trigger:
            self.trigger.reset()

    def play(self) -> None:
        self.seek(0.0 if self.now >= self.last else self.now)
        self.playing = True

    def pause(self) -> None:
        self.following = self.playing = False

    def seek(self, t: float) -> None:
        """Go to a moment, and scroll no further than it takes to see it."""
        self.following = False
        self.now = min(max(t, 0.0), self.last)
        self.start = min(max(self.start, self.now - self.span), self.now)

    def pan(self, by: float) -> None:
        self.pause()
        self._place(self.start + by)

    def zoom(self, factor: float, about: float) -> None:
        span = min(max(self.span * factor, _SHORTEST), max(self.last, self.span, 60.0))
        start = about - (about - self.start) * span / self.span
        self.span, self._zoomed = span, True
        self._place(start)

    def show_all(self) -> None:
        self.start, self.span, self._zoomed = 0.0, max(self.last, _SHORTEST), False

    def show_cursors(self, shown: bool) -> None:
        seen = min(self.end, self.last) - self.start
        self.cursors = [self.start + seen / 3, self.start + 2 * seen / 3] if shown else []
        if shown:
            self.following = False

    def _place(self, start: float) -> None:
        self.start = max(min(start, self.last - self.span), 0.0)
        self.now = min(max(self.now, self.start), self.end)
