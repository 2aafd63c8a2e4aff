"""Runs the README's examples with the `stockade` on PATH, each block in a home of its own.

Arguments: the README, and the Python that has the package, if any does.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

SERVE = "require('http').createServer().listen(5173, () => {console.log('up' + 1); process.exit()})"
SCRIPTS = {"dev": f'node -e "{SERVE}"', "test": 'node -p "6 * 8"'}
PROJECT = {
    "Makefile": "a.out: a.c\n\tcc a.c\ntest:\n\t@echo tested\n",
    "a.c": '#include <stdio.h>\nint main(void) { puts("compiled"); }\n',
    "package.json": json.dumps({"name": "example", "scripts": SCRIPTS}),
}
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "examples", "version": "1"},
}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING})

# For each line that has the first text: what it prints, and a shell test that holds afterwards.
# A line that is not listed only has to succeed.
EXPECTED = [
    ("touch made-inside", "..", "! test -e made-inside"),
    ("npm install", "", "! test -e package-lock.json"),
    ("npm run dev", "up1", "true"),
    ("run npm test", "48", "true"),
    ("diff && stockade apply", "package-lock.json", "test -e package-lock.json"),
    ("stockade undo", "", "! test -e package-lock.json"),
    ("make test", "tested", "true"),
    ("./a.out", "compiled", "! test -e a.out"),
    ("# keep it", "", "test -x a.out"),
    ("stockade doctor", "No claim is broken", "true"),
    ("curl", "served", "true"),
    ("stockade agent", "-placeholder", "stockade-sh true; stockade stop shell"),
    ("stockade mcp", "serverInfo", "true"),
    ("stockade python", "42", "true"),
]


def shell(line: str, home: Path, given: str = "") -> str:
    ran = subprocess.run(
        ["sh", "-ec", line],
        cwd=home / "project",
        env={**os.environ, "HOME": str(home)},
        input=given,
        stdout=subprocess.PIPE,
        text=True,
        timeout=600,
    )
    if ran.returncode != 0:
        sys.exit(f"{ran.stdout}\nstatus {ran.returncode} from: {line}")
    return ran.stdout


def new_home(port: int) -> Path:
    home = Path(tempfile.mkdtemp(dir=Path.home()))
    (home / "project").mkdir()
    for name, text in PROJECT.items():
        (home / "project" / name).write_text(text)
    settings = f"registry=http://registry.test:{port}\naudit=false\nupdate-notifier=false\n"
    (home / ".npmrc").write_text(settings)
    agent = home / ".local/bin/claude"
    agent.parent.mkdir(parents=True)
    agent.write_text("#!/bin/sh\necho $ANTHROPIC_API_KEY\n")
    agent.chmod(0o755)
    return home


def adapt(line: str, port: int) -> str:
    """This root has no Rust, no checkout, no internet and no real agent."""
    line = line.replace("stockade agent", "ANTHROPIC_API_KEY=made-up-key stockade agent")
    line = re.sub(r"^scripts/install.*?&& ", "", line).replace("cargo test", "make test")
    line = line.replace("https://example.com", f"-sS http://site.test:{port}/page")
    return line.replace("example.com", f"site.test:{port} --resolve site.test=127.0.0.1")


def serve() -> int:
    site = tempfile.mkdtemp(dir=Path.home())
    Path(site, "page").write_text("served")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def main(readme: str, python: str | None = None) -> None:
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", Path(readme).read_text(), re.M | re.S)
    port, unseen = serve(), set(EXPECTED)
    for block in (text for language, text in blocks if language == "sh"):
        home = new_home(port)
        for line in (adapt(line, port) for line in block.splitlines()):
            if line.startswith(("scripts/", "sudo ", "pip ")):
                continue
            print(f"$ {line}", flush=True)
            printed = shell(line, home, f"{INITIALIZE}\n" if "stockade mcp" in line else "")
            for expected in (it for it in EXPECTED if it[0] in line):
                if expected[1] not in printed:
                    sys.exit(f"{printed}\nit did not print {expected[1]!r}")
                shell(expected[2], home)
                unseen.discard(expected)
        for box in re.findall(r'(?:box = "|--box )(\w+)', block):
            shell(f"stockade stop {box} || true", home)
    if unseen:
        sys.exit(f"the README no longer has these; change EXPECTED: {sorted(unseen)}")
    if python:
        [example] = (text for language, text in blocks if language == "python")
        guest = 'assert stockade.python("print(6 * 7)").stdout == "42\\n"\n'
        # As a program does that never activates its virtual environment.
        print(shell(f"PATH=/usr/bin:/bin {python} -", new_home(port), example + guest))


if __name__ == "__main__":
    main(*sys.argv[1:])
