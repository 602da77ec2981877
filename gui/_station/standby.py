"""The process that compiles, into the cache, the laws that a later run could be switched to."""

from contextlib import suppress

from gui._station.catalogue import unpack
from rig._child import GONE, Parent
from rig._compiling import compile_quietly
from rig._control.law import controller_for
from rig._device.driver import Device
from rig._errors import RigError
from rig._loop.ticker import Ticker
from rig._platform import lower_priority


def serve(host: Parent) -> None:
    lower_priority(idle=True)
    host.end_when_gone()
    compile_quietly()
    if (order := host.hear()) is GONE:
        return
    for table in order["controllers"]:
        with suppress(RigError):
            bench = unpack(order["rig"], table)
            Ticker(bench, Device("", simulated=True), [controller_for(bench)]).warm()
