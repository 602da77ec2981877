"""Importing this loads the commands and the kernels, for the launcher's server."""

from rig._loop.loop import Loop
from rig.cli._main import application
from tests.support.hardware import hardware

application()
Loop(hardware("pendulum")).ticker.warm()
