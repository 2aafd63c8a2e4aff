"""Black-box tests for the systems on which the main suite cannot run: Windows, Wine and macOS.

STOCKADE_TEST_BINARY names the command. A Windows build on another system is run with Wine.
"""

import http.server
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

BINARY = Path(os.environ["STOCKADE_TEST_BINARY"]).resolve()
WINDOWS = BINARY.suffix == ".exe"
WINE = WINDOWS and sys.platform != "win32"
COMMAND = ["wine", str(BINARY)] if WINE else [str(BINARY)]
NATIVE = {"darwin": "macos_seatbelt", "linux": "linux_namespaces"}.get(sys.platform)
NATIVE = "windows_job_object" if WINDOWS else NATIVE
SHOW, REMOVE = ("type", "del") if WINDOWS else ("cat", "rm")


def only_on(system):
    """Declares a test for some systems alone. Where it is declared, it always runs."""
    return lambda test: test if system else None


def spelt(path):
    return "Z:" + str(path).replace("/", "\\") if WINE else str(path)


def linger(then):
    """A line that writes `started`, waits for some seconds with no console, and goes on."""
    if WINDOWS:
        return f"echo started&& (for /l %i in (1,1,3000000) do @set x=%i) && {then}"
    return f"echo started; sleep 10; {then}"


class World(unittest.TestCase):
    options = []

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name).resolve()
        self.tree, self.outside = self.root / "a tree", self.root / "outside"
        for directory in (self.tree / "sub", self.outside):
            directory.mkdir(parents=True)
        for name in ("kept.txt", "gone.txt", "sub/edited.txt"):
            (self.tree / name).write_bytes(b"old\n")
        self.environment = os.environ | {
            "XDG_STATE_HOME": spelt(self.root / "state"),
            "XDG_CACHE_HOME": spelt(self.root / "cache"),
            "UNDECLARED": "secret",
        }

    def start(self, *words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*COMMAND, *words], cwd=self.tree, env=self.environment, encoding="utf-8", **pipes
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def stockade(self, *words, status=0, stdin=""):
        process = self.start(*words)
        stdout, stderr = process.communicate(stdin, timeout=120)
        if status is not None:
            self.assertEqual(process.returncode, status, stdout + stderr)
        return stdout

    def sh(self, line, *options, status=0):
        words = ("sh", "--json", *self.options, *options, line)
        return json.loads(self.stockade(*words, status=status))

    def refused(self, code, *words):
        error = json.loads(self.stockade(words[0], "--json", *words[1:], status=125))["error"]
        self.assertEqual(error["code"], code, error)
        return error

    def files(self):
        found = (path for path in self.tree.rglob("*") if path.is_file())
        return {path.relative_to(self.tree).as_posix(): path.read_text().strip() for path in found}


class Work:
    """What every backend must do."""

    def test_streams_status_and_variables(self):
        line = "echo %GIVEN% %UNDECLARED%" if WINDOWS else "echo $GIVEN $UNDECLARED"
        result = self.sh(f"{line} && echo bad 1>&2 && exit 3", "--env", "GIVEN=yes", status=3)
        self.assertEqual(result["backend"], self.options[1])
        self.assertEqual((result["stdout"].split()[0], result["stderr"].strip()), ("yes", "bad"))
        self.assertNotIn("secret", result["stdout"])
        self.stockade("sh", *self.options, stdin="exit 7\n", status=7)
        self.stockade("run", *self.options, "no-such-program", status=127)

    def test_a_draft_is_shown_and_applied(self):
        before, edited = self.files(), r"sub\edited.txt" if WINDOWS else "sub/edited.txt"
        line = f"echo new> {edited} && {REMOVE} gone.txt && mkdir d && cd d && echo x> added.txt"
        changes = self.sh(line)["changes"]
        self.assertEqual([changes[kind] for kind in ("added", "modified", "deleted")], [1, 1, 1])
        self.assertEqual(self.files(), before)
        patch = self.stockade("diff").splitlines()
        for expected in ("--- a/sub/edited.txt", "+++ b/d/added.txt", "--- a/gone.txt", "-old"):
            self.assertIn(expected, patch)
        self.assertEqual(self.sh(f"{SHOW} {edited}")["stdout"].strip(), "old")
        self.stockade("apply")
        after = {"kept.txt": "old", "sub/edited.txt": "new", "d/added.txt": "x"}
        self.assertEqual(self.files(), after)
        self.stockade("apply", status=125)

    def test_large_read_only_ignored_and_replaced_entries(self):
        large = os.urandom(1 << 20)
        (self.tree / "large é.bin").write_bytes(large)
        (self.tree / "large é.bin").chmod(0o444)
        (self.tree / ".gitignore").write_text("/sub/*.log\n")
        move, prune = ("ren", "rmdir /s /q") if WINDOWS else ("mv", "rm -r")
        self.sh(f"{move} large*.bin moved.bin && cd sub && echo x> a.log", "--receipt", "../r.json")
        self.assertEqual(json.loads((self.root / "r.json").read_text())["exit_code"], 0)
        self.stockade("apply")
        self.assertEqual((self.tree / "moved.bin").read_bytes(), large)
        self.assertFalse((self.tree / "moved.bin").stat().st_mode & 0o200)
        self.assertFalse((self.tree / "sub" / "a.log").exists())
        (self.tree / "moved.bin").chmod(0o644)
        self.sh(f"{prune} sub && echo file> sub && {REMOVE} moved.bin .gitignore")
        self.stockade("apply")
        self.assertEqual(self.files(), {"kept.txt": "old", "gone.txt": "old", "sub": "file"})

    @only_on(WINDOWS)  # Elsewhere a run may be cleared up after it returns.
    def test_nothing_is_left_behind(self):
        self.sh("mkdir d && cd d && echo x> file && attrib +r file", "--discard")
        for name in ("runs", "copies"):
            self.assertEqual(list((self.root / "state" / "stockade" / name).iterdir()), [])

    def test_a_named_draft_lasts_until_it_is_discarded(self):
        self.sh(f"echo one> made.txt && {REMOVE} gone.txt", "--draft", "job")
        self.assertEqual(self.sh(f"{SHOW} made.txt", "--draft", "job")["stdout"].strip(), "one")
        self.assertEqual(self.sh("echo", "--draft", "job")["changes"]["deleted"], 1)
        self.assertIn("job", self.stockade("drafts"))
        self.stockade("discard", "job")
        self.stockade("diff", "job", status=125)
        self.assertNotIn("made.txt", self.files())

    def test_apply_spares_a_newer_file_and_a_sensitive_one(self):
        self.sh("echo theirs> kept.txt && echo x> .envrc")
        (self.tree / "kept.txt").write_text("my own")
        self.refused("E_CONFLICT", "apply")
        self.stockade("apply", "--force")
        self.assertEqual(self.files()["kept.txt"], "theirs")
        self.assertNotIn(".envrc", self.files())

    def test_time_runs_out(self):
        result = self.sh(linger("echo late> late.txt"), "--timeout", "1s", status=124)
        self.assertEqual((result["status"], result["changes"]["added"]), ("timed_out", 0))

    def test_a_draft_in_use_is_locked_until_its_run_is_killed(self):
        process = self.start("sh", *self.options, "--draft", "job", linger("echo late> late.txt"))
        self.assertEqual(process.stdout.readline().strip(), "started")
        self.stockade("discard", "job", status=125)
        process.kill()
        process.wait()
        time.sleep(1)
        self.assertEqual(self.sh("echo", "--draft", "job")["changes"]["added"], 0)

    def test_explain_and_batch(self):
        explanation = json.loads(self.stockade("explain", "--json", *self.options))
        self.assertTrue(explanation["guarantees"]["filesystem"]["held"])
        arm = {"shell": {"text": f"{SHOW} given.txt"}}
        lines = [{"id": n, "arm": arm, "files": {"given.txt": str(n)}} for n in range(3)]
        answers = self.stockade("batch", *self.options, stdin="\n".join(map(json.dumps, lines)))
        answers = {it["id"]: it["stdout"] for it in map(json.loads, answers.splitlines())}
        self.assertEqual(answers, {0: "0", 1: "1", 2: "2"})

    def test_mcp(self):
        server = self.start("mcp", *self.options, "--allow-apply", "--allow-host")

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            send(id=1, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def call(name, **arguments):
            return ask("tools/call", name=name, arguments=arguments)["structuredContent"]

        client = {"name": "test", "version": "0"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        draft = call("exec", arm={"shell": {"text": "echo new> made.txt"}})["changes"]["draft"]
        self.assertNotIn("made.txt", self.files())
        call("changes", action="apply", draft=draft)
        shown = call("exec", arm={"shell": {"text": f"{SHOW} made.txt"}}, where="host")
        self.assertEqual((shown["backend"], shown["stdout"].strip()), ("host", "new"))

    @only_on(WINDOWS)
    def test_a_batch_file_gets_its_arguments_as_text(self):
        (self.tree / "show.bat").write_bytes(b"@echo [%1] [%2]\r\n")
        shown = self.stockade("run", *self.options, r".\show", "a&b", "c")
        self.assertEqual(shown.strip(), '["a&b"] [c]')
        self.refused("E_INVALID_ARGS", "run", *self.options, r".\show.bat", "%PATH%")

    @only_on(WINDOWS and not WINE)
    def test_powershell(self):
        result = self.sh("$x = 'a \"b\"'\n$x", "--env", "SHELL=powershell")
        self.assertEqual(result["stdout"].strip(), 'a "b"')


class CopiedTree(Work, World):
    options = ["--backend", "copied_tree", "--waive", "paths,network"]


@only_on(not WINE)  # Wine has no AppContainer.
class Native(Work, World):
    options = ["--backend", NATIVE]

    def test_it_is_chosen_and_passes_the_doctor(self):
        self.assertEqual(json.loads(self.stockade("explain", "--json"))["backend"], NATIVE)
        self.stockade("doctor")

    @only_on(NATIVE == "macos_seatbelt")
    def test_ordinary_programs_work(self):
        backends = json.loads(self.stockade("doctor", "--json"))["backends"]
        programs = next(it for it in backends if it["name"] == NATIVE)["programs"]
        self.assertEqual({it["result"] for it in programs}, {"works"}, programs)

    @only_on(NATIVE == "macos_seatbelt")
    def test_a_locked_file_is_drafted_and_discarded(self):
        result = self.sh("echo x > locked && chflags uchg locked", "--draft", "job")
        self.assertEqual(result["changes"]["added"], 1)
        self.stockade("discard", "job")
        self.assertEqual(list((self.root / "state").rglob("locked")), [])

    @only_on(NATIVE == "macos_seatbelt")
    def test_a_granted_name_is_reached_through_the_proxy_alone(self):
        class Empty(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(204)
                self.end_headers()

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Empty))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        port = server.server_port
        grant = ["--net", f"a.test:{port}"]
        grant += ["--resolve", "a.test=127.0.0.1", "--resolve", "b.test=127.0.0.1"]
        result = self.sh(f"curl -f -m 5 http://a.test:{port}", *grant)
        self.assertTrue(result["guarantees"]["network"]["held"])
        self.sh(f"curl -f -m 5 http://b.test:{port}", *grant, status=22)
        self.sh(f"curl --noproxy '*' -m 5 http://127.0.0.1:{port}", *grant, status=7)

    def test_a_decoy_is_out_of_reach_until_it_is_granted_and_afterwards(self):
        (self.outside / "decoy").write_text("secret")
        link = self.tree / "link"
        if WINDOWS:
            subprocess.run(["cmd", "/c", "mklink", "/j", link, self.outside], check=True)
        else:
            link.symlink_to(self.outside)
        for path in (self.outside / "decoy", Path("link", "decoy")):
            line = f'{SHOW} "{path}"'
            self.assertIn("secret", self.sh(line, "--read", str(self.outside))["stdout"])
            self.assertNotIn("secret", self.sh(line, status=None)["stdout"])

    def test_a_server_of_the_hosts_is_out_of_reach(self):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.setblocking(False)
        line = f"curl --noproxy 127.0.0.1 -m 2 http://127.0.0.1:{server.getsockname()[1]}"
        self.sh(line, status=None)
        self.assertRaises(BlockingIOError, server.accept)
        self.stockade("sh", *CopiedTree.options, line, status=None)
        server.accept()[0].close()

    @only_on(WINDOWS)
    def test_a_grant_is_taken_back_even_after_a_kill(self):
        def access():
            return subprocess.check_output(["icacls", self.outside])

        before = access()
        process = self.start("sh", *self.options, "--write", str(self.outside), linger("echo"))
        process.stdout.readline()
        self.assertIn(b"S-1-15-2-", access())
        process.kill()
        process.wait()
        self.sh("echo")
        self.assertEqual(access().count(b"S-1-15-2-"), before.count(b"S-1-15-2-"))


@only_on(WINE)
class Refusal(World):
    def test_without_an_app_container_nothing_runs(self):
        mark = self.outside / "mark"
        line = f'echo ran> "{spelt(mark)}"'
        self.assertIn(
            "--waive paths,network", self.refused("E_UNENFORCEABLE", "sh", line)["recovery"]
        )
        for waived in ([], ["--waive", "all"]):
            error = self.refused("E_UNENFORCEABLE", "sh", "--backend", NATIVE, *waived, line)
            self.assertIn("AppContainer", error["subject"] + error["action"])
        self.assertFalse(mark.exists())
        self.assertEqual(self.sh(line, "--waive", "paths,network")["backend"], "copied_tree")
        self.assertTrue(mark.exists())

    def test_the_doctor_says_so(self):
        backends = json.loads(self.stockade("doctor", "--json"))["backends"]
        available = [backend["name"] for backend in backends if backend["available"]]
        self.assertEqual(available, ["copied_tree"])


if __name__ == "__main__":
    unittest.main()
