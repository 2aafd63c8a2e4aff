"""The two versions under comparison, and the scratch homes that they run in."""

import json
import os
import shlex
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build import CannotCheck

BACKENDS = ("linux_namespaces", "linux_landlock")
NOBODY = 65534
# What is stored differs for a user without root's rights, so root tries both.
USERS: list[int | None] = [None, NOBODY] if os.geteuid() == 0 else [None]

Tree = dict[str, str]
Ran = subprocess.CompletedProcess[str]


class Failed(Exception):
    """A step that a check builds on did not succeed."""


@dataclass(frozen=True)
class Version:
    source: Path
    binary: Path
    rustdoc: dict[str, Path]


@dataclass(frozen=True)
class Pair:
    release: Version
    current: Version
    scratch: Path

    def world(self, user: int | None = None) -> "World":
        return World(Path(tempfile.mkdtemp(dir=self.scratch)), user)

    def backends(self, user: int | None = None) -> Iterator[str]:
        """Those that this machine gives the release. In CI it must give both."""
        for backend in BACKENDS:
            ran = self.world(user).stockade(self.release, f"run --backend {backend} true")
            if ran.returncode == 0:
                yield backend
            elif os.environ.get("CI"):
                raise CannotCheck(f"{backend} is needed in CI: {ran.stderr.strip()}")
            else:
                print(f"skipped {backend}: {ran.stderr.strip()}")


class World:
    """A home with a workspace in it, and none of the caller's variables."""

    def __init__(self, home: Path, user: int | None) -> None:
        self.home, self.user = home, user
        # Stored paths escape both the percent sign and what is not UTF-8.
        self.workspace = home / "work 100%"
        self.state = home / ".local/state/stockade"
        self.workspace.mkdir()
        if user is not None:
            os.chown(home, user, user)
            os.chown(self.workspace, user, user)

    def options(self) -> dict[str, Any]:
        """How `subprocess` starts a program here."""
        return {
            "cwd": self.workspace,
            "env": {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"},
            "user": self.user,
            "group": self.user,
            "extra_groups": None if self.user is None else [],
            "umask": 0o022,
            "encoding": "utf-8",
            "errors": "surrogateescape",
        }

    def run(self, *words: str | Path, stdin: str = "") -> Ran:
        return subprocess.run(
            words, input=stdin, capture_output=True, timeout=120, **self.options()
        )

    def host(self, line: str) -> None:
        output(self.run("sh", "-ec", line))

    def stockade(self, version: Version, line: str, *words: str, stdin: str = "") -> Ran:
        """`line` is split as a shell would, and `words` follow it as they are."""
        return self.run(version.binary, *shlex.split(line), *words, stdin=stdin)

    def json(self, version: Version, line: str) -> Any:
        return parse(output(self.stockade(version, line)))

    def tree(self) -> Tree:
        """Each entry of the workspace, with its type, mode, names and contents."""
        paths = [path for path in self.workspace.rglob("*") if not path.match(".git/index")]
        return {str(path.relative_to(self.workspace)): _describe(path) for path in paths}


def _describe(path: Path) -> str:
    status = path.lstat()
    mode = stat.filemode(status.st_mode)
    if path.is_symlink():
        return f"{mode} {os.readlink(path)}"
    if path.is_file() and os.access(path, os.R_OK):
        return f"{mode} {status.st_nlink} {path.read_bytes()!r}"
    return mode


def output(ran: Ran) -> str:
    if ran.returncode != 0:
        command = shlex.join(map(str, ran.args))
        raise Failed(f"{command:.200} exited {ran.returncode}: {ran.stderr or ran.stdout:.500}")
    return ran.stdout


def parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise Failed(f"this is not JSON: {text[:200]!r}") from None


def tree_differences(expected: Tree, found: Tree) -> Iterator[str]:
    for path in sorted(expected.keys() | found.keys()):
        was, now = expected.get(path, "absent"), found.get(path, "absent")
        if was != now:
            yield f"{path!r} is {now:.80}, not {was:.80}"
