"""`rig check` of a twin, in virtual time."""

from drivers._native import Native
from rig._commission.check import Check
from rig._commission.dialogue import Dialogue
from rig._loop.connection import Connection
from sim._twin.faults import FaultyTwin
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.rigs import preset


class Checked:
    """Of a preset or a bench. `hands` answers each question, given the plant.

    `methods` replace the driver's own.
    """

    def __init__(
        self, name, changes=None, faults=(), wrap=None, hands=None, accept=False, **methods
    ):
        bench = preset(name) if isinstance(name, str) else name
        changes = {"loop.rate": 200, "safety.as_hardware": True} | (changes or {})
        self.bench = bench = bench.replace(changes)
        twin = FaultyTwin((wrap or (lambda twin: twin))(twin_for(bench)), faults)
        link, driver = LockStep(twin), type("Altered", (Native,), methods) if methods else None
        self.plant, self.furthest, tick = twin.plant, 0.0, twin.tick

        def watched():
            self.furthest = max(self.furthest, abs(self.plant.world.q[0]))
            return tick()

        twin.tick = watched
        dialogue = Dialogue(lambda _: None, lambda text: hands(text, twin.plant), hands is None)
        self.report = Check(
            lambda bench: Connection(bench, link=link, clock=link, driver=driver and driver()),
            dialogue,
            attended=hands is not None,
        ).run(bench, accept)
        self.found = {finding.name: finding for finding in self.report.findings}
        link.sleep_until(link.now() + 0.1)
        assert not twin.plant.enabled
