"""Whether a window can open here. Qt is tried in another process: with no display, it aborts."""

import os
import subprocess
import sys

_PROBE = "from PySide6.QtWidgets import QApplication; QApplication([])"


def why_no_window() -> str | None:
    if sys.platform in ("win32", "darwin"):
        return None
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        return "there is no display (DISPLAY and WAYLAND_DISPLAY are not set)"
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if probe.returncode == 0:
        return None
    lines = probe.stderr.strip().splitlines() or ["it gave no reason"]
    if "ImportError" in lines[-1]:
        return f"Qt lacks a system library ({lines[-1].removeprefix('ImportError: ')})"
    said = lines[0].partition(": ")[2] or lines[0]
    return f"Qt could not open the display ({said.rstrip('.')})"


def unseen() -> bool:
    """Whether Qt has been told to draw where nobody can see it, or close it."""
    return os.environ.get("QT_QPA_PLATFORM", "").startswith(("offscreen", "minimal"))
