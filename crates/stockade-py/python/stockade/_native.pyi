from os import PathLike
from typing import TypeAlias, final

VERSION: str

_Path: TypeAlias = str | PathLike[str]
_Stdin: TypeAlias = tuple[bytes | None, _Path | None]
# The JSON, and the bytes of the two streams.
_Answer: TypeAlias = tuple[str, bytes, bytes]

@final
class Cancellation:
    def cancel(self) -> None: ...

@final
class Sandbox:
    def __new__(cls, wasi_runtime: _Path | None = None) -> Sandbox: ...
    def run(
        self,
        subcommand: str,
        flags: list[str],
        words: list[str],
        cwd: _Path | None,
        stdin: _Stdin,
        files: list[tuple[_Path, bytes]],
        fetch: list[str],
        cancellation: Cancellation,
    ) -> _Answer: ...
    def batch(self, flags: list[str], files: list[str] = ...) -> Batch: ...

@final
class Batch:
    def answer(self, line: bytes, cancellation: Cancellation) -> _Answer: ...

@final
class Session:
    def __new__(cls, sandbox: Sandbox, name: str | None, flags: list[str]) -> Session: ...
    def name(self) -> str: ...
    def workspace(self) -> _Path: ...
    def run(
        self,
        subcommand: str,
        flags: list[str],
        words: list[str],
        cwd: _Path | None,
        stdin: _Stdin,
        cancellation: Cancellation,
    ) -> _Answer: ...
    def read_file(self, path: _Path) -> bytes: ...
    def write_file(self, path: _Path, contents: bytes) -> None: ...
    def fork(self, sandbox: Sandbox, name: str | None) -> Session: ...
    def close(self) -> None: ...

@final
class Drafts:
    def __new__(cls, workspace: _Path | None) -> Drafts: ...
    def diff(self, draft: str, paths: list[_Path]) -> tuple[str, bytes]: ...
    def apply(
        self,
        draft: str,
        paths: list[_Path],
        force: bool,
        include_ignored: bool,
        include_sensitive: bool,
        cancellation: Cancellation,
    ) -> str: ...
    def discard(self, draft: str, paths: list[_Path] | None) -> None: ...
    def undo(self, force: bool) -> str: ...
    def list(self) -> str: ...
