import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

COMMAND = Path(sys.executable).with_name("stockade")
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


def import_image(name, directory, settings=None):
    """Makes an image of BusyBox in `directory`, as `docker save` would, and imports it."""
    root, program = directory / "root", shutil.which("busybox")
    (root / "bin").mkdir(parents=True)
    shutil.copy(program, root / "bin")
    for applet in subprocess.check_output([program, "--list"], text=True).split():
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    layer = Path(shutil.make_archive(directory / "layer", "tar", root))
    digest = hashlib.sha256(layer.read_bytes()).hexdigest()
    config = {
        "os": "linux",
        "architecture": "amd64" if os.uname().machine == "x86_64" else "arm64",
        "config": settings or {},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    text = json.dumps(config).encode()
    file = directory / f"{hashlib.sha256(text).hexdigest()}.json"
    file.write_bytes(text)
    manifest = [{"Config": file.name, "Layers": [layer.name]}]
    (directory / "manifest.json").write_text(json.dumps(manifest))
    subprocess.run([COMMAND, "image", "import", directory, name], check=True)
