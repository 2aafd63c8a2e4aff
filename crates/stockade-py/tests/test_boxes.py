import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually

import stockade


def test_commands_continue_each_other_and_nothing_is_kept(workspace):
    with stockade.Box() as box:
        box.write_file("deep/given", "one\n")
        assert box.sh("cat deep/given > /tmp/out; echo two >> deep/given").success
        assert box.read_file("/tmp/out") == b"one\n"
        assert box.run(["cat", "given", "-"], cwd="deep", stdin="fed").stdout == "one\ntwo\nfed"
        (workspace / "edited").write_text("host")
        assert box.sh("cat edited; echo $A", env={"A": "!"}).stdout == "host!\n"
        assert box.sh("sleep 100", timeout=0.1).status == "timed_out"
        with pytest.raises(stockade.InvalidArgsError):
            box.read_file("missing")
    with pytest.raises(stockade.SandboxError):
        box.sh("true")
    assert stockade.drafts() == []
    assert os.listdir(workspace) == ["edited"]


def test_a_fork_goes_its_own_way_under_the_same_grant(outside):
    (outside / "granted").write_text("granted")
    with stockade.Box(read=outside) as box:
        box.write_file("file", b"first")
        with box.fork() as fork:
            assert fork.sh(f"cat file {outside}/granted; rm file").stdout == "firstgranted"
        assert box.read_file("file") == b"first"
    with stockade.Box() as box:
        assert not box.sh(f"cat {outside}/granted").success


def test_a_named_box_is_joined_reviewed_and_undone(workspace):
    with stockade.Box("dev") as box:
        stockade.sh("echo one > kept; echo two > dropped", box="dev")
        with stockade.Box("dev") as joined:
            assert joined.read_file("kept") == b"one\n"
        stockade.discard("dev", ["dropped"])
        assert stockade.apply(box.name).added == 1
        assert box.sh("echo more >> kept", apply=True).applied.modified == 1
        assert (workspace / "kept").read_text() == "one\nmore\n"
        assert stockade.undo().modified == 1
        assert box.sh("cat kept; ls; touch late").stdout == "one\nkept\n"
    assert stockade.diff("dev").added == 1


def test_threads_share_a_box(waiter):
    with stockade.Box(write=waiter.directory) as box, ThreadPoolExecutor(4) as threads:
        running = threads.submit(box.sh, waiter.line)
        eventually(waiter.alive)
        echoed = threads.map(lambda n: box.sh(f"echo {n}").stdout, range(8))
        assert list(echoed) == [f"{n}\n" for n in range(8)]
        waiter.release()
        assert running.result().success


def test_cancelling_a_task_ends_its_command_and_spares_the_box(waiter):
    async def main():
        async with stockade.aio.Box(write=waiter.directory) as box:
            await box.write_file("file", "kept")
            task = asyncio.create_task(box.sh(waiter.line))
            await asyncio.to_thread(eventually, waiter.alive)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert not waiter.alive()
            async with await box.fork() as fork:
                assert await fork.read_file("file") == b"kept"
            return (await box.run(["cat", "file"])).stdout

    assert asyncio.run(main()) == "kept"


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_box_ends_with_its_program(waiter, ending):
    script = f"""
import stockade
box = stockade.Box(write={str(waiter.directory)!r})
box.run(["sh", "-c", 'sh -c "$0" &', {waiter.line!r}])
input("started\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        program.stdout.readline()
        eventually(waiter.alive)
        if ending == "kill":
            program.send_signal(signal.SIGKILL)
        program.communicate(b"\n")
    eventually(lambda: not waiter.alive())
