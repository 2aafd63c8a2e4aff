"""Exports a release from git's history, and builds what the checks compare."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TARGET = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
CACHE = TARGET / "tmp/compat"
PAGE = "docs/compatibility.md"
SEMVER_CHECKS = "cargo-semver-checks@0.51.0"
INSTALLING = threading.Lock()

# These give the dependencies the features that they have in the tests and under Clippy, so what
# was compiled for those is reused.
BUILD = ("build", "--bins", "--examples")
DOCUMENT = ("doc", "--no-deps", "--all-features", "--document-private-items")
# Cargo sees these change, and so never takes an earlier `cargo doc` for this one.
RUSTDOCFLAGS = "-Zunstable-options --output-format=json --document-hidden-items --cap-lints=allow"


class CannotCheck(Exception):
    """Something that the checks need is missing. The message has the recovery."""


@dataclass(frozen=True)
class Release:
    name: str
    commit: str


def releases(page: str) -> list[Release]:
    """The rows of the table under "Releases"."""
    section = page.partition("\n## Releases\n")[2].partition("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    found = [re.match(r"\| ([^|]+?) \| `([0-9a-f]{7,40})` \|", row) for row in rows]
    if not found or None in found:
        raise CannotCheck(f"write each row under Releases in {PAGE} as | NAME | `COMMIT` | ...")
    return [Release(row[1], row[2]) for row in found if row]


def export(release: Release) -> Path:
    """The release's source, in a directory that also keeps what is built from it."""
    git = ["git", "-C", str(CHECKOUT)]
    lookup = [*git, "rev-parse", "--verify", "--quiet", f"{release.commit}^{{commit}}"]
    commit = subprocess.run(lookup, capture_output=True, text=True).stdout.strip()
    if not commit:
        raise CannotCheck(
            f"commit {release.commit}, release {release.name} in {PAGE}, is not in this checkout; "
            "in a shallow clone run `git fetch --unshallow`, and otherwise clone the repository"
        )
    source = CACHE / commit
    if not source.exists():
        part = source.with_suffix(".part")
        shutil.rmtree(part, ignore_errors=True)
        part.mkdir(parents=True)
        archive = subprocess.run([*git, "archive", commit], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", part], input=archive.stdout, check=True)
        part.rename(source)
    return source


def binary(source: Path) -> Path:
    """The `stockade` command of a source tree, in a debug build."""
    return _built(source, BUILD, ["debug/stockade"])[0]


def rustdoc(source: Path, crates: Sequence[str]) -> dict[str, Path]:
    """Rustdoc's JSON for each of these crates of a source tree."""
    products = [f"doc/{crate.replace('-', '_')}.json" for crate in crates]
    return dict(zip(crates, _built(source, DOCUMENT, products), strict=True)) if crates else {}


def semver_checks() -> Path:
    """Installs cargo-semver-checks if need be. Its version has to know this rustdoc's JSON."""
    root = CACHE / SEMVER_CHECKS
    program = root / "bin/cargo-semver-checks"
    with INSTALLING:
        if not program.exists():
            print(f"installing {SEMVER_CHECKS}, which takes minutes", file=sys.stderr)
            # Optimising it would take far longer than it runs for.
            profile = ["debug=false", "incremental=false", 'package."*".opt-level=0']
            command: list[str | Path] = [
                *("cargo", "install", "--quiet", "--locked", "--debug", SEMVER_CHECKS),
                *("--root", root, "--target-dir", root / "target"),
                *(f"--config=profile.dev.{each}" for each in profile),
            ]
            subprocess.run(command, check=True)
            shutil.rmtree(root / "target")
    return program


def _built(source: Path, arguments: tuple[str, ...], products: list[str]) -> list[Path]:
    if source == CHECKOUT:
        _cargo(CHECKOUT, TARGET, arguments)
        return [TARGET / product for product in products]
    # Cargo names a workspace's own crates alike wherever the workspace lies, and judges them fresh
    # by their files' times. In one target directory, either tree could be given the other's code.
    target = source / "target"
    kept = [source / "built" / _toolchain() / product for product in products]
    if not all(path.exists() for path in kept):
        _copy_units(_cargo(CHECKOUT, TARGET, arguments), target)
        _cargo(source, target, arguments)
        for product, path in zip(products, kept, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            (target / product).rename(path)
        shutil.rmtree(target)
    return kept


def _toolchain() -> str:
    """Rustdoc's JSON has another format with each version."""
    return subprocess.check_output(["rustc", "--version"], text=True).split()[1]


@functools.cache
def _cargo(source: Path, target: Path, arguments: tuple[str, ...]) -> set[str]:
    """Runs Cargo once, and returns the hashes in the names of the registry's crates it used."""
    command = ["cargo", arguments[0], "--locked", "--message-format=json-render-diagnostics"]
    rustdoc = Path(__file__).with_name("rustdoc")
    variables = {**os.environ, "CARGO_TARGET_DIR": str(target), "RUSTDOC": str(rustdoc)}
    variables["RUSTDOCFLAGS"] = RUSTDOCFLAGS
    lines = subprocess.check_output([*command, *arguments[1:]], cwd=source, env=variables)
    units: set[str] = set()
    for message in map(json.loads, lines.splitlines()):
        if message.get("package_id", "").startswith("registry+"):
            for path in [*message.get("filenames", []), message.get("out_dir", "")]:
                units.update(re.findall(r"-([0-9a-f]{16})\b", path.removeprefix(str(target))))
    return units


def _copy_units(units: set[str], target: Path) -> None:
    """Copies compiled dependencies. Cargo compiles again any that do not fit."""
    for part in ("deps", "build", ".fingerprint"):
        (target / "debug" / part).mkdir(parents=True, exist_ok=True)
        entries = (TARGET / "debug" / part).iterdir()
        wanted = [entry for entry in entries if entry.stem.rpartition("-")[2] in units]
        if wanted:
            subprocess.run(["cp", "-a", *wanted, target / "debug" / part], check=True)
