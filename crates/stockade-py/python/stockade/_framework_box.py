"""A box as evaluation and agent frameworks expect one: every path is a path inside it.

Files are read and written by commands in the box, which follow its links and have no more rights
than any other. They need only a POSIX shell, and coreutils or BusyBox.
"""

import asyncio
import contextlib
import errno
import os
import posixpath
import tempfile
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import aio
from ._errors import InvalidArgsError, SandboxError, SetupError, ToolUnavailableError
from ._records import Result

# To a framework, no time limit means none. This is the longest that a command can have.
_LONGEST_TIMEOUT = "365d"
_SCRIPT_TIMEOUT = "10m"
_ROOM_FOR_ERRORS = 64 << 10
# The system's tools come first, because a command may be able to write elsewhere on PATH.
_PRELUDE = 'export LC_ALL=C PATH="/usr/bin:/bin:$PATH"; '

# For a uid with no name, GNU's id prints the uid and BusyBox's prints nothing. Both fail.
_IDENTIFY = """uid=$(id -u) || exit
name=$(id -un 2> /dev/null) || name=
printf '%s\\0' "$uid" "$name" "$TMPDIR" && pwd -P"""
# BusyBox's head gives no reason of its own for a directory.
_READ = 'if [ -d "$1" ]; then cat "$1"; else head -c "$2" "$1"; fi'
_WRITE = 'mkdir -p "${1%/*}/" && tee "$1" > /dev/null'

# A tool gives its errno only in words. These are the same in glibc and musl.
_REASONS: dict[str, tuple[type[OSError], int]] = {
    "No such file or directory": (FileNotFoundError, errno.ENOENT),
    "Is a directory": (IsADirectoryError, errno.EISDIR),
    "Not a directory": (NotADirectoryError, errno.ENOTDIR),
    "File exists": (FileExistsError, errno.EEXIST),
    "Permission denied": (PermissionError, errno.EACCES),
    "Operation not permitted": (PermissionError, errno.EPERM),
    "Read-only file system": (PermissionError, errno.EROFS),
    "No space left on device": (OSError, errno.ENOSPC),
}


@dataclass(frozen=True)
class Ending:
    """How a command ended, with the exit status that a shell would give."""

    exit_code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False
    not_executable: bool = False


class FrameworkBox:
    """With no `workspace` among its options it works in an empty one, which `close` removes."""

    directory: str
    """Where commands start, and what relative paths start from."""
    user: str
    """The name of its one user, or the uid if that has none."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = {name: value for name, value in options.items() if value is not None}
        self._options.setdefault("timeout", _LONGEST_TIMEOUT)
        self._held = contextlib.AsyncExitStack()
        self._tmp: str | None = None
        # Any other word of a command may be a pattern or data, and stays as it is.
        self._written: dict[str, str] = {}
        if "name" in self._options:
            subject = "a named box would be shared"
            raise InvalidArgsError("read the options", subject, "leave out name=")
        # This checks the keywords, and starts nothing.
        self._box = aio.Box(**self._options)

    async def start(self) -> None:
        try:
            await _uninterrupted(self._start())
        except BaseException:
            await self.close()
            raise

    async def _start(self) -> None:
        options = self._options.copy()
        if "workspace" not in options:
            empty = tempfile.TemporaryDirectory(prefix="stockade-workspace-")
            options["workspace"] = self._held.enter_context(empty)
        self._box = await self._held.enter_async_context(aio.Box(**options))
        # Left to itself, a command starts in the caller's directory if that is in the workspace.
        is_host_tree = self._options.keys() & {"workspace", "image", "root"} == {"workspace"}
        said = await self._shell(_IDENTIFY, cwd="." if is_host_tree else None)
        if not said.success:
            subject = said.stderr.strip() or said.status
            raise SetupError("ask the box for its user", subject, "give it coreutils or BusyBox")
        uid, name, temporary, self.directory = said.stdout.removesuffix("\n").split("\0")
        self._tmp = temporary if said.backend == "linux_landlock" else None
        self.user = name or ("root" if uid == "0" else uid)
        self._uid = uid

    async def close(self) -> None:
        await _uninterrupted(self._held.aclose())

    async def is_up(self) -> bool:
        try:
            return (await self._shell(":")).success
        except SandboxError:
            return False

    def is_user(self, user: str) -> bool:
        return user in (self.user, self._uid)

    def resolve(self, path: str) -> str:
        # Only the box can resolve `..`, which may follow a link.
        return posixpath.join(self.directory, self._moved(path))

    def _moved(self, path: str) -> str:
        """Without mounts `/tmp` is the host's, and closed. Inspect puts its scripts there."""
        rest = path.removeprefix("/tmp/")
        if not self._tmp or rest == path or os.path.lexists("/tmp/" + rest.partition("/")[0]):
            return path
        return f"{self._tmp}/{rest}"

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
        max_output: int | str,
    ) -> Ending:
        """A command that cannot start has failed. Only a fault of the box's is raised."""

        def attempt(*wrapper: str) -> Awaitable[Result]:
            return self._box.run(
                [*wrapper, *(self._written.get(word, word) for word in argv)],
                cwd=self.resolve(cwd) if cwd else self.directory,
                env=env,
                stdin=stdin,
                timeout=None if timeout is None else max(timeout, 0.001),
                max_output=max_output,
            )

        try:
            try:
                return _ending(await attempt())
            except ToolUnavailableError:
                # That refusal is one for a missing program and a forbidden one, and says what the
                # host has. A shell tells the two apart, and knows only the box.
                result = await attempt("/bin/sh", "-c", 'exec "$@"', "sh")
                return _ending(result, not_executable=result.exit_code == 126)
        except InvalidArgsError as refusal:
            # A box that is down gives the same code as a missing directory.
            if not await self.is_up():
                raise
            return Ending(126, b"", f"stockade: {refusal}\n".encode())

    async def read(self, path: str, most: int) -> bytes:
        """The first `most` bytes of a file."""
        return await self.script(_READ, path, str(most), most=most)

    async def write(self, path: str, contents: str | bytes) -> None:
        """Makes or replaces a file, and the directories above it."""
        await self.script(_WRITE, path, stdin=contents)
        if (moved := self._moved(path)) != path:
            self._written[path] = moved

    async def script(
        self, text: str, path: str, *args: str, stdin: str | bytes | None = None, most: int = 0
    ) -> bytes:
        """The whole output of a script that has `path` as `$1`, or an `OSError` about `path`."""
        result = await self._shell(text, self.resolve(path), *args, stdin=stdin, most=most)
        if result.status == "output_exceeded" or len(result.stdout_bytes) > most:
            raise OSError(errno.EFBIG, f"More than {most} bytes", path)
        if result.status == "timed_out":
            raise TimeoutError(errno.ETIMEDOUT, f"Not done in {_SCRIPT_TIMEOUT}", path)
        if result.exit_code in (126, 127):
            subject = result.stderr.strip()
            raise ToolUnavailableError(f"reach {path}", subject, "add that tool to the image")
        if not result.success:
            raise _file_error(result.stderr.strip() or result.status, path)
        return result.stdout_bytes

    async def _shell(
        self,
        text: str,
        *args: str,
        cwd: str | None = "/",
        stdin: str | bytes | None = None,
        most: int = 0,
    ) -> Result:
        room = most + _ROOM_FOR_ERRORS
        return await self._box.run(
            ["/bin/sh", "-c", _PRELUDE + text, "sh", *args],
            cwd=cwd,
            stdin=stdin,
            timeout=_SCRIPT_TIMEOUT,
            max_output=room,
            output_limit=room,
        )


def _ending(result: Result, not_executable: bool = False) -> Ending:
    stderr = result.stderr_bytes
    if result.exit_code is not None:
        exit_code = result.exit_code
    elif result.signal is not None:
        exit_code = 128 + result.signal
    else:
        exit_code = 124 if result.status in ("timed_out", "cpu_time_exceeded") else 137
        stderr += f"stockade: the command ended as {result.status}\n".encode()
    return Ending(
        exit_code,
        result.stdout_bytes,
        stderr,
        timed_out=result.status == "timed_out",
        truncated=bool(result.truncated.stdout or result.truncated.stderr),
        not_executable=not_executable,
    )


def _file_error(said: str, path: str) -> OSError:
    for reason, (kind, number) in _REASONS.items():
        if said.rpartition(": ")[2].startswith(reason):
            return kind(number, reason, path)
    return OSError(errno.EIO, said, path)


async def _uninterrupted(work: Awaitable[None]) -> None:
    """Passes a cancellation on once the work is done. AnyIO repeats one at every `await`."""
    task = asyncio.ensure_future(work)
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    try:
        task.result()
    finally:
        if cancellation:
            raise cancellation
