"""Both versions answer the same command lines: exit statuses agree, and JSON keeps its fields."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from documents import lost_fields
from drafts import REPOSITORY
from world import Failed, Pair, Version, World, parse


class Step(NamedTuple):
    status: int
    """The release's, which shows that the step does what it is meant to."""
    line: str
    before: str = ":"
    """Run on the host first."""
    stdin: str = ""


FILES = f"""{REPOSITORY}
echo text > plain; echo decoy > ../outside; mkdir ../out"""
WRITE = "'echo new > tracked; rm plain; echo a > a; ln -s a link; touch ignored .envrc'"
LINES = [
    {"id": "a", "arm": {"shell": {"text": "cat in; touch out; exit 3"}}, "files": {"in": "text"}},
    {"id": 2, "arm": {"program": {"path": "cat", "args": ["-"]}}, "stdin": "text", "cwd": "keys"},
    {"id": 3, "arm": {"shell": {"text": "sleep 60"}}, "timeout_ms": 200, "max_output": "1K"},
    {
        "id": 4,
        "arm": {"program": {"path": "./check"}},
        "where": "sandbox",
        "files": {"check": {"text": "#!/bin/sh", "executable": True}, "b": {"base64": "AP8="}},
    },
    {"id": 5, "arm": {"shell": {"text": "true"}}, "where": "host"},
    {"id": 6, "unknown": True},
    "no object",
]

# Each is given each backend, with and without --json.
RUNS = [
    Step(0, "run true"),
    Step(3, "sh 'echo out; echo err >&2; exit 3'"),
    Step(143, "sh 'kill -TERM $$'"),
    Step(124, "run --timeout 200ms sleep 60"),
    Step(126, "run ./plain"),
    Step(127, "run no-such-program"),
    Step(0, "run --max-output 1K head -c 5000 /dev/zero"),
    Step(0, f"sh {WRITE}"),
    Step(0, "sh --discard --quiet --env A=b 'touch a; test $A = b'"),
    Step(1, "run --read-only touch a"),
    Step(1, "run --hide plain cat plain"),
    Step(0, "run --read ../outside --write ../out true"),
    Step(125, "run --read no-such-path true"),
    Step(125, "run --timeout never true"),
    Step(125, "run --draft a --discard true"),
    Step(125, "run --no-such-flag true"),
    Step(0, "explain"),
    Step(0, "explain --read ../outside --hide plain --env A=b --timeout 1m --draft work"),
    Step(0, "batch --jobs 1", stdin="".join(json.dumps(line) + "\n" for line in LINES)),
    Step(125, "batch --draft work"),
]
NAMESPACES_ONLY = [
    Step(1, "sh 'cat ~/outside'"),
    Step(0, "sh --write . 'touch in-place'"),
    Step(125, "run --write . --require filesystem true"),
    Step(0, "run --runner /bin/sh ./plain-script", before="echo : > plain-script"),
    Step(127, "sh --hermetic 'ls'"),
    Step(0, "trace sh -c 'ls; cat ~/outside; true'"),
    Step(1, "trace --strict ls"),
]
# In order, in one workspace.
OTHERS = [
    Step(0, "--version"),
    Step(125, "no-such-command"),
    Step(0, "completions bash"),
    Step(0, "doctor --json"),
    Step(125, "run --json --backend copied_tree true"),
    Step(0, "run --json --backend copied_tree --waive all true"),
    Step(125, "python --json -c pass"),
    Step(0, "drafts --json"),
    Step(125, "diff --json"),
    Step(125, "apply --json"),
    Step(125, "discard no-such-draft"),
    Step(0, f"sh --json {WRITE}"),
    Step(0, "run --json --draft work touch b"),
    Step(0, "drafts --json"),
    Step(0, "diff --stat"),
    Step(0, "diff --json", before="echo mine > tracked"),
    Step(125, "apply"),
    Step(125, "apply --json"),
    Step(0, "apply --json -- a"),
    Step(0, "apply --json --force"),
    Step(0, "apply --json --include-ignored --include-sensitive"),
    Step(0, "discard work"),
    Step(0, "discard --all"),
    Step(0, "run --receipt ../receipt true"),
    Step(0, "run --read ../receipt --env HOME sh -c 'cat ~/receipt'"),
    Step(125, "run --json true", before="echo 'timeout = 60' > stockade.toml"),
    Step(0, "run --no-policy true"),
    Step(0, "trust"),
    Step(0, "explain --json"),
    Step(125, "run --json --policy ../policy true", before="echo 'unknown = 1' > ../policy"),
]


def check(pair: Pair) -> Iterator[str]:
    for backend in pair.backends():
        steps = RUNS + (NAMESPACES_ONLY if backend == "linux_namespaces" else [])
        both = (f"--backend {backend}", f"--backend {backend} --json")
        yield from _compare(pair, [_with(step, flags) for step in steps for flags in both])
    yield from _compare(pair, OTHERS)


def _with(step: Step, flags: str) -> Step:
    command, _, rest = step.line.partition(" ")
    return step._replace(line=f"{command} {flags} {rest}")


def _compare(pair: Pair, steps: list[Step]) -> Iterator[str]:
    one, other = pair.world(), pair.world()
    one.host(FILES)
    other.host(FILES)
    for step in steps:
        old_status, old = _answer(one, pair.release, step)
        new_status, new = _answer(other, pair.current, step)
        if old_status != step.status:
            raise Failed(f"`{step.line}` exits {old_status} in the release, not {step.status}")
        if new_status != old_status:
            yield f"`{step.line}` exits {new_status}, not {old_status}"
        elif len(new) < len(old):
            yield f"`{step.line}` prints {len(new)} JSON documents, not {len(old)}"
        else:
            for was, now in zip(old, new, strict=False):
                yield from (f"`{step.line}`: {each}" for each in lost_fields(was, now))


def _answer(world: World, version: Version, step: Step) -> tuple[int, list[Any]]:
    world.host(step.before)
    ran = world.stockade(version, step.line, stdin=step.stdin)
    lines = ran.stdout.splitlines() if step.line.startswith("batch") else [ran.stdout]
    return ran.returncode, [parse(line) for line in lines if line.startswith(("{", "["))]
