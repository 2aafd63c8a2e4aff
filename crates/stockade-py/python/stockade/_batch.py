"""Batches: lines as `stockade batch` reads them, and an answer for each."""

import base64
import json
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, Unpack

from ._calls import sandbox
from ._errors import InvalidArgsError, SandboxError, from_document
from ._native import Batch, Cancellation
from ._options import Options, flags
from ._records import Result
from ._runs import as_input

Line: TypeAlias = Mapping[str, Any] | str | bytes
Answer: TypeAlias = Result | SandboxError


def batch(
    lines: Iterable[Line], *, jobs: int | None = None, **options: Unpack[Options]
) -> Generator[Answer, None, None]:
    """Runs `jobs` lines at a time, and yields each one's result or refusal as it ends.

    Closing the generator ends the lines that are running.
    """
    count = at_least_one("jobs", (os.cpu_count() or 1) if jobs is None else jobs)
    own = [name for name in [getattr(lines, "name", None)] if isinstance(name, str)]
    sandboxes = sandbox().batch(flags(options, Options.__optional_keys__), own)
    return _stream(sandboxes, tasks(lines), count)


class Task(NamedTuple):
    """A line that is ready to be sent anywhere."""

    number: int
    text: bytes | SandboxError

    def answer(self, sandboxes: Batch, cancellation: Cancellation) -> Answer:
        if isinstance(self.text, SandboxError):
            return self.text
        said, stdout, stderr = sandboxes.answer(self.text, cancellation)
        document = {"line": self.number, **json.loads(said)}
        return from_document(document) if "error" in document else Result(document, stdout, stderr)


def tasks(lines: Iterable[Line]) -> Iterator[Task]:
    if isinstance(lines, str | bytes | Mapping):
        recovery = "give a list of lines, or an open file"
        raise InvalidArgsError("read the lines", f"they are one {type(lines).__name__}", recovery)
    encoded = (Task(number, _encode(line, number)) for number, line in enumerate(lines, 1))
    return (task for task in encoded if task.text != b"")


def at_least_one(name: str, count: int) -> int:
    if count < 1:
        raise InvalidArgsError(f"read {name}", f"it is {count}", "make it 1 or more")
    return count


def _stream(sandboxes: Batch, waiting: Iterator[Task], jobs: int) -> Generator[Answer, None, None]:
    cancellation = Cancellation()
    running: set[Future[Answer]] = set()
    with ThreadPoolExecutor(jobs, "stockade") as threads:
        try:
            while True:
                for task in islice(waiting, jobs - len(running)):
                    running.add(threads.submit(task.answer, sandboxes, cancellation))
                if not running:
                    return
                ended, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in ended)
        finally:
            cancellation.cancel()


def _encode(line: Line, number: int) -> bytes | SandboxError:
    if isinstance(line, str):
        line = line.encode(errors="surrogatepass")
    if isinstance(line, bytes):
        return line.removeprefix("\ufeff".encode()).rstrip()
    try:
        return json.dumps(_with_input(line), default=_as_json, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError, OSError) as cause:
        error = InvalidArgsError("read the line", str(cause), "use only what JSON can hold")
        error.id, error.line = id_of(line), number
        return error


def _with_input(line: Mapping[str, Any]) -> Mapping[str, Any]:
    """Moves a `stdin` that is not text to the field that takes it."""
    given = line.get("stdin") if isinstance(line, Mapping) else None
    if not isinstance(given, bytes | os.PathLike) and not hasattr(given, "read"):
        return line
    data, path = as_input(given)
    moved = {"stdin_base64": base64.b64encode(data).decode()} if data is not None else {}
    return {**line, "stdin": None, **(moved or {"stdin_file": path})}


def id_of(line: object) -> str | int | None:
    found = line.get("id") if isinstance(line, Mapping) else None
    return found if isinstance(found, str | int) else None


def _as_json(value: object) -> object:
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")
