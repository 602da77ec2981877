"""The firmware's protocol.h, generated from the definition in `drivers/_wire/messages.py`."""

import struct
from collections.abc import Iterable
from typing import Any

from drivers._wire import messages as wire
from drivers._wire.messages import Field

_TYPES = {"B": "uint8_t", "H": "uint16_t", "I": "uint32_t", "h": "int16_t", "i": "int32_t"}
_TYPES |= {"?": "uint8_t", "f": "float"}
_CONSTANTS = {
    "uint8_t": ("VERSION", "SLOTS", "ARMED", "FAULT_JOINT", "FIRST_LIMITED",
                "FIRST_LIMITED_EXTENDED"),
    "int16_t": ("FULL_DUTY", "AMPERE", "VOLT"),
    "uint16_t": ("UNASKED",),
    "int32_t": ("NO_INDEX", "NO_READING"),
    "float": ("BEACON", "LONGEST_STEP", "SPEED_BANDWIDTH"),
}  # fmt: skip
_RECORDS = (
    *(wire.Header, wire.Identity, wire.Describe, wire.Description, wire.Extension, wire.Timing),
    *(wire.Settings, wire.Reply, wire.Travel, wire.Spring),
)
_ROOM = {"channels": "config::MOST_CHANNELS", "plain": "", "extended": ""}  # or one for each joint


def protocol() -> str:
    """The text of the file. The firmware speaks integer frames only."""
    constants = [
        f"constexpr {kind} {name} = {getattr(wire, name)};"
        for kind, names in _CONSTANTS.items()
        for name in names
    ]
    enums = [
        _enum(kind.__name__, kind.__members__.items())
        for kind in (wire.Kind, wire.Feature, wire.Option, wire.Answer)
    ]
    for name, words in (("Mode", wire.MODES), ("Fault", wire.FAULTS), ("Reset", wire.RESET_CAUSES)):
        enums.append(_enum(name, ((word or "none", k) for k, word in enumerate(words))))
    parts = [
        "// The wire protocol's messages, written by `rig firmware`. Numbers are little-endian.\n"
        '#pragma once\n\n#include <stdint.h>\n\n#include "config.h"\n#include "inline.h"',
        "namespace wire {",
        "\n".join(constants),
        *enums,
        *map(_record, _RECORDS),
        "// How many times each field that varies is there.\n"
        f"struct Shape {{\n  uint8_t {', '.join(wire.Shape._fields)};\n}};",
        "// In these, `each` visits the bytes that are on the wire, in their order.",
        *(_message(name, fields) for name, fields in wire.MESSAGES.items()),
        "}  // namespace wire\n",
    ]
    return "\n\n".join(parts)


def _enum(name: str, members: Iterable[tuple[str, int]]) -> str:
    """In mixed case, because board packages define many capital names as macros."""
    lines = [f"    {''.join(filter(str.isalnum, key.title()))} = {int(k)}," for key, k in members]
    return "\n".join([f"struct {name} {{", "  enum : uint8_t {", *lines, "  };", "};"])


def _declaration(name: str, kind: Any, room: str = "") -> str:
    code = wire.codes(kind)
    if code.endswith("s") and kind not in _RECORDS:
        return f"  char {name}[{code[:-1]}];"
    return f"  {kind.__name__ if kind in _RECORDS else _TYPES[code]} {name}{room and f'[{room}]'};"


def _record(record: Any) -> str:
    name, codes = record.__name__, wire.codes(record)
    # Packing slows an ARM, which then reads a byte at a time.
    packed = " __attribute__((packed))" * bool(set(codes) - set("if"))
    fields = [_declaration(*field) for field in record.__annotations__.items()]
    check = f'static_assert(sizeof({name}) == {struct.calcsize("<" + codes)}, "no padding");'
    return "\n".join([f"struct{packed} {name} {{", *fields, "};", check])


def _message(name: str, fields: Iterable[Field]) -> str:
    declarations, visits = [], []
    for field in (field for field in fields if wire.codes(field.type)):
        room = _ROOM.get(field.times, "config::JOINTS") if field.times else ""
        declarations.append(_declaration(field.name, field.type, room))
        size = str(struct.calcsize("<" + wire.codes(field.type)))
        size += f" * shape.{field.times}" if field.times else ""
        visits.append(f"    visit(&{field.name}, {size});")
    each = "  template <class Visit>\n  INLINE void each(const Shape& shape, Visit& visit) {"
    return "\n".join([f"struct {name} {{", *declarations, "", each, *visits, "  }", "};"])
