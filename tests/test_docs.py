"""The manual's examples run, and its links lead somewhere.

On each page, in order, in a new project: `python` blocks are run, as are the `rig` and `cd` lines
of `sh` blocks; `toml` blocks are read as part of a rig file. `console` blocks need a port or a
person, and only their commands' flags are checked. The words of a `text` block must be among those
just printed; its figures may differ in the last digit from one machine to another.
`<!-- preset: NAME -->` chooses the project.
"""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
import typer

import rig
from rig._file.warnings import warnings_for
from rig._presets.project import write_project
from rig.cli._main import application

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)
CODE = re.compile(r"`[^`\n]*`")
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def text(page):
    return page.read_text(encoding="utf-8")


def lines(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines()]


def wording(printed):
    return " ".join(re.sub(r"[\d.]*\d", "0", printed).split())


def read_as_rig(block):
    tables = tomllib.loads(block)
    if "mechanism" in tables:
        Path("example.toml").write_text(block, encoding="utf-8")
        return rig.load("example.toml")
    return rig.load("rig.toml", dict(dotted(tables)))


def dotted(tables):
    for name, table in tables.items():
        if name == "joint":
            for j, joint in enumerate(table if isinstance(table, list) else [table], 1):
                yield from ((f"joint.{j}.{key}", value) for key, value in joint.items())
        else:
            yield name, table


@pages
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    preset = re.search(r"<!-- preset: (\S+) -->", text(page))
    write_project(preset[1] if preset else "two-link", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_law", raising=False)
    names = {"__name__": "example"}
    for file, language, block in BLOCK.findall(text(page)):
        if file:
            Path(file).write_text(block, encoding="utf-8")
        if language == "python":
            exec(compile(block, page, "exec"), names)
        elif language == "toml":
            assert not warnings_for(read_as_rig(block))
        elif language == "text":
            assert wording(block) in wording(capsys.readouterr().out)
        for words in lines(block) if language == "sh" else ():
            if words[:1] == ["cd"] and Path(words[1]).is_dir():
                monkeypatch.chdir(words[1])
            elif words[:1] == ["rig"]:
                with pytest.raises(SystemExit) as ending:
                    application()(words[1:], prog_name="rig")
                assert not ending.value.code, shlex.join(words)


@pages
def test_the_commands_and_flags_exist(page):
    commands = typer.main.get_command(application()).commands
    shown = re.findall(r"(?m)(?:^\$ |^    |`|bin/)rig ([a-z]+)\b([^`\n]*)", text(page))
    for name, rest in shown:
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= flags | {"--help"}, name + rest


@pages
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", CODE.sub("", BLOCK.sub("", text(page)))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text(target))
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, link
