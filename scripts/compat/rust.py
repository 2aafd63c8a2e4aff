"""The Rust interface: cargo-semver-checks, and two things that it does not look at."""

import functools
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from build import semver_checks
from world import Pair

# `stockade` exports the types of `stockade-policy`, and the tool sees one crate at a time.
CRATES = ("stockade", "stockade-policy")


def check_semver(pair: Pair) -> Iterator[str]:
    for crate in CRATES:
        command: list[str | Path] = [
            *(semver_checks(), "semver-checks", "--color=never"),
            # Whatever the version numbers say, things may be added and nothing may break.
            "--release-type=minor",
            *("--baseline-rustdoc", pair.release.rustdoc[crate]),
            *("--current-rustdoc", pair.current.rustdoc[crate]),
        ]
        ran = subprocess.run(command, capture_output=True, text=True)
        if ran.returncode != 0:
            yield f"{crate}:\n{ran.stdout}{ran.stderr}"


def check_types(pair: Pair) -> Iterator[str]:
    """Names exported from another crate, and the types of parameters, results and fields."""
    for crate in CRATES:
        old, new = (_types(version.rustdoc[crate]) for version in (pair.release, pair.current))
        for path, was in old.items():
            if path not in new and "::" not in path:
                yield f"{crate}::{path} is gone"
            elif was is not None and new.get(path) not in (None, was):
                yield f"{crate}::{path} has another type"


@functools.cache
def _types(rustdoc: Path) -> dict[str, Any]:
    crate = json.loads(rustdoc.read_text())
    index = crate["index"]

    def walk(number: int, prefix: str, is_inherited: bool) -> Iterator[tuple[str, Any]]:
        item = index.get(str(number))
        if not item or "doc(hidden)" in str(item["attrs"]):
            return
        ((kind, inner),) = item["inner"].items()
        if kind == "impl":
            for member in [] if inner["trait"] else inner["items"]:
                yield from walk(member, prefix, False)
        elif item["visibility"] != "public" and not is_inherited:
            return
        elif kind == "use" and inner["is_glob"]:
            for member in _members(index.get(str(inner["id"]), {}).get("inner")):
                yield from walk(member, prefix, False)
        elif kind == "use":
            yield prefix + inner["name"], None
            yield from walk(inner["id"], prefix, False)
        else:
            path = prefix + item["name"]
            yield path, _type(kind, inner)
            for member in _members(inner):
                yield from walk(member, f"{path}::", kind in ("enum", "variant", "trait"))

    top = _members(index[str(crate["root"])]["inner"])
    return dict(pair for number in top for pair in walk(number, "", False))


def _members(inner: Any) -> Iterator[int]:
    for key, value in inner.items() if isinstance(inner, dict) else ():
        if key in ("items", "impls", "variants", "fields", "tuple"):
            yield from (each for each in value if isinstance(each, int))
        elif key in ("module", "kind", "plain", "struct"):
            yield from _members(value)


def _type(kind: str, inner: Any) -> Any:
    if kind == "function":
        inputs = [each for _, each in inner["sig"]["inputs"]]
        return _without_places([inputs, inner["sig"]["output"], inner["generics"]])
    if kind in ("constant", "assoc_const", "static", "type_alias"):
        return _without_places(inner["type"])
    return _without_places(inner) if kind == "struct_field" else None


def _without_places(value: Any) -> Any:
    """A type is the same wherever it is defined, and however it was imported."""
    if isinstance(value, list):
        return [_without_places(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_places(each) for key, each in value.items() if key != "id"}
    return value.rpartition("::")[2] if isinstance(value, str) else value
