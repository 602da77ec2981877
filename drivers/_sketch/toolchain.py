"""Building and uploading a sketch, with Debian's Arduino packages or with arduino-cli."""

import hashlib
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
import serial
import serial.tools.list_ports

from drivers._sketch import sketch
from drivers._sketch.wiring import Wiring
from rig._errors import RigError

PACKAGES = "gcc-avr avr-libc arduino-core-avr arduino-builder"
_HARDWARE = (Path("/usr/share/arduino/hardware"), Path("/usr/share/arduino-builder"))
CORE = _HARDWARE[0] / "arduino" / "avr"
_TIME_LIMIT = 120.0  # s, for one tool
_BOOTLOADER_WAIT = 5.0  # s


def has_builder() -> bool:
    tools = shutil.which("arduino-builder") and shutil.which("avr-g++")
    return bool(tools) and CORE.is_dir()


def run(command: Iterable[object], failure: str) -> None:
    """Run a tool, and on failure raise with the end of what it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=_TIME_LIMIT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RigError(f"{failure}\n{error}") from None
    if done.returncode:
        said = (done.stdout + done.stderr).strip().splitlines()[-20:]
        raise RigError("\n".join([failure, f"{words[0]} said:", *said]))


def cache_folder() -> Path:
    """Outside the package, whose folder may be read-only."""
    return platformdirs.user_cache_path("torquebench") / "firmware"


def cached(suffix: str, inputs: Iterable[str], make: Callable[[Path], Path]) -> Path:
    """The file that `make` builds in an empty folder, kept for as long as the inputs match."""
    folder = cache_folder()
    target = folder / (hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:24] + suffix)
    if not target.exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as work:
                make(Path(work)).replace(target)  # whole or absent, should two build at once
        except OSError as error:
            raise RigError(f"{folder}: {error.strerror}. Builds are kept there.") from None
    return target


def build(wiring: Wiring) -> Path:
    """The firmware as an Intel hex file, or for a Pico as a UF2 file."""
    fqbn, pico = wiring.board.fqbn, wiring.board.is_pico
    suffix = ".uf2" if pico else ".hex"

    def make(work: Path) -> Path:
        main, out = sketch.write(wiring, work / "firmware"), work / "out"
        out.mkdir()
        command: list[object]
        if has_builder() and not pico:
            command = ["arduino-builder", "-compile", "-fqbn", fqbn, "-build-path", out]
            command += [word for folder in _HARDWARE for word in ("-hardware", folder)]
            command += ["-tools", Path(shutil.which("avr-g++") or "").parent]
            # Debian's core needs a macro that its compiler hides from C++.
            command += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]
        elif shutil.which("arduino-cli"):
            command = ["arduino-cli", "compile", "--fqbn", fqbn, "--build-path", out]
        elif pico:
            raise RigError(
                "Building for a Pico needs arduino-cli with the arduino-pico core (rp2040:rp2040). "
                "Or use the Arduino IDE."
            )
        else:
            raise RigError(
                "Building the firmware needs arduino-cli with its arduino:avr core, or on Debian "
                f"and Ubuntu: apt install {PACKAGES} avrdude. Or use the Arduino IDE."
            )
        run([*command, main], "The firmware did not build.")
        return out / f"firmware.ino{suffix}"

    return cached(suffix, [fqbn, *sketch.files(wiring, "firmware").values()], make)


def check_upload(wiring: Wiring, port: str) -> None:
    """Refuse, before any work, an upload that cannot succeed."""
    if wiring.name == "generic":
        raise RigError("A generic board needs its pins set first. Upload from the Arduino IDE.")
    if not Path(port).exists() and port.upper() not in map(str.upper, _ports()):
        raise RigError(f"There is no port {port}. `rig ports` lists those that there are.")


def upload(wiring: Wiring, image: Path, port: str) -> None:
    """Write the firmware through the board's bootloader."""
    board = wiring.board
    failure = f"The upload to {port} failed. Check driver.board, and close other users of the port."
    command: list[object]
    if shutil.which("avrdude") and not board.is_pico:
        protocol, baud = board.upload
        if protocol == "avr109":
            port = _enter_bootloader(port)
        command = ["avrdude", "-p", board.chip, "-c", protocol, "-P", port, "-b", baud]
        command += ["-D", "-U", f"flash:w:{image}:i"]
    elif shutil.which("arduino-cli"):
        command = ["arduino-cli", "upload", "--verify", "--fqbn", board.fqbn, "--port", port]
        command += ["--input-file", image]
    else:
        raise RigError(
            "Uploading needs avrdude or arduino-cli. Install one, or use the Arduino IDE."
        )
    run(command, failure)


def _enter_bootloader(port: str) -> str:
    """Restart a native-USB board by a touch at 1200 baud. Its port may come back renamed."""
    known = _ports()
    try:
        serial.Serial(port, 1200, exclusive=True).close()
    except serial.SerialException as error:
        raise RigError(f"{port} did not open: {error}. Check the port.") from None
    end = time.monotonic() + _BOOTLOADER_WAIT
    while time.monotonic() < end:
        time.sleep(0.1)
        present = _ports()
        if new := present - known:
            time.sleep(0.5)  # for the system to set its permissions
            return min(new)
        known = present
    return port


def _ports() -> set[str]:
    return {found.device for found in serial.tools.list_ports.comports()}
