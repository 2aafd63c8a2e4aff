"""The sandbox provider `stockade` for Inspect, a box for each sample. It needs the `inspect` extra.

Inspect finds it by the package's entry point.
"""

import asyncio
import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any, Literal, overload

try:
    from inspect_ai.util import (
        ComposeConfig,
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        is_dockerfile,
        sandboxenv,
    )
    from pydantic import BaseModel, ConfigDict
except ModuleNotFoundError as missing:
    missing.add_note("stockade.inspect needs Inspect: install stockade[inspect]")
    raise

from ._errors import InvalidArgsError, SandboxError, UnenforceableError
from ._framework_box import FrameworkBox

__all__ = ["StockadeConfig", "StockadeSandboxEnvironment"]

# A stream that is too long loses its middle, and up to this much of a character on each side.
_CHARACTER_BYTES = 4


class StockadeConfig(BaseModel):
    """The keywords of `stockade.Box`. Inspect writes them to its log, and reads them back."""

    model_config = ConfigDict(extra="allow", frozen=True, ser_json_timedelta="float")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)


@sandboxenv(name="stockade")
class StockadeSandboxEnvironment(SandboxEnvironment):
    def __init__(self, box: FrameworkBox) -> None:
        super().__init__()
        self._box = box

    @classmethod
    def is_docker_compatible(cls) -> bool:
        # Otherwise Inspect would drop a task's compose file and run it without, unrefused.
        return True

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return StockadeConfig(**config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        """Refuses a configuration once, rather than for each sample."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            subject, recovery = "boxes need asyncio", "unset INSPECT_ASYNC_BACKEND"
            raise UnenforceableError("start a box", subject, recovery) from None
        FrameworkBox(_options(config))

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        box = FrameworkBox(_options(config))
        await box.start()
        return {"default": cls(box)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls)._box.close()

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        # Inspect wants the end of a long stream, which is half of what a box keeps.
        kept = 2 * (limit + _CHARACTER_BYTES)
        with self._as(user):
            ending = await self._box.run(
                cmd, cwd=cwd, env=env, stdin=input, timeout=timeout, max_output=kept
            )
        stdout = ending.stdout[-limit:].decode(errors="replace")
        stderr = ending.stderr[-limit:].decode(errors="replace")
        if ending.timed_out:
            raise SandboxTimeoutError("the command timed out", stdout + stderr, reason="command")
        if ending.not_executable:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(ending.exit_code == 0, ending.exit_code, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        with self._as(user):
            await self._box.write(file, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with self._as(user):
            contents = await self._box.read(file, limit + 1)
        if len(contents) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return contents.decode() if text else contents

    @contextlib.contextmanager
    def _as(self, user: str | None) -> Iterator[None]:
        """Refuses another user, and gives the box's faults Inspect's type."""
        if user is not None and not self._box.is_user(user):
            raise SandboxUserUnsupportedError(
                f"cannot act as {user!r}: a box has one user, {self._box.user!r}; leave out user="
            )
        try:
            yield
        except SandboxError as fault:
            raise SandboxUnavailableError(str(fault)) from fault


def _options(config: SandboxEnvironmentConfigType | None) -> dict[str, Any]:
    # An empty configuration comes back from a log as an empty mapping.
    if not config:
        return {}
    if isinstance(config, StockadeConfig):
        return dict(config)
    if isinstance(config, ComposeConfig) or (isinstance(config, str) and _is_docker_file(config)):
        what = config if isinstance(config, str) else "a compose configuration"
        subject = "Stockade builds no image and starts no services"
        recovery = 'build and import the image, then name it: sandbox=("stockade", "IMAGE")'
        raise UnenforceableError(f"use {what}", subject, recovery)
    # Inspect turns a name into a path if the task's directory has a file of that name.
    if isinstance(config, str) and not os.path.isabs(config):
        return {"image": config}
    subject = f"{config!r} is neither an image's name nor a StockadeConfig"
    recovery = "use stockade.inspect.StockadeConfig, with image= or root="
    raise InvalidArgsError("read the configuration", subject, recovery)


def _is_docker_file(name: str) -> bool:
    return name.endswith((".yaml", ".yml")) or is_dockerfile(name)
