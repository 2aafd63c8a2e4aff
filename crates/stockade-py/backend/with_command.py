"""Maturin's build backend, with the `stockade` command added to the wheel.

Maturin packs either an extension or a program. An entry point could call into the extension, but
starting Python takes several times as long as a whole run.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import get_requires_for_build_wheel as get_requires_for_build_wheel

# Maturin packs the directory of this name, and installers put its `scripts` on PATH.
DATA = Path("stockade._native.data")


class UnsupportedOperation(Exception):
    """Build front ends know this class by its name."""


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    # Maturin would leave out the workspace's other crates, which its lock file needs.
    raise UnsupportedOperation("scripts/release makes the source distribution")


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # scripts/release has built the release form already.
    ready = os.environ.get("STOCKADE_WHEEL_COMMAND")
    command = ready or build_command(maturin.get_maturin_pep517_args(config_settings))
    try:
        (DATA / "scripts").mkdir(parents=True, exist_ok=True)
        shutil.copy(command, DATA / "scripts")
        shutil.copy(Path(__file__).parents[2] / "stockade-cli/stockade-sh", DATA / "scripts")
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        shutil.rmtree(DATA, ignore_errors=True)


def build_command(maturin_arguments: list[str]) -> str:
    """Builds the command for the extension's profile and target, and returns its path."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    chosen, _ = parser.parse_known_args(maturin_arguments)
    # With both packages named, their dependencies get one set of features and are built once.
    packages = ["--package=stockade-cli", "--package=stockade-py"]
    cargo = ["cargo", "build", "--locked", *packages, "--bin=stockade"]
    cargo += [f"--{name}={value}" for name, value in vars(chosen).items() if value]
    lines = subprocess.check_output([*cargo, "--message-format=json-render-diagnostics"])
    built = (json.loads(line).get("executable") for line in lines.splitlines())
    return str(next(filter(None, built)))
