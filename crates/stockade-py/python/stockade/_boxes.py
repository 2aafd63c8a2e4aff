"""A sandbox that stays up."""

import json
import pathlib
import weakref
from collections.abc import Sequence
from typing import Self, Unpack

from ._calls import Work, blocking, sandbox
from ._native import Cancellation, Session
from ._options import BoxOptions, CommandOptions, Path, flags
from ._records import Result
from ._runs import as_bytes, as_input, words_of


class Box:
    """Its commands share one draft, home, /tmp, loopback, process table and set of ceilings.

    It ends when it is closed, and with this program. Without a `name` nothing of it is kept. With
    one, its draft stays, and a box of that name that is up already is joined and left up.
    """

    def __init__(self, name: str | None = None, **options: Unpack[BoxOptions]) -> None:
        self._hold(blocking(opening(name, options)))

    def _hold(self, session: Session) -> None:
        self._session = session
        self._close = weakref.finalize(self, session.close)

    @classmethod
    def _of(cls, session: Session) -> Self:
        box = cls.__new__(cls)
        box._hold(session)
        return box

    @property
    def name(self) -> str:
        """Also the name of its draft, for `diff`, `apply` and `discard`."""
        return self._session.name()

    @property
    def workspace(self) -> pathlib.Path:
        return pathlib.Path(self._session.workspace())

    def run(self, argv: Sequence[Path], **options: Unpack[CommandOptions]) -> Result:
        """Runs a program in the box, and captures its output."""
        return blocking(running(self._session, "run", words_of(argv), options))

    def sh(self, line: str, **options: Unpack[CommandOptions]) -> Result:
        """Hands a line, unchanged, to a shell in the box."""
        return blocking(running(self._session, "sh", [line], options))

    def read_file(self, path: Path) -> bytes:
        """A relative path starts at the top of the workspace. No link is followed."""
        return self._session.read_file(path)

    def write_file(self, path: Path, contents: str | bytes) -> None:
        """Makes or replaces a file, and the directories above it."""
        self._session.write_file(path, as_bytes(contents))

    def fork(self, name: str | None = None) -> Self:
        """A new box with the same options, that starts with the files that this one has now."""
        return self._of(blocking(lambda _: self._session.fork(sandbox(), name)))

    def close(self) -> None:
        """Ends its processes, if this program started it."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def opening(name: str | None, options: BoxOptions) -> Work[Session]:
    given = flags(options, BoxOptions.__optional_keys__)
    return lambda _: Session(sandbox(), name, given)


def running(
    session: Session, subcommand: str, words: list[str], options: CommandOptions
) -> Work[Result]:
    """Takes the arguments as they are now, and returns what runs them."""
    rest = options.copy()
    cwd, stdin = rest.pop("cwd", None), as_input(rest.pop("stdin", None))
    given = flags(rest, CommandOptions.__optional_keys__)

    def work(cancellation: Cancellation) -> Result:
        answer, *streams = session.run(subcommand, given, words, cwd, stdin, cancellation)
        return Result(json.loads(answer), *streams)

    return work
