"""Exports a release from git's history, and builds what the checks compare."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TARGET = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
CACHE = TARGET / "tmp/compat"
PAGE = "docs/compatibility.md"
SEMVER_CHECKS = "cargo-semver-checks@0.51.0"

# With the examples, Cargo chooses the features that the tests do, so their build is reused.
BUILD = ["build", "--bins", "--examples"]
# Private and hidden items too, since cargo-semver-checks asks for them.
RUSTDOC_JSON = [
    *("-Zunstable-options", "--output-format=json", "--cap-lints=allow"),
    *("--document-private-items", "--document-hidden-items"),
]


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
    return _built(source, BUILD, "debug/stockade")


def rustdoc(source: Path, crate: str) -> Path:
    """Rustdoc's JSON for one crate of a source tree."""
    arguments = ["rustdoc", "--lib", "--all-features", "--package", crate, "--", *RUSTDOC_JSON]
    return _built(source, arguments, f"doc/{crate.replace('-', '_')}.json")


def semver_checks() -> Path:
    """Installs cargo-semver-checks if need be. Its version has to know this rustdoc's JSON."""
    root = CACHE / SEMVER_CHECKS
    program = root / "bin/cargo-semver-checks"
    if not program.exists():
        # Optimising it would take far longer than it runs for.
        profile = ["profile.dev.debug=false", 'profile.dev.package."*".opt-level=0']
        command = ["cargo", "install", "--locked", "--debug", "--root", str(root), SEMVER_CHECKS]
        subprocess.run([*command, *(f"--config={each}" for each in profile)], check=True)
    return program


def _built(source: Path, arguments: list[str], product: str) -> Path:
    if source == CHECKOUT:
        _cargo(CHECKOUT, TARGET, arguments)
        return TARGET / product
    # Cargo names a workspace's own crates alike wherever the workspace lies, and judges them fresh
    # by their files' times. In one target directory, either tree could be given the other's code.
    target = source / "target"
    kept = source / "built" / _toolchain() / Path(product).name
    if not kept.exists():
        _copy_units(_cargo(CHECKOUT, TARGET, arguments), target)
        _cargo(source, target, arguments)
        kept.parent.mkdir(parents=True, exist_ok=True)
        (target / product).rename(kept)
        shutil.rmtree(target)
    return kept


def _toolchain() -> str:
    """Rustdoc's JSON has another format with each version."""
    return subprocess.check_output(["rustc", "--version"], text=True).split()[1]


def _cargo(source: Path, target: Path, arguments: list[str]) -> set[str]:
    """Runs Cargo, and returns the hashes in the names of the registry's crates that it used."""
    command = ["cargo", arguments[0], "--locked", "--message-format=json-render-diagnostics"]
    rustdoc = Path(__file__).with_name("rustdoc")
    variables = {**os.environ, "CARGO_TARGET_DIR": str(target), "RUSTDOC": str(rustdoc)}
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
