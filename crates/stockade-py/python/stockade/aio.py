"""`run`, `sh`, `python` and `Box` for asyncio. Cancelling one ends its run before the task ends."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self, TypeVar, Unpack

from . import _boxes
from ._calls import Work, sandbox, start
from ._errors import InvalidArgsError
from ._native import Cancellation, Session
from ._options import BoxOptions, CommandOptions, Path, RunOptions
from ._records import Result
from ._runs import prepare, words_of

__all__ = ["Box", "python", "run", "sh"]

T = TypeVar("T")


async def run(argv: Sequence[Path], **options: Unpack[RunOptions]) -> Result:
    """Runs a program confined, as `stockade run` does, and captures its output."""
    return await _awaited(prepare("run", words_of(argv), options))


async def sh(line: str, **options: Unpack[RunOptions]) -> Result:
    """Hands a line, unchanged, to a confined shell."""
    return await _awaited(prepare("sh", [line], options))


async def python(code: str, args: Sequence[Path] = (), **options: Unpack[RunOptions]) -> Result:
    """Runs Python source in the WebAssembly guest, as `stockade python -c` does."""
    return await _awaited(prepare("python", [code, *words_of(args)], options))


class Box:
    """`stockade.Box`, which starts when `async with` enters it."""

    def __init__(self, name: str | None = None, **options: Unpack[BoxOptions]) -> None:
        self._open: Work[Session] = _boxes.opening(name, options)
        self._box: _boxes.Box | None = None

    def _started(self) -> _boxes.Box:
        if self._box is None:
            raise InvalidArgsError("use the box", "it has not started", "use `async with`")
        return self._box

    @property
    def name(self) -> str:
        return self._started().name

    async def run(self, argv: Sequence[Path], **options: Unpack[CommandOptions]) -> Result:
        session = self._started()._session
        return await _awaited(_boxes.running(session, "run", words_of(argv), options))

    async def sh(self, line: str, **options: Unpack[CommandOptions]) -> Result:
        return await _awaited(_boxes.running(self._started()._session, "sh", [line], options))

    async def read_file(self, path: Path) -> bytes:
        return await _awaited(lambda _: self._started().read_file(path))

    async def write_file(self, path: Path, contents: str | bytes) -> None:
        await _awaited(lambda _: self._started().write_file(path, contents))

    async def fork(self, name: str | None = None) -> "Box":
        """The new box has started. Close it, or enter it with `async with`."""
        session, fork = self._started()._session, Box()
        fork._open = lambda _: session.fork(sandbox(), name)
        return await fork.__aenter__()

    async def close(self) -> None:
        if box := self._box:
            await _awaited(lambda _: box.close())

    async def __aenter__(self) -> Self:
        if self._box is None:
            self._box = await _awaited(lambda ending: _boxes.Box._of(self._open(ending)))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _awaited(work: Work[T]) -> T:
    # It is slow to import, and only a caller that has it already comes here.
    import asyncio

    cancellation = Cancellation()
    future: Future[T] = Future()
    ended = asyncio.wrap_future(future)
    try:
        start(work, cancellation, future)
        return await asyncio.shield(ended)
    except asyncio.CancelledError:
        cancellation.cancel()
        # AnyIO repeats a cancellation at every `await`.
        while not ended.done():
            with contextlib.suppress(Exception, asyncio.CancelledError):
                await asyncio.shield(ended)
        raise
    finally:
        cancellation.cancel()
