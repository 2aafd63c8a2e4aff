import os
import shlex
import time
import uuid
from pathlib import Path

import pytest

PATIENCE = 60


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def skip(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need_only_loopback():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    addresses = Path("/proc/net/if_inet6")
    six = addresses.read_text().splitlines() if addresses.exists() else []
    if routes or any(not line.endswith(" lo") for line in six):
        skip("needs a network namespace of its own, which scripts/test-python makes")


def shell(id, text, **more):
    return {"id": id, "arm": {"shell": {"text": text}}, **more}


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


class Waiter:
    """A shell line that can be found from outside, and ends on `release` or in five minutes.

    Its run must be granted `write=waiter.directory`.
    """

    def __init__(self, directory):
        self.directory, self.gate = directory, directory / uuid.uuid4().hex
        self.line = f"for _ in $(seq 6000); do [ -e {self.gate} ] && exit; sleep 0.05; done; exit 1"

    def in_background(self):
        """A line that starts this one, and exits."""
        return f"sh -c {shlex.quote(self.line)} > /dev/null 2>&1 &"

    def release(self):
        self.gate.touch()

    def alive(self):
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids if command_line(pid).endswith(f"{self.line}\0".encode())]
