"""A batch spread over Ray actors. It needs the `ray` extra.

Only the driver gives answers, and it holds each line until one comes back. So a line whose worker
dies may run again, but is never answered twice.
"""

import contextlib
import json
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

try:
    import ray
    from ray.exceptions import RayError
except ModuleNotFoundError as missing:
    missing.add_note("stockade.ray needs Ray: install stockade[ray]")
    raise

from ._batch import Answer, Line, Task, at_least_one, id_of, tasks
from ._calls import sandbox
from ._errors import InvalidArgsError, SandboxError, SetupError
from ._native import Cancellation
from ._options import Options, flags

__all__ = ["batch"]


def batch(
    lines: Iterable[Line],
    *,
    workers: int | None = None,
    attempts: int = 3,
    actor_options: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Generator[Answer, None, None]:
    """Like `stockade.batch`, on the Ray instance that this process has joined.

    Paths in `options` and in lines are those of each worker's machine. A line is refused once
    `attempts` workers have died under it. A worker that cannot enforce the grant takes no line, and
    when no worker is left its refusal is raised.
    """
    given = flags(options, Options.__optional_keys__)
    if options.get("workspace") is None:
        subject = "a worker's current directory could be any"
        raise InvalidArgsError("find a workspace", subject, "name it with workspace=")
    if not ray.is_initialized():
        raise InvalidArgsError("start workers", "Ray is not running", "call ray.init() first")
    if workers is None:
        workers = max(1, int(ray.cluster_resources().get("CPU", 1)))
    # Ray must not restart or repeat anything itself: a new worker has to try the grant first.
    settings = {"num_cpus": 1, **(actor_options or {}), "max_restarts": 0, "max_task_retries": 0}
    driver = _Driver(
        ray.remote(_Worker).options(**settings),
        given,
        tasks(lines),
        at_least_one("attempts", attempts),
    )
    return driver.answers(at_least_one("workers", workers))


class _Worker:
    def start(self, given: list[str]) -> SandboxError | None:
        try:
            self.sandboxes = sandbox().batch(given)
        except SandboxError as refusal:
            return refusal
        return None

    def answer(self, task: Task) -> Answer:
        return task.answer(self.sandboxes, Cancellation())


@dataclass
class _Call:
    worker: Any
    task: Task | None
    """None while the worker starts."""
    deaths: int
    """How many earlier workers died in this call."""


class _Driver:
    def __init__(self, actor: Any, given: list[str], waiting: Iterator[Task], attempts: int):
        self.actor, self.given, self.waiting, self.attempts = actor, given, waiting, attempts
        # A worker has one call at a time, so that its death is put down to one line.
        self.calls: dict[Any, _Call] = {}
        self.idle: list[Any] = []
        self.queue: deque[tuple[Task, int]] = deque()

    def answers(self, workers: int) -> Generator[Answer, None, None]:
        try:
            for _ in range(workers):
                self.add_worker(deaths=0)
            while self.hand_out():
                [reference], _ = ray.wait(list(self.calls))
                answer = self.collect(reference)
                if answer is not None:
                    yield answer
        finally:
            # A sandbox ends with its worker. Ray ends an idle one gently once nothing refers to it.
            if ray.is_initialized():
                for call in self.calls.values():
                    ray.kill(call.worker)
            self.calls.clear()
            self.idle.clear()

    def add_worker(self, deaths: int) -> None:
        worker = self.actor.remote()
        self.calls[worker.start.remote(self.given)] = _Call(worker, None, deaths)

    def hand_out(self) -> bool:
        """Gives each idle worker a line, and returns whether any line is still unanswered."""
        while self.has_lines() and self.idle:
            worker, (task, deaths) = self.idle.pop(), self.queue.popleft()
            self.calls[worker.answer.remote(task)] = _Call(worker, task, deaths)
        return bool(self.queue) or any(call.task is not None for call in self.calls.values())

    def has_lines(self) -> bool:
        if not self.queue and (task := next(self.waiting, None)) is not None:
            self.queue.append((task, 0))
        return bool(self.queue)

    def collect(self, reference: Any) -> Answer | None:
        try:
            said: Answer | None = ray.get(reference)
        except RayError as error:
            return self.bury(self.calls.pop(reference), error)
        call = self.calls.pop(reference)
        if call.task is None and isinstance(said, SandboxError):
            self.go_on_without(said)
            return None
        self.idle.append(call.worker)
        return said

    def bury(self, call: _Call, cause: RayError) -> SandboxError | None:
        """Replaces a worker that failed, and returns its line's refusal if it is given up."""
        ray.kill(call.worker)
        deaths = call.deaths + 1
        subject = f"{deaths} workers failed at it, the last with {type(cause).__name__}"
        failure = SetupError("start a worker", subject, "look in Ray's logs for the cause")
        failure.__cause__ = cause
        if call.task is None:
            if deaths < self.attempts:
                self.add_worker(deaths)
            else:
                self.go_on_without(failure)
            return None
        self.add_worker(deaths=0)
        if deaths < self.attempts:
            self.queue.append((call.task, deaths))
            return None
        return _given_up(call.task, subject)

    def go_on_without(self, refusal: SandboxError) -> None:
        if not self.calls and not self.idle:
            raise refusal
        warnings.warn(f"a worker takes no lines: {refusal}", RuntimeWarning, stacklevel=4)


def _given_up(task: Task, subject: str) -> SandboxError:
    if isinstance(task.text, SandboxError):
        return task.text
    error = SetupError("run the line", subject, "lower its `memory`, or look in Ray's logs")
    error.line = task.number
    with contextlib.suppress(ValueError, RecursionError):
        error.id = id_of(json.loads(task.text))
    return error
