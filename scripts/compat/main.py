"""Checks this checkout against each release in docs/compatibility.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import build
import drafts
import flags
import journals
import mcp_tools
import policies
import python_names
import rust
import scenarios
from stand_ins import STATE, StandIn, filtered, first, in_python, in_rustdoc, wrapped
from world import Failed, Pair, Version


class Check(NamedTuple):
    breaks: Callable[[Pair], Iterator[str]]
    controls: dict[str, StandIn]
    """Each stand-in, by words of the break that the check has to find in it."""


FORGET_LINKS = f"find {STATE}/drafts -type l -name dangling -delete"
FORGET_JOURNAL = f"rm -f {STATE}/drafts/*/.preparing.json"
CHECKS = {
    "drafts": Check(drafts.check, {"'dangling' is absent": first(FORGET_LINKS)}),
    "journals": Check(journals.check, {".stockade-": first(FORGET_JOURNAL)}),
    "trust": Check(
        policies.check_trust,
        {
            "E_SANDBOX_DENIED": first(f"rm -rf {STATE}/trust"),
            "not refused after its text changed": first("real trust > /dev/null"),
        },
    ),
    "policy-keys": Check(
        policies.check_keys, {"cpus = 1": first("grep -q ^cpus stockade.toml && exit 125")}
    ),
    "flags": Check(flags.check, {"run -q`": first('[ "$2" = -q ] && exit 125')}),
    "scenarios": Check(
        scenarios.check,
        {
            "exits 1, not 3": wrapped('real "$@" || exit 1'),
            ".usage.wall_ms is gone": filtered("s/wall_ms/elapsed_ms/"),
            ".exit_code is no longer an integer": filtered(r's/\("exit_code": *\)0/\1"0"/'),
        },
    ),
    "mcp-inputs": Check(
        mcp_tools.check_inputs,
        {
            "exec.cwd is gone": filtered('s/"cwd":/"directory":/'),
            "exec.tty is now required": filtered(r's/"required":\["arm"/&,"tty"/'),
        },
    ),
    "mcp-results": Check(
        mcp_tools.check_results, {".interpreter is gone": filtered('s/"interpreter":/"shell":/')}
    ),
    "python": Check(
        python_names.check,
        {
            "stockade.apply takes force": in_python("_drafts.py", "force", "overwrite"),
            "usage.cpu_ms exists": in_python("_records.py", "cpu_ms", "processor_ms"),
        },
    ),
    "rust-semver": Check(
        rust.check_semver,
        {"inherent_method_missing": in_rustdoc('"name": "detect"', '"name": "probe"')},
    ),
    "rust-types": Check(
        rust.check_types,
        {
            "GrantSet is gone": in_rustdoc('"name": "GrantSet"', '"name": "Grants"'),
            "has another type": in_rustdoc('"primitive": "bool"', '"primitive": "u8"'),
        },
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-compat", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := [name for name in names if name not in CHECKS]:
        parser.error(f"there is no check {unknown[0]}; choose from {', '.join(CHECKS)}")
    releases = build.releases((build.CHECKOUT / build.PAGE).read_text())
    sources = {release: build.export(release) for release in releases}
    crates = rust.CRATES if any(name.startswith("rust-") for name in names) else ()
    if "rust-semver" in names:
        # The other checks keep one core busy at most.
        threading.Thread(target=build.semver_checks).start()
    # An unprivileged user has to reach it, and /tmp may have no extended attributes.
    scratch = Path(tempfile.mkdtemp(prefix="stockade-compat-", dir="/var/tmp"))
    passed = []
    try:
        os.umask(0o022)
        scratch.chmod(0o755)
        current = _version(build.CHECKOUT, scratch / "current", crates)
        for release, source in sources.items():
            pair = Pair(_version(source, scratch / release.commit, crates), current, scratch)
            print(f"release {release.name}, commit {release.commit}", flush=True)
            passed += [_passes(name, pair) for name in names]
    finally:
        subprocess.run(["chmod", "-R", "u+rwx", scratch])
        shutil.rmtree(scratch)
    print(f"compatibility: {passed.count(True)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


def _version(source: Path, directory: Path, crates: tuple[str, ...]) -> Version:
    # Alone in a directory, so that neither version finds a guest runtime beside it.
    directory.mkdir()
    binary = Path(shutil.copy(build.binary(source), directory))
    binary.chmod(0o755)
    return Version(source, binary, build.rustdoc(source, crates))


def _passes(name: str, pair: Pair) -> bool:
    began = time.monotonic()
    breaks = list(_breaks(name, pair)) or list(_missed(name, pair))
    verdict = "FAILED" if breaks else "ok"
    print(f"  {name}: {verdict} ({time.monotonic() - began:.0f} s)")
    print("".join(f"    {each}\n" for each in breaks), end="", flush=True)
    return not breaks


def _breaks(name: str, pair: Pair) -> Iterator[str]:
    try:
        yield from CHECKS[name].breaks(pair)
    except (Failed, subprocess.TimeoutExpired) as error:
        yield str(error)
    except (KeyError, TypeError) as error:
        yield f"an answer lacks what the check reads: {error!r}"


def _missed(name: str, pair: Pair) -> Iterator[str]:
    for words, stand_in in CHECKS[name].controls.items():
        broken = replace(pair, current=stand_in(pair.current, pair.scratch))
        if not any(words in each for each in _breaks(name, broken)):
            yield f"in a broken stand-in, the check did not find: {words}"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (build.CannotCheck, Failed, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot check compatibility: {error}")
