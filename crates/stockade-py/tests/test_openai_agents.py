"""The client for the Agents SDK. Its boxes need only a POSIX shell and tar."""

import asyncio
import io
import json
from pathlib import Path

import pytest
from agents import RunConfig, Runner, set_tracing_disabled
from agents.sandbox import (
    ExecTimeoutError,
    ExposedPortUnavailableError,
    Group,
    LocalSnapshotSpec,
    Manifest,
    SandboxAgent,
    SandboxPathGrant,
    SandboxRunConfig,
    User,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import DockerVolumeMountStrategy, File, LocalDir, S3Mount
from agents.sandbox.errors import InvalidManifestPathError
from agents.testing import ScriptedModel, assistant_message, function_call
from support import eventually

import stockade
from stockade.openai_agents import StockadeSandboxClient

pytestmark = pytest.mark.usefixtures("offline")

set_tracing_disabled(True)


@pytest.fixture
def client(box_options):
    return lambda **more: StockadeSandboxClient(**{**box_options, **more})


async def run_agent(client, line, manifest=None, run_as=None):
    """What the model is told, once it has asked for that line."""
    arguments = {"cmd": line, "yield_time_ms": 300_000}
    model = ScriptedModel(
        [[function_call("exec_command", arguments, call_id="1")], [assistant_message("done")]]
    )
    agent = SandboxAgent(
        name="agent", model=model, capabilities=[Shell()], default_manifest=manifest, run_as=run_as
    )
    config = RunConfig(sandbox=SandboxRunConfig(client=client), tracing_disabled=True)
    assert (await Runner.run(agent, "go", run_config=config)).final_output == "done"
    return model.calls[-1].input[-1]["output"]


def test_an_agent_works_on_its_manifest_and_leaves_nothing(client, workspace, waiter, temporary):
    (workspace / "tools").mkdir()
    (workspace / "tools/times").write_text('#!/bin/sh\necho "product $(($1 * $2))"')
    (workspace / "tools/times").chmod(0o755)
    manifest = Manifest(
        entries={"in/a": File(content=b"6"), "tools": LocalDir(src=workspace / "tools")},
        environment={"value": {"B": "7"}},
    )
    line = f"{waiter.in_background()} tools/times $(cat in/a) $B"
    told = asyncio.run(run_agent(client(), line, manifest))
    assert "exited with code 0" in told and "product 42" in told
    assert waiter.alive() == [] and temporary() == []


def test_an_agent_reads_only_what_is_granted(client, workspace):
    (workspace / "answers").write_text("swordfish")
    line = f"cat answers {workspace}/answers"
    assert "swordfish" not in asyncio.run(run_agent(client(), line))
    assert "swordfish" in asyncio.run(run_agent(client(read=workspace), line))


def test_a_cancelled_run_leaves_nothing(client, waiter, temporary):
    async def main():
        task = asyncio.create_task(run_agent(client(), f"{waiter.in_background()} sleep 300"))
        await asyncio.to_thread(eventually, waiter.alive)
        assert temporary()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert waiter.alive() == [] and temporary() == []

    asyncio.run(main())


def test_files_and_commands_have_the_sdks_results(client):
    async def main():
        async with await client(max_output=1000).create() as session:
            large = bytes(range(256)) * 100
            await session.write(Path("deep/file"), io.BytesIO(large))
            assert (await session.read(Path("deep/file"))).read() == large
            assert await session.read_bounded(Path("deep/file"), max_bytes=3) == large[:3]
            assert [Path(entry.path).name for entry in await session.ls("deep")] == ["file"]
            await session.apply_patch({"type": "create_file", "path": "new", "diff": "+text\n"})
            assert (await session.exec("cat new; ln -s /etc link")).stdout.strip() == b"text"
            assert b"dropped" in (await session.exec("cat deep/file")).stderr
            assert (await session.exec("no-such-program", shell=False)).exit_code == 127
            with pytest.raises(WorkspaceReadNotFoundError):
                await session.read(Path("missing"))
            with pytest.raises(InvalidManifestPathError):
                await session.read(Path("link/passwd"))
            with pytest.raises(ExecTimeoutError):
                await session.exec("sleep 300", timeout=0.1)
            with pytest.raises(ExposedPortUnavailableError):
                await session.resolve_exposed_port(8000)
            assert await session.running() and not session.supports_pty()
        assert not await session.running()

    asyncio.run(main())


def test_a_resumed_session_has_its_snapshots_files(client, outside):
    entries = {"gone": File(content=b"old"), "key": File(content=b"sesame", ephemeral=True)}
    snapshot = LocalSnapshotSpec(base_path=outside)

    async def main():
        first = client(env={"TOKEN": "swordfish"})
        async with await first.create(manifest=Manifest(entries=entries), snapshot=snapshot) as old:
            made = await old.exec("rm gone; echo 'echo kept' > a; chmod +x a; ln a b; ln -s b c")
            assert made.ok()
        saved = json.dumps(first.serialize_session_state(old.state))
        assert "swordfish" not in saved
        [archive] = outside.iterdir()
        assert b"sesame" not in archive.read_bytes()

        second = client()
        async with await second.resume(second.deserialize_session_state(json.loads(saved))) as new:
            assert (await new.exec("./c; cat key; cat gone")).stdout == b"kept\nsesame"
            assert (await new.read(Path("b"))).read() == b"echo kept\n"

    asyncio.run(main())


def test_a_snapshot_keeps_closed_files_and_a_growing_log(client):
    make = """mkdir -p shut/in fixed; echo a > 'shut/in/a b'; echo b > fixed/b; echo c > ./-c
        chmod 0 'shut/in/a b' shut/in shut; chmod 555 fixed; chmod 200 ./-c
        head -c 5000000 /dev/zero > log
        for _ in $(seq 5000); do echo more; sleep 0.001; done >> log 2>&1 &"""
    look = "stat -c %a shut fixed ./-c; chmod -R u+rX .; cat 'shut/in/a b' fixed/b ./-c"

    async def main():
        async with await client().create() as old, await client().create() as new:
            assert (await old.exec(make)).ok()
            await new.hydrate_workspace(await old.persist_workspace())
            for session in (old, new):
                assert (await session.exec(look)).stdout == b"0\n555\n200\na\nb\nc\n"

    asyncio.run(main())


def test_a_snapshot_that_fails_says_why(client, monkeypatch, caplog):
    monkeypatch.setattr("stockade.openai_agents._MAX_TRANSFER", 100_000)
    asyncio.run(run_agent(client(), "head -c 1000 /dev/zero > small"))
    assert "no snapshot" not in caplog.text
    asyncio.run(run_agent(client(), "head -c 200000 /dev/zero > large"))
    assert "no snapshot" in caplog.text and "More than 100000 bytes" in caplog.text


@pytest.mark.parametrize(("ephemeral", "kept"), ["ab", "ba"])
def test_a_hard_link_to_an_ephemeral_file_is_kept(client, ephemeral, kept):
    manifest = Manifest(entries={ephemeral: File(content=b"shared", ephemeral=True)})

    async def main():
        async with await client().create(manifest=manifest) as old, await client().create() as new:
            await old.exec("ln", ephemeral, kept)
            await new.hydrate_workspace(await old.persist_workspace())
            assert (await new.exec("ls; cat *")).stdout.decode() == f"{kept}\nshared"

    asyncio.run(main())


def test_a_resume_that_would_lose_files_is_refused(client, workspace, outside):
    (workspace / "real").touch()

    async def resume(client, snapshot):
        async with await client.create(snapshot=snapshot) as session:
            pass
        await (await client.resume(session.state)).start()

    with pytest.raises(stockade.UnenforceableError, match="no snapshot"):
        asyncio.run(resume(client(), None))
    applying = client(workspace=workspace, apply=True)
    with pytest.raises(stockade.UnenforceableError, match="LocalDir"):
        asyncio.run(resume(applying, LocalSnapshotSpec(base_path=outside)))
    assert (workspace / "real").exists()


def test_only_the_boxs_own_user_is_accepted(client, temporary):
    async def main():
        async with await client().create() as session:
            uid = int((await session.exec("id -u")).stdout)
            with pytest.raises(stockade.UnenforceableError, match="one user"):
                await session.exec("true", user=str(uid + 1))
        assert "exited with code 0" in await run_agent(client(), "true", run_as=str(uid))
        with pytest.raises(stockade.UnenforceableError, match="run_as"):
            await run_agent(client(), "true", run_as=str(uid + 1))

    asyncio.run(main())
    assert temporary() == []


@pytest.mark.parametrize(
    ("fields", "recovery"),
    [
        ({"root": "/elsewhere"}, "workspace_at="),
        ({"users": [User(name="stranger")]}, "leave out users"),
        ({"groups": [Group(name="staff", users=[])]}, "leave out groups"),
        ({"extra_path_grants": [SandboxPathGrant(path="/a", host_path="/srv")]}, "read="),
        (
            {
                "entries": {
                    "a": S3Mount(
                        bucket="a", mount_strategy=DockerVolumeMountStrategy(driver="rclone")
                    )
                }
            },
            "mount it on the host",
        ),
    ],
)
def test_a_manifest_that_cannot_hold_is_refused(client, temporary, fields, recovery):
    async def main():
        await (await client().create(manifest=Manifest(**fields))).start()

    with pytest.raises(stockade.UnenforceableError, match=recovery):
        asyncio.run(main())
    assert temporary() == []
