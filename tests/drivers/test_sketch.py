"""`rig firmware`: the wiring, the sketch and the upload."""

import contextlib
import os
import shutil
import threading
from pathlib import Path

import pytest

from drivers._sketch import sketch, toolchain
from drivers._sketch.boards import BOARDS
from drivers._sketch.wiring import cautions, wiring_of
from rig._errors import RigError
from rig._presets.project import preset_path
from sim._firmware.twin import FirmwareTwin
from tests.support.native import SENSORS, flash_image, make_bench, need_emulator
from tests.support.rigs import preset
from tests.support.runs import rig_command
from tests.support.systems import posix_only

UNO = {"driver.board": "uno", "driver.bridge": "pwm-dir"}
EVERYTHING = SENSORS | {"driver.bridge": "vnh5019", "joint.1.encoder.home": "index"}


def wiring(changes=None):
    return wiring_of(make_bench(changes=UNO | (changes or {})))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"driver.board": None}, r"driver\.board: is missing.*pico, uno, nano"),
        ({"driver.board": "unno"}, "Did you mean 'uno'"),
        ({"driver.bridge": None}, r"driver\.bridge: is missing.*vnh5019"),
        ({"driver.kind": "sim", "driver.board": None, "driver.bridge": None}, r"driver\.kind"),
        ({"driver.baud": 921600}, r"driver\.baud.*500000"),
        ({"driver.on_board": True}, r"driver\.on_board.*uno.*pico"),
        ({"driver.baud": 9_000_000}, r"driver\.baud"),
        ({"driver.current_sensor": "185 mV"}, "wrong unit"),
        ({"driver.supply_divider": 2}, "over 5 V"),
        ({"driver.supply_divider": 5, "joint.2.encoder.home": "index"}, "needs A2"),
        ({"joint.2.motor.mode": "current"}, r"driver\.current_sensor"),
        ({"joint.1.motor.mode": "torque"}, r"joint\.1\.motor\.mode"),
        ({"joint.2.encoder": None}, r"joint\.2\.encoder\.counts_per_rev"),
    ],
)
def test_a_rig_that_the_firmware_cannot_serve_is_refused(changes, words):
    with pytest.raises(RigError, match=words):
        wiring(changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"joint.1.motor.torque_constant": None}, "torque_constant"),
        ({"sim.position": [1e6, 0]}, r"sim\.position"),
    ],
)
def test_a_rig_that_cannot_be_emulated_is_refused(changes, words):
    need_emulator()
    with pytest.raises(RigError, match=words):
        FirmwareTwin(make_bench(changes=SENSORS | changes))


@pytest.mark.parametrize("board", BOARDS)
def test_no_pin_has_two_uses(board):
    pins = [pin for pin, _ in wiring(EVERYTHING | {"driver.board": board}).connections()]
    assert len(set(pins)) == len(pins) == 17


def test_the_manual_gives_the_pins_that_the_sketch_uses():
    page = (Path(__file__).parents[2] / "docs" / "firmware.md").read_text(encoding="utf-8")
    boards = [BOARDS[name] for name in ("uno", "mega", "leonardo")]
    for i in range(2):
        lines = " | ".join(f"{board.encoder_a[i]}, {board.encoder_b[i]}" for board in boards)
        assert f"| Encoder {i + 1} A, B | {lines} |" in page
    assert " | ".join(", ".join(board.encoder_index) for board in boards) in page
    page, pico = (Path(__file__).parents[2] / "docs" / "pico.md").read_text("utf-8"), BOARDS["pico"]
    for pins in (pico.encoder_a, pico.encoder_b, pico.pwm, pico.bridge_a, pico.bridge_b):
        assert f"| {' | '.join(pins)} |" in page


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"driver.bridge": "vnh5019"}, "between_pulses"),
        ({"joint.1.motor.off": "coast"}, "will brake"),
        ({"joint.2.limits.current": 2}, "joint.2.limits.current"),
        ({"joint.1.limits.speed": 39}, "up to 38.3 rad/s"),
        ({"driver.board": "pico"}, "5 V destroys"),
        ({"sensor": [{"name": "a", "kind": "torque", "joint": 1, "channel": "HX711"}]}, "'hx711'"),
    ],
)
def test_what_the_parts_cannot_do_is_pointed_out(changes, words):
    bench = make_bench(changes=UNO | {"joint.1.limits.speed": 38})
    assert cautions(bench, wiring_of(bench)) == []
    bench = bench.replace(changes)
    assert words in cautions(bench, wiring_of(bench))[0]


def test_a_users_edit_is_kept_unless_they_say_otherwise(tmp_path):
    main = sketch.write(wiring(), tmp_path / "arm")
    assert main == sketch.write(wiring(), tmp_path / "arm") == tmp_path / "arm" / "arm.ino"
    main.write_text("// mine")
    with pytest.raises(RigError, match="--overwrite"):
        sketch.write(wiring(), tmp_path / "arm")
    assert main.read_text() == "// mine"
    assert "setup()" in sketch.write(wiring(), tmp_path / "arm", overwrite=True).read_text()


@pytest.mark.parametrize(
    ("name", "words"), [("my arm", "name"), ("taken", "another sketch"), ("file", "another folder")]
)
def test_an_unfit_folder_is_refused(tmp_path, name, words):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "blink.ino").touch()
    (tmp_path / "file").touch()
    with pytest.raises(RigError, match=words):
        sketch.write(wiring(), tmp_path / name)
    assert len(list(tmp_path.rglob("*"))) == 3


def test_missing_tools_and_ports_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RigError, match=r"arduino-cli.*apt install gcc-avr"):
        toolchain.build(wiring({"driver.supply_divider": 77}))
    with pytest.raises(RigError, match="avrdude"):
        toolchain.upload(wiring(), tmp_path / "x.hex", str(tmp_path))
    with pytest.raises(RigError, match="no port"):
        toolchain.check_upload(wiring(), str(tmp_path / "absent"))


def serve_bootloader(port, flash):
    """The part of STK500 version 1 that an Uno's bootloader answers."""
    lengths = {0x41: 1, 0x42: 20, 0x45: 5, 0x55: 2, 0x56: 4, 0x64: 3, 0x74: 3}
    address = 0
    with contextlib.suppress(OSError), open(port, "rb", closefd=False) as stream:
        while command := stream.read(1):
            fields, answer = stream.read(lengths.get(command[0], 0)), b""
            size = int.from_bytes(fields[:2])
            if command == b"U":
                address = 2 * int.from_bytes(fields, "little")
            elif command == b"d":
                flash[address : address + size] = stream.read(size)
            else:
                fixed = {b"A": b"\x04", b"V": b"\0", b"u": b"\x1e\x95\x0f"}
                answer = flash[address : address + size] if command == b"t" else fixed.get(command)
            stream.read(1)
            os.write(port, b"\x14" + (answer or b"") + b"\x10")


@posix_only
def test_the_command_writes_builds_and_uploads(tmp_path):
    need_emulator()
    if not shutil.which("avrdude"):
        pytest.skip("needs the Debian package avrdude")
    ours, theirs = os.openpty()
    flash = bytearray(b"\xff" * 32768)
    bootloader = threading.Thread(target=serve_bootloader, args=(ours, flash))
    bootloader.start()
    keys = UNO | SENSORS
    settings = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
    rig_file, folder = preset_path("two-link"), tmp_path / "arm"
    try:
        done = rig_command("firmware", rig_file, folder, "--upload", os.ttyname(theirs), *settings)
    finally:
        os.close(theirs)
        bootloader.join()
        os.close(ours)
    assert done.returncode == 0, done.stderr
    assert "D9   bridge 1 PWM" in done.stdout and (folder / "arm.ino").exists()
    image = flash_image(wiring_of(preset("two-link", keys)))
    assert len(image) > 4000 and flash.startswith(image)
