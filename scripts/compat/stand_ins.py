"""This version with one thing broken, by which each check shows that it can fail."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from python_names import PACKAGE
from world import Failed, Version

StandIn = Callable[[Version, Path], Version]
STATE = '"$HOME"/.local/state/stockade'


def wrapped(script: str) -> StandIn:
    """A shell script, in which `real` is the command."""

    def make(version: Version, scratch: Path) -> Version:
        path = _directory(scratch) / "stockade"
        path.write_text(
            f'#!/bin/sh\nreal() {{ {shlex.quote(str(version.binary))} "$@"; }}\n{script}'
        )
        path.chmod(0o755)
        return replace(version, binary=path)

    return make


def first(line: str) -> StandIn:
    return wrapped(f'{line}\nreal "$@"')


def filtered(expression: str) -> StandIn:
    """Its output goes through sed, and its status is kept."""
    edit = f"sed -u {shlex.quote(expression)}"
    return wrapped(f'{{ real "$@"; echo $? > ~/status; }} | {edit}\nexit "$(cat ~/status)"')


def in_python(file: str, old: str, new: str) -> StandIn:
    def make(version: Version, scratch: Path) -> Version:
        source = _directory(scratch)
        path = shutil.copytree(version.source / PACKAGE, source / PACKAGE) / file
        path.write_text(_replaced(path.read_text(), old, new))
        return replace(version, source=source)

    return make


def in_rustdoc(old: str, new: str) -> StandIn:
    def make(version: Version, scratch: Path) -> Version:
        path = _directory(scratch) / "stockade.json"
        text = json.dumps(json.loads(version.rustdoc["stockade"].read_text()))
        path.write_text(_replaced(text, old, new))
        return replace(version, rustdoc={**version.rustdoc, "stockade": path})

    return make


def _directory(scratch: Path) -> Path:
    directory = Path(tempfile.mkdtemp(dir=scratch))
    directory.chmod(0o755)
    return directory


def _replaced(text: str, old: str, new: str) -> str:
    if old not in text:
        raise Failed(f"a stand-in replaces {old!r}, which is not there: give it other text")
    return text.replace(old, new)
