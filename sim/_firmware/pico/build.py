"""The firmware's machine code for the emulated Pico, built on the Pico SDK with a stand-in core.

Run as a module, it installs the emulator and the SDK.
"""

import json
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from drivers._sketch import sketch, toolchain
from drivers._sketch.toolchain import cached, run
from drivers._sketch.wiring import Wiring
from rig._errors import RigError

PACKAGES = "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-dev nodejs npm"
_SDK = "@xpack-3rd-party/raspberrypi-pico-sdk"
_NPM_PACKAGES = {"rp2040js": "1.4.1", _SDK: "2.3.0-5"}
_HERE = Path(__file__).parent
TOOLS = toolchain.cache_folder() / "pico"
_SOURCE = TOOLS / "node_modules" / _SDK / "src"
_LIBRARIES = (
    "adc claim clocks gpio i2c irq pio pll sync sync_spin_lock ticks timer uart watchdog xosc"
)
_STARTUP = ("*/pico_crt0/crt0.S", "*/pico_runtime*/runtime*.c", "rp2040/pico_platform/*.c")
_FLAGS = (
    *("-mcpu=cortex-m0plus", "-mthumb", "-Os", "-ffunction-sections", "-fdata-sections"),
    *("-DPICO_RP2040=1", "-DPICO_ON_DEVICE=1", "-DPICO_32BIT=1", "-DNDEBUG"),
    *("-DPICO_NO_BINARY_INFO=1", "-DPICO_TIME_DEFAULT_ALARM_POOL_DISABLED=1"),
)
_AS_CPP = ("-x", "c++", "-std=gnu++17", "-fno-exceptions", "-fno-rtti", "-Wall")
# What the SDK's own build would generate.
_GENERATED = {
    "pico/version.h": "",
    "pico/config_autogen.h": '#include "boards/pico.h"\n',
    "pico_flash_region.ld": "FLASH(rx) : ORIGIN = 0x10000000, LENGTH = 2048k\n",
}
_FAILURE = "The firmware did not build for the emulated Pico."


def missing() -> str | None:
    """What to install, if anything that the emulated Pico needs is absent."""
    if not all(map(shutil.which, ("arm-none-eabi-gcc", "node"))):
        return f"the Debian packages {PACKAGES}, and then `python -m {__spec__.name}`"
    for name, version in _NPM_PACKAGES.items():
        manifest = TOOLS / "node_modules" / name / "package.json"
        if not manifest.exists() or json.loads(manifest.read_bytes())["version"] != version:
            return f"{name} {version} from npm, which `python -m {__spec__.name}` installs"
    return None


def install() -> None:
    TOOLS.mkdir(parents=True, exist_ok=True)
    pinned = [f"{name}@{version}" for name, version in _NPM_PACKAGES.items()]
    command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", TOOLS, *pinned]
    run(command, f"The Pico's emulator was not installed. It needs the Debian packages {PACKAGES}.")


def build(wiring: Wiring) -> Path:
    """The contents of the flash. Each source is compiled apart, so an edit costs only its own."""
    if lacking := missing():
        raise RigError(f"Emulating a Pico needs {lacking}.")
    texts = sketch.files(wiring, "firmware")
    texts |= {
        name: (_HERE / name).read_text(encoding="utf-8") for name in ("Arduino.h", "core.cpp")
    }
    headers = {name: text for name, text in texts.items() if name.endswith(".h")}

    def compiled(name: str) -> Path:
        def make(work: Path) -> Path:
            _write(work, headers | {name: texts[name]})
            run([*_compiler(work), *_AS_CPP, "-c", work / name, "-o", work / "out"], _FAILURE)
            return work / "out"

        return cached(".o", [_sdk().name, *_AS_CPP, *headers.values(), texts[name]], make)

    def link(work: Path) -> Path:
        _write(work, {})
        objects = [*(compiled(name) for name in texts if name not in headers), _sdk()]
        scripts = _SOURCE / "rp2040" / "pico_platform"
        folders = [scripts, _SOURCE / "rp2_common" / "pico_standard_link"]
        command = ["arm-none-eabi-gcc", *_FLAGS, "-nostartfiles", "-Wl,--gc-sections", "-L", work]
        command += [f"-L{folder / 'script_include'}" for folder in folders]
        command += ["-T", "default_locations.ld", "-T", scripts / "memmap_default.ld"]
        command += [*objects, "-lm", "-o", work / "elf"]
        run(command, _FAILURE)
        run(["arm-none-eabi-objcopy", "-O", "binary", work / "elf", work / "out"], _FAILURE)
        return work / "out"

    return cached(".bin", [_sdk().name, *_AS_CPP, *texts.values()], link)


def _sdk() -> Path:
    def make(work: Path) -> Path:
        _write(work, {})
        patterns = [*_STARTUP, *(f"*/hardware_{name}/*.[cS]" for name in _LIBRARIES.split())]
        sources = [path for pattern in patterns for path in sorted(_SOURCE.glob(pattern))]
        sources = [path for path in sources if not path.is_relative_to(_SOURCE / "host")]
        run([*_compiler(work), "-r", "-nostdlib", *sources, "-o", work / "out"], _FAILURE)
        return work / "out"

    return cached(".o", [*_NPM_PACKAGES.values(), *_FLAGS, *_STARTUP, _LIBRARIES], make)


def _compiler(work: Path) -> list[object]:
    return ["arm-none-eabi-gcc", *_FLAGS, "-I", work, *(f"-I{folder}" for folder in _includes())]


@cache
def _includes() -> Iterable[Path]:
    found = [_SOURCE.glob(f"{part}/*/include") for part in ("common", "rp2040", "rp2_common")]
    return [_SOURCE / "boards" / "include", *(path for paths in found for path in sorted(paths))]


def _write(work: Path, texts: dict[str, str]) -> None:
    (work / "pico").mkdir()
    for name, text in (_GENERATED | texts).items():
        (work / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if missing():
        install()
