"""`run`, `sh` and `python` for asyncio. Cancelling one ends its run before the task ends."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Unpack

from ._calls import Work, start
from ._native import Cancellation
from ._options import Path, RunOptions
from ._records import Result
from ._runs import prepare, words_of

__all__ = ["python", "run", "sh"]


async def run(argv: Sequence[Path], **options: Unpack[RunOptions]) -> Result:
    """Runs a program confined, as `stockade run` does, and captures its output."""
    return await _awaited(prepare("run", words_of(argv), options))


async def sh(line: str, **options: Unpack[RunOptions]) -> Result:
    """Hands a line, unchanged, to a confined shell."""
    return await _awaited(prepare("sh", [line], options))


async def python(code: str, args: Sequence[Path] = (), **options: Unpack[RunOptions]) -> Result:
    """Runs Python source in the WebAssembly guest, as `stockade python -c` does."""
    return await _awaited(prepare("python", [code, *words_of(args)], options))


async def _awaited(work: Work[Result]) -> Result:
    # It is slow to import, and only a caller that has it already comes here.
    import asyncio

    cancellation = Cancellation()
    future: Future[Result] = Future()
    ended = asyncio.wrap_future(future)
    try:
        start(work, cancellation, future)
        return await asyncio.shield(ended)
    except asyncio.CancelledError:
        cancellation.cancel()
        with contextlib.suppress(Exception):
            await asyncio.shield(ended)
        raise
    finally:
        cancellation.cancel()
