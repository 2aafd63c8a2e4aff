"""This process's sandbox, and waiting for the extension in ways that can be interrupted."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeAlias, TypeVar

from ._native import Cancellation, Sandbox
from ._wasi import installed_runtime

T = TypeVar("T")
Work: TypeAlias = Callable[[Cancellation], T]

_runtime = installed_runtime()
_sandbox = Sandbox(_runtime)


def sandbox() -> Sandbox:
    """It lives on between calls, so that it can prepare for the next."""
    return _sandbox


def _renew() -> None:
    global _sandbox
    _sandbox = Sandbox(_runtime)


atexit.register(_renew)
if hasattr(os, "register_at_fork"):
    # A child would hold the pipes of a prepared sandbox open, so there is to be none at a fork.
    os.register_at_fork(before=_renew, after_in_child=_renew)


def start(work: Work[T], cancellation: Cancellation, future: Future[T]) -> None:
    """Settles `future` from a thread of its own. A shared pool would make calls queue."""

    def settle() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work(cancellation))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=settle, name="stockade", daemon=True).start()


def blocking(work: Work[T]) -> T:
    """What a signal's handler raises, as Ctrl-C's does, is passed on once the work has ended."""
    cancellation = Cancellation()
    if threading.current_thread() is not threading.main_thread():
        return work(cancellation)
    future: Future[T] = Future()
    try:
        start(work, cancellation, future)
        return future.result()
    except BaseException:
        cancellation.cancel()
        if not future.cancel():
            wait([future])
        raise
