"""A sandbox client for the OpenAI Agents SDK, a box for each session.

It needs the `openai-agents` extra.
"""

import io
import logging
import tarfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

try:
    from agents.sandbox import (
        ExecResult,
        ExecTimeoutError,
        ExecTransportError,
        Manifest,
        SnapshotSpec,
        User,
        WorkspaceArchiveReadError,
        WorkspaceArchiveWriteError,
        WorkspaceReadNotFoundError,
        resolve_snapshot,
    )
    from agents.sandbox.session import (
        BaseSandboxClient,
        BaseSandboxSession,
        Dependencies,
        Instrumentation,
        SandboxSession,
        SandboxSessionState,
    )
    from agents.sandbox.session.workspace_payloads import coerce_write_payload
    from agents.sandbox.snapshot import SnapshotBase
except ModuleNotFoundError as missing:
    missing.add_note("stockade.openai_agents needs the SDK: install stockade[openai-agents]")
    raise

from . import _snapshots
from ._errors import InvalidArgsError, SandboxError, UnenforceableError
from ._framework_box import FrameworkBox
from ._options import BoxOptions

__all__ = ["StockadeSandboxClient", "StockadeSessionState"]

_MAX_OUTPUT = "16M"
# A file or a snapshot passes through this process's memory.
_MAX_TRANSFER = 1 << 30


class StockadeSessionState(SandboxSessionState):
    """It holds no Box option, so a saved state cannot widen the grant."""

    type: Literal["stockade"] = "stockade"


class StockadeSandboxClient(BaseSandboxClient[None]):
    """Takes the keywords of `stockade.Box`, for each session that it creates or resumes."""

    backend_id = "stockade"
    supports_default_options = True

    def __init__(
        self,
        *,
        instrumentation: Instrumentation | None = None,
        dependencies: Dependencies | None = None,
        **options: Unpack[BoxOptions],
    ) -> None:
        self._instrumentation, self._dependencies = instrumentation, dependencies
        self._options = options

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        if options is not None:
            recovery = "give Box options to StockadeSandboxClient itself"
            raise InvalidArgsError("create a session", "it takes no options", recovery)
        session_id = uuid.uuid4()
        state = StockadeSessionState(
            session_id=session_id,
            snapshot=resolve_snapshot(snapshot, str(session_id)),
            manifest=manifest or Manifest(),
        )
        return await self.resume(state)

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        """The box is a new one, and starts with the files of the state's snapshot."""
        if not isinstance(state, StockadeSessionState):
            subject = f"its state is of the {state.type} client"
            raise InvalidArgsError("resume a session", subject, "resume it with that client")
        _check_manifest(state.manifest)
        state.assert_path_grants_rebound()
        session = _Session(state.model_copy(), self._options)
        return self._wrap_session(session, instrumentation=self._instrumentation)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        await session._inner.shutdown()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, StockadeSessionState)


class _Session(BaseSandboxSession):
    """The SDK builds listing, moving, patching and manifests on these methods."""

    def __init__(self, state: StockadeSessionState, options: Mapping[str, Any]) -> None:
        self.state, self._options = state, options
        self._box = FrameworkBox(options)
        self._is_started = False
        self._env: dict[str, str] = {}
        root = state.manifest.root
        is_chosen = root != Manifest().root and not state.workspace_root_ready
        self._chosen_root = root if is_chosen else None

    def _started(self) -> FrameworkBox:
        if not self._is_started:
            raise InvalidArgsError("use the session", "it is not running", "use `async with`")
        return self._box

    async def start(self) -> None:
        if await self.running():
            return
        await self._shutdown_backend()
        try:
            await super().start()
        except BaseException:
            # Nothing else ends a session whose `async with` was never entered.
            await self._shutdown_backend()
            raise

    async def _ensure_backend_started(self) -> None:
        await self._check_snapshot()
        self._env = await self.state.manifest.environment.resolve()
        await self._box.start()
        self._is_started = True
        root = self._box.directory
        # Restoring a snapshot first empties the root.
        if root == "/" or self._chosen_root not in (None, root):
            action = f"use {self._chosen_root or root} as the manifest's root"
            recovery = "give the client a workspace_at= below /, and no other root to the manifest"
            raise UnenforceableError(action, f"commands start in {root}", recovery)
        self.state.manifest = self.state.manifest.model_copy(update={"root": root})
        await self._validate_manifest_application()

    async def _check_snapshot(self) -> None:
        if not await self.state.snapshot.restorable(dependencies=self.dependencies):
            # The SDK would start again from the manifest, as if nothing were lost.
            if self.state.workspace_root_ready:
                subject = "no snapshot has its files"
                recovery = "create it with a snapshot, or keep it open and pass it as session="
                raise UnenforceableError("resume a session", subject, recovery)
        elif self._options.get("workspace") is not None:
            subject = "that empties the workspace, and apply= or write= would empty the real one"
            recovery = "copy the files in with LocalDir, or keep the session open"
            raise UnenforceableError("restore a snapshot over workspace=", subject, recovery)

    async def _shutdown_backend(self) -> None:
        self._is_started = False
        await self._box.close()

    async def running(self) -> bool:
        return self._is_started and await self._box.is_up()

    async def _validate_manifest_application(
        self,
        *,
        only_ephemeral: bool = False,
        manifest: Manifest | None = None,
        session_running: bool | None = None,
    ) -> None:
        manifest = manifest or self.state.manifest
        _check_manifest(manifest)
        if self._is_started:
            for user in manifest.users:
                self._check_user(user)

    def should_provision_manifest_accounts_on_resume(self) -> bool:
        """The one user that a manifest may name exists already."""
        return False

    def _should_compute_snapshot_fingerprint_on_persist(self) -> bool:
        """No later session finds this box, so there is nothing to compare with."""
        return False

    def _check_user(self, user: str | User | None) -> None:
        name = user.name if isinstance(user, User) else user
        if name and not self._started().is_user(name):
            subject = f"a box has one user, {self._box.user!r}"
            raise UnenforceableError(f"act as {name!r}", subject, "leave out users and run_as")

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        self._check_user(user)
        # A login shell would replace the PATH of the image or the toolchains.
        shell = ["sh", "-c"] if shell is True else shell
        words: list[str] = super()._prepare_exec_command(*command, shell=shell, user=None)
        return words

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        kept = self._options.get("max_output") or _MAX_OUTPUT
        try:
            ending = await self._started().run(
                [str(word) for word in command], env=self._env, timeout=timeout, max_output=kept
            )
        except SandboxError as fault:
            raise ExecTransportError(command=command, message=str(fault), cause=fault) from fault
        if ending.timed_out:
            raise ExecTimeoutError(command=command, timeout_s=timeout)
        note = b"stockade: the middle of the output was dropped\n" if ending.truncated else b""
        stderr = ending.stderr + note
        return ExecResult(stdout=ending.stdout, stderr=stderr, exit_code=ending.exit_code)

    async def _validate_path_access(self, path: Path | str, *, for_write: bool = False) -> Path:
        checked: Path = await self._validate_remote_path_access(path, for_write=for_write)
        return checked

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        self._check_user(user)
        contents = await self._read_bounded(path, max_bytes=_MAX_TRANSFER + 1)
        if len(contents) > _MAX_TRANSFER:
            raise WorkspaceArchiveReadError(path=path, context={"max_bytes": _MAX_TRANSFER})
        return io.BytesIO(contents)

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        inside = await self._validate_path_access(path)
        try:
            return await self._started().read(str(inside), max_bytes)
        except FileNotFoundError as error:
            raise WorkspaceReadNotFoundError(path=path, cause=error) from error
        except (OSError, SandboxError) as error:
            raise WorkspaceArchiveReadError(path=path, cause=error) from error

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        self._check_user(user)
        contents = coerce_write_payload(path=path, data=data).stream.read()
        inside = await self._validate_path_access(path, for_write=True)
        try:
            await self._started().write(str(inside), contents)
        except (OSError, SandboxError) as error:
            raise WorkspaceArchiveWriteError(path=path, cause=error) from error

    async def persist_workspace(self) -> io.IOBase:
        try:
            skipped = self._persist_workspace_skip_relpaths()
            return await _snapshots.pack(self._started(), skipped, _MAX_TRANSFER)
        except (OSError, SandboxError, tarfile.TarError) as error:
            # After a run the SDK raises nothing, and logs no cause.
            logging.getLogger(__name__).error("no snapshot of the box's files was taken: %s", error)
            root = self._workspace_root_path()
            raise WorkspaceArchiveReadError(path=root, cause=error) from error

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        root = self._workspace_root_path()
        archive = coerce_write_payload(path=root, data=data).stream.read()
        try:
            await _snapshots.unpack(self._started(), archive)
        except (OSError, SandboxError, tarfile.TarError) as error:
            raise WorkspaceArchiveWriteError(path=root, cause=error) from error


def _check_manifest(manifest: Manifest) -> None:
    if manifest.groups:
        raise UnenforceableError("add a group", "a box has one user", "leave out groups")
    for _, path in manifest.mount_targets():
        recovery = "mount it on the host, and give the client read= or write="
        raise UnenforceableError(f"mount storage at {path}", "a box makes no mounts", recovery)
    for grant in manifest.extra_path_grants:
        if grant.host_path is not None:
            subject = "a manifest does not widen a box's grant"
            recovery = "leave out host_path, and give the client read=, write= or mount="
            raise UnenforceableError(f"show the host's files at {grant.path}", subject, recovery)
