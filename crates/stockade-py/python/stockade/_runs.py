"""`run`, `sh` and `python`."""

import json
import os
from collections.abc import Sequence
from typing import Unpack

from ._calls import Work, blocking, sandbox
from ._errors import InvalidArgsError
from ._native import Cancellation
from ._options import Input, Path, RunOptions, flags
from ._records import Result


def run(argv: Sequence[Path], **options: Unpack[RunOptions]) -> Result:
    """Runs a program confined, as `stockade run` does, and captures its output."""
    return blocking(prepare("run", words_of(argv), options))


def sh(line: str, **options: Unpack[RunOptions]) -> Result:
    """Hands a line, unchanged, to a confined shell."""
    return blocking(prepare("sh", [line], options))


def python(code: str, args: Sequence[Path] = (), **options: Unpack[RunOptions]) -> Result:
    """Runs Python source in the WebAssembly guest, as `stockade python -c` does."""
    return blocking(prepare("python", [code, *words_of(args)], options))


def words_of(argv: Sequence[Path]) -> list[str]:
    if isinstance(argv, str | bytes | os.PathLike):
        recovery = "give a list of words, or hand a line to stockade.sh"
        raise InvalidArgsError("read the arguments", "they are one string", recovery)
    return [os.fsdecode(word) for word in argv]


def prepare(subcommand: str, words: list[str], options: RunOptions) -> Work[Result]:
    """Takes the arguments as they are now, and returns what runs them."""
    rest = options.copy()
    cwd, stdin = rest.pop("cwd", None), as_input(rest.pop("stdin", None))
    globs = rest.pop("fetch", None) or []
    fetch = [globs] if isinstance(globs, str) else list(globs)
    named = rest.pop("files", None) or {}
    files: list[tuple[Path, bytes]] = [(path, as_bytes(held)) for path, held in named.items()]
    given = flags(rest, RunOptions.__optional_keys__)

    def work(cancellation: Cancellation) -> Result:
        answer, *streams = sandbox().run(
            subcommand, given, words, cwd, stdin, files, fetch, cancellation
        )
        return Result(json.loads(answer), *streams)

    return work


def as_input(given: Input | None) -> tuple[bytes | None, Path | None]:
    """Its bytes, or the file that has them. An open file is read from where it stands."""
    if given is None or isinstance(given, os.PathLike):
        return None, given
    return as_bytes(given.read() if hasattr(given, "read") else given), None


def as_bytes(contents: str | bytes) -> bytes:
    if isinstance(contents, str):
        return contents.encode(errors="surrogateescape")
    return memoryview(contents).tobytes()
