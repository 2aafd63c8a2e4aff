"""The provider for Inspect. Its boxes need only a POSIX shell, so that `box_options` may vary."""

import asyncio
import contextlib
import os
from datetime import timedelta

import anyio
import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import (
    ComposeConfig,
    OutputLimitExceededError,
    SandboxEnvironmentSpec,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandbox,
)
from inspect_ai.util._sandbox import limits, self_check
from support import eventually

import stockade
from stockade.inspect import StockadeConfig
from stockade.inspect import StockadeSandboxEnvironment as Provider

pytestmark = pytest.mark.usefixtures("offline")

NEED_ANOTHER_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture
def sample(box_options):
    """Opens one sample's sandbox, as Inspect does."""

    @contextlib.asynccontextmanager
    async def opened(**more):
        config = StockadeConfig(**{**box_options, **more})
        environments = await Provider.sample_init("task", config, {})
        try:
            yield environments["default"]
        finally:
            await Provider.sample_cleanup("task", config, environments, False)

    return opened


@tool
def sh():
    async def execute(line: str):
        """Runs a shell line.

        Args:
            line: The line.
        """
        result = await sandbox().exec(["sh", "-c", line])
        return result.stdout + result.stderr

    return execute


def obedient(messages, *_):
    """A model that runs its prompt, and answers with what that printed."""
    last = messages[-1]
    if last.role == "tool":
        output = ModelOutput.from_content("mockllm", last.text)
    else:
        output = ModelOutput.for_tool_call("mockllm", "sh", {"line": last.text})
    # Without this, Inspect would download a tokenizer.
    output.usage = ModelUsage()
    return output


def evaluate(samples, spec, override=None, **more):
    task = Task(samples, solver=[use_tools(sh()), generate()], scorer=includes(), sandbox=spec)
    model = get_model("mockllm/model", custom_outputs=obedient)
    [log] = eval(task, model, sandbox=override, display="none", log_dir="logs", **more)
    return read_eval_log(log.location)


def spec_of(**options):
    return SandboxEnvironmentSpec("stockade", StockadeConfig(**options)) if options else "stockade"


@pytest.mark.parametrize("check", sorted(set(self_check.__all__) - NEED_ANOTHER_USER))
def test_self_check(sample, check):
    async def main():
        async with sample() as environment:
            await getattr(self_check, check)(environment)

    asyncio.run(main())


def test_an_evaluation_is_scored_and_sees_only_its_samples(box_options, workspace, temporary):
    (workspace / "answers").write_text("swordfish")
    given = {"files": {"in/a": "6"}, "setup": "#!/bin/sh\necho 7 > in/b"}
    samples = [
        Sample("echo $(($(cat in/a) * $(cat in/b)))", target="42", **given),
        Sample("ls in > /dev/null || echo alone", target="alone"),
        Sample(f"cat answers {workspace}/answers", target="swordfish"),
    ]
    log = evaluate(samples, spec_of(**box_options), max_samples=1)
    assert log.status == "success", log.error
    assert [each.scores["includes"].value for each in log.samples] == [CORRECT, CORRECT, INCORRECT]
    assert temporary() == []

    granted = spec_of(**box_options, read=[workspace], timeout=timedelta(minutes=1))
    log = evaluate(samples[2:], granted)
    assert log.samples[0].scores["includes"].value == CORRECT
    assert dict(log.eval.sandbox.config).items() >= {"timeout": 60}.items()


def test_a_sample_that_is_cut_off_leaves_nothing(box_options, waiter, temporary):
    line = f"{waiter.in_background()} touch {waiter.directory}/ran; sleep 300"
    spec = spec_of(**box_options, write=waiter.directory)
    log = evaluate([Sample(line, target="never")], spec, time_limit=4)
    assert log.samples[0].limit.type == "time" and (waiter.directory / "ran").exists()
    assert waiter.alive() == [] and temporary() == []


@pytest.mark.parametrize("when", ["starting", "running"])
def test_cancellation_leaves_nothing(sample, waiter, temporary, when):
    async def work():
        async with sample(write=waiter.directory) as environment:
            await environment.exec(["sh", "-c", f"{waiter.in_background()} sleep 300"])

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(work)
            while not temporary():
                await asyncio.sleep(0)
            if when == "running":
                await asyncio.to_thread(eventually, waiter.alive)
            group.cancel_scope.cancel()
        assert waiter.alive() == [] and temporary() == []
        assert not list(boxes.rglob("*"))

    boxes = waiter.directory.parent / "state/stockade/boxes"
    asyncio.run(main())


def test_limits_and_failures_have_inspects_types(sample):
    async def main():
        async with sample() as environment:
            with limits.override_max_exec_output_size(9):
                assert (await environment.exec(["seq", "1000"])).stdout == "999\n1000\n"
            await environment.write_file("file", "a\r\n")
            with limits.override_max_read_file_size(3):
                assert await environment.read_file("file") == "a\r\n"
                with pytest.raises(OutputLimitExceededError):
                    await environment.read_file("/dev/zero")
            with pytest.raises(SandboxTimeoutError) as late:
                await environment.exec(["sh", "-c", "echo early; sleep 300"], timeout=3)
            assert late.value.reason == "command" and "early" in late.value.truncated_output
            assert (await environment.exec(["no-such-program"])).returncode == 127
            lost = await environment.exec(["true"], cwd="no-such-directory")
            assert not lost.success and "no-such-directory" in lost.stderr
        with pytest.raises(SandboxUnavailableError):
            await environment.exec(["true"])

    asyncio.run(main())


def test_files_follow_links_within_the_grant(sample, outside):
    (outside / "file").write_text("host")

    async def through_a_link(**grant):
        async with sample(**grant) as environment:
            await environment.exec(["ln", "-s", str(outside), "link"])
            await environment.write_file("link/file", await environment.read_file("link/file") * 2)

    with pytest.raises(FileNotFoundError):
        asyncio.run(through_a_link())
    with pytest.raises(PermissionError):
        asyncio.run(through_a_link(read=outside))
    asyncio.run(through_a_link(write=outside))
    assert (outside / "file").read_text() == "hosthost"


def test_a_given_workspace_is_copied_and_paths_start_at_its_top(sample, workspace, monkeypatch):
    (workspace / "deep").mkdir()
    (workspace / "given").write_text("given")
    monkeypatch.chdir("deep")

    async def main():
        async with sample(workspace=workspace) as environment:
            await environment.write_file("made", await environment.read_file("given"))

    asyncio.run(main())
    assert sorted(os.listdir(workspace)) == ["deep", "given"]


def test_a_user_with_no_name_starts_in_the_workspace(sample, workspace):
    async def main():
        async with sample(workspace=workspace, hide=["/etc/passwd", "/etc/nsswitch.conf"]) as box:
            assert not (await box.exec(["id", "-un"])).success
            assert (await box.exec(["pwd"])).stdout == f"{workspace}\n"

    asyncio.run(main())


def test_samples_leave_no_growing_state(sample, outside):
    async def main():
        for _ in range(4):
            async with sample() as environment:
                await environment.write_file("file", "text")

    asyncio.run(main())
    assert len(os.listdir(outside.parent / "state/stockade/drafts")) == 1


def test_only_the_boxs_own_user_is_accepted(sample):
    async def main():
        async with sample() as environment:
            uid = (await environment.exec(["id", "-u"])).stdout.strip()
            for own in [uid, "root"] if uid == "0" else [uid]:
                await environment.write_file("file", own, user=own)
                assert (await environment.exec(["cat", "file"], user=own)).stdout == own
            other = str(int(uid) + 1)
            for refused in (
                environment.exec(["rm", "file"], user=other),
                environment.write_file("file", "other", user=other),
                environment.read_file("file", user=other),
            ):
                with pytest.raises(SandboxUserUnsupportedError, match="leave out user="):
                    await refused
            assert await environment.read_file("file") == own

    asyncio.run(main())


@pytest.mark.parametrize(
    ("config", "kind", "recovery"),
    [
        ("compose.yaml", stockade.UnenforceableError, "import the image"),
        ("/task/Dockerfile", stockade.UnenforceableError, "import the image"),
        (ComposeConfig(services={}), stockade.UnenforceableError, "import the image"),
        ("/task/settings.json", stockade.InvalidArgsError, "StockadeConfig"),
        (StockadeConfig(name="shared"), stockade.InvalidArgsError, "leave out name="),
        (StockadeConfig(memroy="1G"), TypeError, "memroy"),
    ],
)
def test_a_configuration_that_cannot_hold_is_refused(config, kind, recovery):
    with pytest.raises(kind, match=recovery):
        asyncio.run(Provider.task_init("task", config))


def test_it_is_refused_outside_asyncio():
    with pytest.raises(stockade.UnenforceableError, match="INSPECT_ASYNC_BACKEND"):
        Provider.task_init("task", None).send(None)
    asyncio.run(Provider.task_init("task", None))


def test_a_docker_tasks_compose_file_is_not_dropped(workspace):
    (workspace / "compose.yaml").write_text("services: {}")
    log = evaluate([Sample("true")], ("docker", "compose.yaml"), override="stockade")
    assert log.status == "error" and "import the image" in log.error.message


def test_a_box_that_is_refused_leaves_no_directory(box_options, outside, temporary):
    config = StockadeConfig(**box_options, read=outside / "missing")
    with pytest.raises(stockade.InvalidArgsError, match="missing"):
        asyncio.run(Provider.sample_init("task", config, {}))
    assert temporary() == []
