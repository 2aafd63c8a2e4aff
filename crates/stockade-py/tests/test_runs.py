import json
import os
import pickle
import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support import COMMAND, skip

import stockade

SECRET = "decoy-5ecre7"


def test_a_result_is_the_json_of_the_command_in_the_wheel():
    line = "echo out; echo err >&2; touch made; exit 3"
    result = stockade.sh(line, discard=True)
    printed = subprocess.run([COMMAND, "sh", "--json", "--discard", line], capture_output=True)
    assert result.to_dict() | {"usage": 0} == json.loads(printed.stdout) | {"usage": 0}
    assert (result.status, result.exit_code, result.signal) == ("exited", 3, None)
    assert (result.stdout, result.stderr, result.success) == ("out\n", "err\n", False)
    assert (result.changes.paths[0].path, result.changes.draft) == ("made", None)
    assert result.guarantees.paths.held and result.guarantees["network"].by
    assert len(list(result.guarantees)) == 6
    assert pickle.loads(pickle.dumps(result)) == result
    assert not Path("made").exists()
    assert COMMAND.read_bytes().startswith(b"\x7fELF")


def test_every_option_of_the_command_is_a_keyword():
    described = subprocess.check_output([COMMAND, "run", "--help"], text=True)
    names = re.findall(r"^ +(?:-\w, )?--([\w-]+)", described, re.MULTILINE)
    options = {name.replace("-", "_") for name in names} - {"json", "receipt", "quiet", "help"}
    keywords = {name.removesuffix("_") for name in stockade.RunOptions.__optional_keys__}
    assert keywords == options | {"cwd", "stdin", "files", "fetch"}


def test_a_file_outside_needs_a_grant(outside):
    decoy = outside / "a file"
    decoy.write_text(SECRET)
    refused = stockade.run(["cat", decoy])
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert refused.denials[0].recovery_args[0] == "--read"
    for grant in (decoy, str(decoy), [outside], iter([decoy])):
        assert stockade.run(["cat", decoy], read=grant).stdout == SECRET


def test_no_value_passes_for_an_option(outside):
    (outside / "file").write_text(SECRET)
    assert stockade.run(["cat", outside / "file"], hide=["--read", "/var"]).stdout == ""
    assert stockade.run(["echo", "--read", "--"]).stdout == "--read --\n"


def test_variables_are_passed_or_set(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    line = "printf %s $TOKEN$OWN"
    assert stockade.sh(line).stdout == ""
    assert stockade.sh(line, env=["TOKEN"]).stdout == SECRET
    assert stockade.sh(line, env={"TOKEN": None, "OWN": "=1"}).stdout == f"{SECRET}=1"


def test_input_files_and_directory():
    result = stockade.sh(
        "cat - a b", stdin=b"\xff", files={"sub/a": "é", "sub/b": b"\0"}, cwd="sub"
    )
    assert (result.stdout_bytes, result.stdout) == (b"\xff\xc3\xa9\0", "\ufffdé\0")
    assert stockade.run(["cat"]).stdout == ""
    assert stockade.run(["printf", os.fsdecode(b"\xfe")]).stdout_bytes == b"\xfe"
    assert os.listdir() == []


@pytest.mark.parametrize("limit", [0.05, "50ms", timedelta(milliseconds=50)])
def test_a_time_limit(limit):
    result = stockade.run(["sleep", "60"], timeout=limit)
    assert (result.status, result.exit_code, result.success) == ("timed_out", None, False)


def test_output_is_bounded():
    assert stockade.sh("head -c 3000 /dev/zero", max_output="1K").truncated.stdout == 1976


@pytest.mark.parametrize(
    ("argv", "options", "code"),
    [
        (["no-such-program"], {}, "E_TOOL_UNAVAILABLE"),
        ([], {}, "E_INVALID_ARGS"),
        ("echo hi", {}, "E_INVALID_ARGS"),
        (["echo", "\0"], {}, "E_INVALID_ARGS"),
        (["true"], {"memory": "lots"}, "E_INVALID_ARGS"),
        (["true"], {"timeout": 0}, "E_INVALID_ARGS"),
        (["true"], {"timeout": float("nan")}, "E_INVALID_ARGS"),
        (["true"], {"env": {"A=B": "C"}}, "E_INVALID_ARGS"),
        (["true"], {"files": {"../a": ""}}, "E_INVALID_ARGS"),
        (["true"], {"files": {"a": ""}, "draft": "named"}, "E_INVALID_ARGS"),
        (["true"], {"read": "\x1b[2J"}, "E_INVALID_ARGS"),
        (["true"], {"write": ".", "require": "filesystem"}, "E_UNENFORCEABLE"),
    ],
)
def test_a_refusal_is_an_exception(argv, options, code):
    with pytest.raises(stockade.SandboxError) as caught:
        stockade.run(argv, **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code == type(error).code == code
    assert error.recovery and error.recovery in str(error) and str(error).isprintable()


@pytest.mark.parametrize("options", [{"memroy": None}, {"json": True}, {"read": [None]}])
def test_a_wrong_keyword_is_a_type_error(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        stockade.run(["true"], **options)


def test_a_policy_counts_only_once_it_is_trusted_or_named():
    Path("stockade.toml").write_text('env = ["SET=policy"]\njson = true\n')
    with pytest.raises(stockade.DeniedError, match="stockade trust"):
        stockade.sh("true")
    assert stockade.sh("echo $SET", no_policy=True).stdout == "\n"
    assert stockade.sh("echo $SET", policy="stockade.toml").stdout == "policy\n"
    subprocess.run([COMMAND, "trust"], check=True, capture_output=True)
    assert stockade.sh("echo $SET").stdout == "policy\n"


def test_python_runs_the_guest(monkeypatch):
    guests = Path(os.environ.get("STOCKADE_TEST_GUESTS", "missing"))
    if not (guests / "stockade-wasi").exists():
        skip("needs stockade-wasi, which scripts/test builds")
    shutil.copytree(guests / "cache", os.environ["XDG_CACHE_HOME"])
    monkeypatch.setenv("STOCKADE_WASI", str(guests / "stockade-wasi"))
    result = stockade.python(
        "import sys; print(sys.platform, sys.argv[1], input())", ["a"], stdin="b"
    )
    assert (result.arm, result.stdout) == ("python", "wasi a b\n")
    assert stockade.python("while True: pass", fuel=10**8).status == "fuel_exhausted"
    [answer] = stockade.batch(
        [{"id": 1, "arm": {"python": {"code": "import a"}}, "files": {"a.py": "print(7)"}}]
    )
    assert answer.stdout == "7\n"


def test_a_secret_is_a_placeholder_inside_and_is_listed(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    result = stockade.sh("echo $KEY", secret={"KEY": "a.test"}, allow_request="GET a.test/*")
    assert result.stdout.endswith("-stockade-placeholder\n")
    assert (result.secrets[0].name, result.secrets[0].destinations) == ("KEY", ["a.test"])


def test_a_grader_compiles_once_and_fetches(outside):
    (outside / "in").write_text("first\nsecond\n")
    stockade.sh("echo 'cat > to_dict' > main", draft="build")
    with (outside / "in").open() as opened:
        opened.readline()
        for given, expected in [(outside / "in", b"first\nsecond\n"), (opened, b"second\n")]:
            result = stockade.sh("sh main", from_="build", stdin=given, fetch="to_*", stack="1M")
            assert result.files == {"to_dict": expected}
            assert result.to_dict()["files"] == {"to_dict": {"text": expected.decode()}}
    assert (
        stockade.sh("while :; do :; done", cpu_time=0.05, timeout=20).status == "cpu_time_exceeded"
    )
    assert stockade.sh("seq 9", output_limit=3).status == "output_exceeded"
    with pytest.raises(stockade.InvalidArgsError):
        stockade.sh("cat", stdin=outside / "missing")
