#!/usr/bin/env python3
"""judge.py SOURCE TESTS: prints a verdict for each NAME.in in TESTS. See docs/judging.md."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

LIMITS = "--cpu-time 1s --timeout 5s --memory 256M --stack 256M --output-limit 16M --disk 16M"
JAVA = "java -Xmx256m -Xss256m -XX:+UseSerialGC -XX:-UsePerfData Main"
LANGUAGES = {  # The source's name, what compiles it and what runs it.
    ".cpp": ("main.cpp", "g++ -O2 -o main main.cpp", "./main"),
    ".java": ("Main.java", "javac -J-XX:-UsePerfData Main.java", JAVA),
    ".py": ("main.py", "python3 -m py_compile main.py", "python3 main.py"),
}
ENDINGS = {"cpu_time_exceeded": "TLE", "timed_out": "TLE", "out_of_memory": "MLE"}
ENDINGS |= {"output_exceeded": "OLE", "disk_full": "OLE"}


def stockade(work: Path, options: str, stdin: str = "") -> list[Any]:
    command, *rest = options.split()
    words = ["stockade", command, "--workspace", str(work), "--waive", "resources", *rest]
    ran = subprocess.run(words, input=stdin, stdout=subprocess.PIPE, encoding="utf-8")
    answers = [json.loads(line) for line in ran.stdout.split("\n") if line]
    if errors := [answer["error"] for answer in answers if "error" in answer]:
        sys.exit(f"the judge failed: {errors[0]}")
    return answers or sys.exit("the judge failed")


def line_for(test: Path, run: str) -> str:
    path, *args = run.split()
    line: dict[str, Any] = {"id": test.stem, "from": "build"}
    line["arm"] = {"program": {"path": path, "args": args}}
    if (interactor := test.with_name("interactor.py")).exists():
        files = {"interactor.py": interactor.read_text(), "input": test.read_text()}
        line["interactor"] = {"arm": {"shell": {"text": "python3 interactor.py"}}, "files": files}
    else:
        line["stdin_file"] = str(test)
    return json.dumps(line) + "\n"


def verdict(answer: dict[str, Any], tests: Path) -> str:
    if answer["status"] in ENDINGS or "java.lang.OutOfMemoryError" in answer["stderr"]:
        return ENDINGS.get(answer["status"], "MLE")
    other = answer.get("interactor")
    if other and other["status"] != "exited":
        sys.exit(f"the judge failed: the interactor ended as {other['status']}")
    if other and other["exit_code"] == 3:  # It hung up first, whatever followed from that.
        return "WA"
    if answer.get("exit_code") != 0:
        return "RE"
    if other:
        return "AC" if other["exit_code"] == 0 else "WA"
    expected = (tests / f"{answer['id']}.ans").read_text(encoding="utf-8-sig")
    return "AC" if answer["stdout"].split() == expected.split() else "WA"


def judge(source: Path, tests: Path, work: Path) -> None:
    name, build, run = LANGUAGES[source.suffix]
    shutil.copyfile(source, work / name)
    [built] = stockade(work, f"run --json --draft build --timeout 1m --memory 1G -- {build}")
    try:
        if built.get("exit_code") != 0:
            sys.exit(f"CE\n{built['stderr']}")
        lines = "".join(line_for(test, run) for test in sorted(tests.glob("*.in")))
        for it in sorted(stockade(work, f"batch {LIMITS}", lines), key=lambda it: it["line"]):
            print(it["id"], verdict(it, tests), f"{it['usage']['cpu_ms']} ms", sep="\t")
    finally:
        subprocess.run(["stockade", "discard", "--workspace", work, "build"], capture_output=True)


if __name__ == "__main__":
    if len(sys.argv) != 3 or Path(sys.argv[1]).suffix not in LANGUAGES:
        sys.exit(f"usage: judge.py SOURCE TESTS, where SOURCE ends in {', '.join(LANGUAGES)}")
    with TemporaryDirectory() as scratch:
        judge(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), Path(scratch))
