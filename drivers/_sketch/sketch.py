"""The firmware as a folder that the Arduino IDE opens."""

import re
from collections.abc import Iterable
from pathlib import Path

from drivers._board_sensors import PARTS
from drivers._sketch import header
from drivers._sketch.boards import PART_LINES
from drivers._sketch.wiring import VNH5019_SENSOR, Wiring
from rig._errors import RigError

SOURCES = Path(__file__).parents[1] / "firmware"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}")  # what the IDE accepts
_UNCHECKED = """
#ifndef __AVR__
#error "These pins and ANALOG_VOLTS are a Mega's. Set them for your board, then delete this line."
#endif
"""


def files(wiring: Wiring, name: str) -> dict[str, str]:
    """The text of each file. The IDE wants the main one named after its folder."""
    paths = sorted(path for path in SOURCES.iterdir() if path.suffix in (".ino", ".h", ".cpp"))
    texts = {
        f"{name}.ino" if path.suffix == ".ino" else path.name: path.read_text(encoding="utf-8")
        for path in paths
    }
    return texts | {"config.h": _config(wiring), "protocol.h": header.protocol()}


def write(wiring: Wiring, folder: Path, *, overwrite: bool = False) -> Path:
    """Write the sketch, and return its main file. A file that differs is kept unless told."""
    name = folder.resolve().name
    if not _NAME.fullmatch(name):
        raise RigError(
            f"{folder}: the Arduino IDE cannot open a folder with this name. "
            "Use only letters, digits, _ and -."
        )
    texts = {folder / file: text.encode() for file, text in files(wiring, name).items()}
    try:
        for path in folder.glob("*.ino"):
            if path not in texts:
                raise RigError(f"{folder} holds another sketch, {path.name}. Name a new folder.")
        for path, text in texts.items():
            if not overwrite and path.exists() and path.read_bytes() != text:
                raise RigError(
                    f"{path} differs from what would be written. Name a new folder, or add "
                    "--overwrite to replace it."
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_bytes(text)
    except OSError as error:
        raise RigError(f"{error.filename}: {error.strerror}. Name another folder.") from None
    return folder / f"{name}.ino"


def _pins(pins: Iterable[str | None]) -> str:
    return ", ".join(pin.removeprefix("D").removeprefix("GP") if pin else "NO_PIN" for pin in pins)


def _parts(wiring: Wiring) -> str:
    lines = []
    for part in PARTS:
        channel = list(wiring.parts).index(part) if part in wiring.parts else -1
        pins = _pins(wiring.parts.get(part) or [None] * len(PART_LINES[part]))
        lines += [f"constexpr int8_t {part.upper()}_CHANNEL = {channel};"]
        lines += [f"constexpr uint8_t {part.upper()}_PINS[] = {{{pins}}};"]
    return "\n".join(lines)


def _config(wiring: Wiring) -> str:
    board, generic, slots = wiring.board, wiring.name == "generic", wiring.slots
    table = "\n".join(f"//   {pin:<4} {use}" for pin, use in wiring.connections())
    fixed = "" if generic or board.is_pico else "  // fixed by the hardware"
    encoder_a, encoder_b, index = zip(*wiring.encoders, strict=True)
    names = ", ".join(f'"{part}"' for part in wiring.parts)
    return f"""\
// Written by `rig firmware`. Limits, modes and the rate are sent at each connection instead.
//
{table}
#pragma once

#include <Arduino.h>

#define BOARD_IS_PICO {int(board.is_pico)}
#define BOARD_IS_GENERIC {int(generic)}
{_UNCHECKED if generic else ""}
namespace config {{

constexpr char NAME[] = "{wiring.name} with {wiring.bridge}";
constexpr uint32_t BAUD = {wiring.baud};
constexpr uint8_t NO_PIN = 255;

constexpr uint8_t JOINTS = {slots};  // at least two, whether or not the second is used
constexpr bool HAS_MOTOR[] = {{{", ".join(str(motor).lower() for motor in wiring.motors)}}};
constexpr uint8_t BRIDGE_PWM[] = {{{_pins(board.pwm[:slots])}}};{fixed}
constexpr uint8_t BRIDGE_A[] = {{{_pins(board.bridge_a[:slots])}}};  // INA or DIR
constexpr uint8_t BRIDGE_B[] = {{{_pins(board.bridge_b[:slots])}}};  // INB or EN
constexpr uint8_t DIAGNOSTIC[] = {{{_pins(wiring.diagnostic)}}};  // only on a VNH5019
constexpr uint8_t CURRENT[] = {{{_pins(wiring.current)}}};

constexpr uint8_t ENCODERS = {len(index)};  // the joints', and then any other
constexpr uint8_t ENCODER_A[] = {{{_pins(encoder_a)}}};{fixed}
constexpr uint8_t ENCODER_B[] = {{{_pins(encoder_b)}}};{fixed}
constexpr uint8_t INDEX[] = {{{_pins(index)}}};

constexpr uint8_t SUPPLY = {_pins((wiring.supply,))};
constexpr uint8_t E_STOP = {_pins((board.e_stop,))};
constexpr uint8_t ARMED_LAMP = {_pins((board.lamp,))};

// The sensors. One that is absent has the channel -1.
constexpr uint8_t CHANNELS = {len(wiring.parts)}, MOST_CHANNELS = {len(PARTS)};
constexpr const char* CHANNEL_NAMES[MOST_CHANNELS] = {{{names}}};
{_parts(wiring)}

constexpr bool IS_VNH5019 = {str(wiring.vnh5019).lower()};
constexpr bool CURRENT_IS_SIGNED = {str(bool(wiring.current_sensor)).lower()};
constexpr float VOLTS_PER_AMP = {wiring.current_sensor or VNH5019_SENSOR};
constexpr float SUPPLY_DIVIDER = {wiring.supply_divider or 1.0};
constexpr float ANALOG_VOLTS = {board.volts};  // the analog inputs' full scale

}}  // namespace config
"""
