"""The command line's JSON documents, with their fields as attributes."""

import base64
import copy
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar


class Record:
    """A JSON object. A field that the JSON may leave out has a default in the class."""

    # The type of each field that holds an object, or a list of them.
    _parts: ClassVar[dict[str, type["Record"]]] = {}

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        for name, value in document.items():
            setattr(self, name, _wrap(value, self._parts.get(name, Record)))

    def to_dict(self) -> dict[str, Any]:
        """The fields as the command line prints them."""
        return copy.deepcopy(self._document)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._document)
        return f"{type(self).__name__}({fields})"


def _wrap(value: Any, kind: type[Record]) -> Any:
    if isinstance(value, list):
        return [_wrap(item, kind) for item in value]
    return kind(value) if isinstance(value, dict) else value


class Truncated(Record):
    stdout: int
    stderr: int


class Usage(Record):
    wall_ms: int | None
    cpu_ms: int | None
    peak_memory_bytes: int | None
    peak_rss_bytes: int | None
    fuel: int | None = None


class Exemption(Record):
    subject: str
    why: str


class Assurance(Record):
    """Whether one guarantee held. It is true only if it did."""

    _parts = {"exceptions": Exemption}
    held: bool
    by: str | None = None
    reason: str | None = None
    why: str | None = None
    exceptions: Sequence[Exemption] = ()

    def __bool__(self) -> bool:
        return self.held


class Guarantees(Record):
    """Every axis, as an attribute or by its name. Iterating gives the names."""

    filesystem: Assurance
    paths: Assurance
    network: Assurance
    process_tree: Assurance
    user: Assurance
    resources: Assurance

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        vars(self).update((axis, Assurance(answer)) for axis, answer in document.items())

    def __getitem__(self, axis: str) -> Assurance:
        return Assurance(self._document[axis])

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)


class Change(Record):
    path: str
    kind: str


class Counts(Record):
    added: int
    modified: int
    deleted: int


class Changes(Counts):
    _parts = {"paths": Change}
    draft: str | None
    ignored: int = 0
    paths: list[Change]
    notes: Sequence[str] = ()


class Denial(Record):
    kind: str
    subject: str
    recovery: str
    recovery_args: list[str]


class Secret(Record):
    name: str
    destinations: list[str]


class Runner(Record):
    program: str
    source: str


_OWN_FORMS = ("files", "interactor")


def _contents(held: dict[str, str]) -> bytes:
    return held["text"].encode() if "text" in held else base64.b64decode(held["base64"])


class Result(Record):
    """A command that ran, however it ended."""

    _parts = {
        "truncated": Truncated,
        "usage": Usage,
        "guarantees": Guarantees,
        "changes": Changes,
        "applied": Changes,
        "denials": Denial,
        "secrets": Secret,
        "runner": Runner,
    }
    schema: int
    arm: str
    backend: str
    status: str
    exit_code: int | None = None
    signal: int | None = None
    message: str | None = None
    stdout: str
    stderr: str
    truncated: Truncated
    usage: Usage
    guarantees: Guarantees
    statement: str
    env: list[str]
    changes: Changes
    applied: Changes | None = None
    denials: list[Denial]
    destinations: list[str]
    secrets: Sequence[Secret] = ()
    allowed: Sequence[str] = ()
    runner: Runner | None
    notes: Sequence[str] = ()
    files: dict[str, bytes] | None = None
    """What `fetch` asked for."""
    interactor: "Result | None" = None
    id: str | int | None = None
    """In a batch, the id of its line."""
    line: int | None = None
    """In a batch, the number of its line, from 1."""

    def __init__(self, document: dict[str, Any], stdout: bytes, stderr: bytes) -> None:
        super().__init__({name: it for name, it in document.items() if name not in _OWN_FORMS})
        self._document = document
        self.stdout_bytes, self.stderr_bytes = stdout, stderr
        if "files" in document:
            self.files = {name: _contents(held) for name, held in document["files"].items()}
        if other := document.get("interactor"):
            self.interactor = Result(other, b"", other["stderr"].encode())

    @property
    def success(self) -> bool:
        """Whether the command exited with code 0."""
        return self.exit_code == 0


class Draft(Record):
    """One entry of `stockade drafts`."""

    draft: str
    named: bool
    age_seconds: int | None
    size_bytes: int
    command: list[str]
    only_ignored: bool
    cut_off: bool
    unreadable: str | None = None


class FileChange(Change):
    type: str
    old_mode: str | None
    new_mode: str | None
    insertions: int | None
    deletions: int | None
    binary: bool
    ignored: bool
    sensitive: bool
    conflict: bool


class Fold(Counts):
    reason: str
    paths: list[str]


class Diff(Counts):
    """A draft's changes against the real tree as it is now."""

    _parts = {"paths": FileChange, "folded": Fold}
    draft: str
    paths: list[FileChange]
    folded: list[Fold]
    sensitive: list[str]
    conflicts: list[str]
    unreadable: list[str]
    git: list[Record]

    def __init__(self, document: dict[str, Any], patch: bytes) -> None:
        super().__init__(document)
        self.patch_bytes = patch

    @property
    def patch(self) -> str:
        """The patch for reading. `git apply` should be given `patch_bytes`."""
        return self.patch_bytes.decode(errors="replace")


class LeftOut(Record):
    reason: str
    count: int
    paths: list[str]


class Applied(Changes):
    """What is now in the real tree, and what stays in the draft."""

    _parts = {"paths": Change, "left_out": LeftOut}
    left_out: list[LeftOut]
    resumed: bool


class Undone(Changes):
    """What an undo changed in the real tree, and the draft that keeps what it replaced."""

    kept_in: str | None
