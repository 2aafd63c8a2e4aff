import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PATIENCE, eventually

import stockade


def test_python_goes_on_while_a_command_runs(waiter):
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(stockade.sh, waiter.line, write=waiter.directory)
        eventually(waiter.alive)
        assert stockade.run(["true"]).success
        waiter.release()
        assert running.result().success


@pytest.mark.parametrize(
    "call",
    [
        "stockade.sh(line, write=gate)",
        "asyncio.run(stockade.aio.sh(line, write=gate))",
        "list(stockade.batch([{'id': 1, 'arm': {'shell': {'text': line}}}], write=gate))",
    ],
)
def test_ctrl_c_ends_the_run_before_it_is_raised(waiter, call):
    script = f"""
import asyncio, signal, sys, stockade
signal.signal(signal.SIGINT, signal.default_int_handler)
line, gate = {waiter.line!r}, {str(waiter.directory)!r}
try:
    {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()
    print(stockade.sh("printf again").stdout)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], process_group=0, **pipes) as child:
        eventually(waiter.alive)
        # A terminal signals the whole group.
        os.killpg(child.pid, signal.SIGINT)
        assert child.stdout.readline() == "interrupted\n"
        assert waiter.alive() == []
        assert child.communicate(timeout=PATIENCE)[0] == "again\n"


def test_tasks_run_together_and_cancelling_one_ends_only_its_run(waiter):
    async def main():
        ended = asyncio.create_task(stockade.aio.sh(waiter.line, write=waiter.directory))
        await asyncio.to_thread(eventually, waiter.alive)
        line = f"{waiter.line} # spared"
        spared = asyncio.create_task(stockade.aio.run(["sh", "-c", line], write=waiter.directory))
        with pytest.raises(stockade.ToolUnavailableError):
            await stockade.aio.run(["no-such-program"])
        ended.cancel()
        with pytest.raises(asyncio.CancelledError):
            await ended
        assert waiter.alive() == []
        waiter.release()
        assert (await spared).success

    asyncio.run(main())


def echo(text):
    return [stockade.run(["cat"], stdin=text, timeout=PATIENCE) for _ in range(3)][-1]


def test_forks_and_their_parent_all_go_on(waiter):
    assert echo("before").stdout == "before"
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(stockade.sh, waiter.line, write=waiter.directory)
        eventually(waiter.alive)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            results = pool.map_async(echo, "abcd").get(PATIENCE)
            assert [result.stdout for result in results] == list("abcd")
            assert echo("meanwhile").success
            with pytest.raises(stockade.ToolUnavailableError):
                pool.apply_async(stockade.run, [["no-such-program"]]).get(PATIENCE)
            waiter.release()
            assert running.result(PATIENCE).success


def test_a_sandbox_is_prepared_between_calls_and_goes_at_exit():
    script = """
import sys, stockade
for _ in range(2):
    stockade.sh("true")
print(flush=True)
sys.stdin.read()
"""
    runs = Path(os.environ["XDG_STATE_HOME"], "stockade/runs")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdout.readline()
        eventually(lambda: os.listdir(runs))
    eventually(lambda: not os.listdir(runs))
