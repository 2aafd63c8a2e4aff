"""A real Ray instance, which is started only where loopback is the one network."""

import functools
import itertools
import os
import signal
import tempfile
from pathlib import Path

import pytest
from support import command_line, eventually, import_image, need_only_loopback, shell

import stockade


@pytest.fixture(scope="module")
def on_ray():
    need_only_loopback()
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/var/tmp") as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Without this file Ray asks the cloud metadata services, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("XDG_STATE_HOME", f"{home}/state")
        patch.setenv("XDG_CACHE_HOME", f"{home}/cache")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # On any system, this has Ray take loopback instead of looking for a route outwards.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        import stockade.ray

        started = ray.init(
            "local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=80 << 20,
            _temp_dir=home,
        )
        try:
            assert started.address_info["node_ip_address"] in ("127.0.0.1", "::1")
            batch = functools.partial(stockade.ray.batch)
            batch.state = f"{home}/state"
            yield batch
        finally:
            ray.shutdown()


def kill_the_worker_of(waiter):
    """Returns once the worker's death has ended its command."""
    shells = eventually(waiter.alive)
    ancestors = [min(shells)]
    while ancestors[-1] != os.getpid():
        status = Path(f"/proc/{ancestors[-1]}/stat").read_text()
        ancestors.append(int(status.rpartition(")")[2].split()[1]))
    [worker] = [pid for pid in ancestors if command_line(pid).startswith(b"ray::_Worker")]
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: not set(shells) & set(waiter.alive()))


def with_one_slow(waiter, count):
    slow = shell(0, waiter.line)
    return [slow] + [shell(id, "cat in", files={"in": str(id)}) for id in range(1, count)]


def test_every_id_is_answered_once_though_a_worker_is_killed(on_ray, workspace, waiter):
    lines = [*with_one_slow(waiter, 40), {"id": "bad"}]
    answers = on_ray(lines, workspace=workspace, write=waiter.directory)
    got = [next(answers) for _ in range(10)]
    kill_the_worker_of(waiter)
    waiter.release()
    got += answers
    assert sorted(answer.line for answer in got) == list(range(1, 42))
    by_id = {answer.id: answer for answer in got}
    assert by_id[0].success and by_id["bad"].code == "E_INVALID_ARGS"
    assert all(by_id[id].stdout == str(id) for id in range(1, 40))
    assert by_id[1].guarantees.paths.held and os.listdir(workspace) == []


def test_a_line_is_given_up_and_a_worker_that_refuses_takes_none(on_ray, workspace, waiter):
    # Each worker reads the policy as it starts, so only the replacement finds it unenforceable.
    policy = workspace.parent / "policy.toml"
    policy.write_text("")
    options = {"workspace": workspace, "write": waiter.directory, "policy": policy}
    endless = (shell(id, "true" if id else waiter.line) for id in itertools.count())
    answers = on_ray(endless, attempts=1, **options)
    got = [next(answers)]
    policy.write_text('backend = "windows_job_object"')
    kill_the_worker_of(waiter)
    with pytest.warns(RuntimeWarning, match="takes no lines.*windows_job_object") as warned:
        eventually(lambda: got.append(next(answers)) or len(warned))
    got += itertools.islice(answers, 3)
    answers.close()
    [lost] = [answer for answer in got if isinstance(answer, stockade.SandboxError)]
    assert (lost.id, lost.code) == (0, "E_SETUP")
    assert sorted(answer.id for answer in got) == list(range(len(got)))


def test_when_no_worker_can_enforce_the_grant_nothing_runs(on_ray, workspace):
    lines, options = [shell(1, "touch ran")], {"workspace": workspace, "write": workspace}
    with pytest.raises(stockade.UnenforceableError):
        list(on_ray(lines, workers=1, require="filesystem", **options))
    assert os.listdir(workspace) == []
    assert [answer.success for answer in on_ray(lines, workers=1, **options)] == [True]
    assert os.listdir(workspace) == ["ran"]


def test_lines_are_judged_on_an_image(on_ray, workspace, outside, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", on_ray.state)
    import_image("small", outside / "image")
    options = {"workspace": workspace, "image": "small", "workspace_at": "/testbed"}
    assert stockade.sh("echo built > /built", draft="build", **options).success
    (outside / "in").write_text("given")
    lines = [
        shell(1, "cat /built - > out; pwd", stdin_file=str(outside / "in"), fetch=["out"]),
        shell(2, "while :; do :; done", cpu_time_ms=200),
    ]
    first, second = sorted(on_ray(lines, from_="build", **options), key=lambda it: it.id)
    assert (first.stdout, first.files) == ("/testbed\n", {"out": b"built\ngiven"})
    assert second.status == "cpu_time_exceeded"


def test_closing_ends_the_lines_that_are_running(on_ray, workspace, waiter):
    answers = on_ray(with_one_slow(waiter, 2), workspace=workspace, write=waiter.directory)
    assert next(answers).id == 1
    eventually(waiter.alive)
    answers.close()
    eventually(lambda: not waiter.alive())
