"""Policy files and trust records of the release still hold, and no further than they did."""

import json
from collections.abc import Iterator

from documents import lost_values
from world import Failed, Pair, Version, World, output, parse

FILES = """mkdir ../data ../other ../out; echo data > ../data/file; echo other > ../other/file
ln -s data ../linked; echo decoy > .env"""
POLICY = """read = ["../linked"]
write = "~/out"
hide = ["**/.env"]
max_output = "1K"
timeout = "1m"
require = "filesystem"
discard = true

[env]
GREETING = "hello"
LANG = true
"""
SANDBOX_RUNTIME = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"allowRead": ["../data"], "denyRead": [".env"], "allowWrite": ["../out"]},
}
# Each line shows the effect of a key.
PROBE = """echo "$GREETING"; cat "$0/data/file" "$0/other/file" .env; touch made
echo written > "$0/out/file"; head -c 2000 /dev/zero >&2"""
EDITS = {
    "its text changed": "echo '# more' >> stockade.toml",
    "a link that it names changed": "ln -sfn other ../linked",
    "its record was deleted": "rm -r ~/.local/state/stockade/trust",
}
VALUES = ["true", "1", '"1"', '"all"', '"linux_landlock"', '"localhost=127.0.0.1"', '["1"]']
TABLES = ['{localhost = "127.0.0.1"}', '{triple = {runner = "program"}}']


def check_trust(pair: Pair) -> Iterator[str]:
    for flags in ("", "--policy ../settings.json"):
        expected = _effects(_trusted(pair), pair.release, flags)
        if expected["stdout"] != ("\ndata\n" if flags else "hello\ndata\n"):
            raise Failed(f"the policy has not the intended effect on the release: {expected}")
        found = _effects(_trusted(pair), pair.current, flags)
        yield from (f"run {flags}: {each}" for each in lost_values(expected, found))
    for what, edit in EDITS.items():
        world = _trusted(pair)
        world.host(edit)
        answer = parse(world.stockade(pair.current, "run --json true").stdout)
        if answer.get("error", {}).get("code") != "E_SANDBOX_DENIED":
            yield f"a policy is not refused after {what}"


def _trusted(pair: Pair) -> World:
    world = pair.world()
    world.host(FILES)
    (world.workspace / "stockade.toml").write_text(POLICY)
    (world.home / "settings.json").write_text(json.dumps(SANDBOX_RUNTIME))
    output(world.stockade(pair.release, "trust"))
    return world


def _effects(world: World, version: Version, flags: str) -> dict[str, object]:
    ran = world.stockade(version, f"run --json {flags} -- sh -c", PROBE, str(world.home))
    result = parse(output(ran))
    return {
        "stdout": result["stdout"],
        "truncated": result["truncated"]["stderr"] > 0,
        "kept": bool((result["changes"] or {}).get("draft")),
        "written": (world.home / "out/file").exists(),
    }


def check_keys(pair: Pair) -> Iterator[str]:
    """`trust` reads a policy and runs nothing."""
    schema = json.loads((pair.release.source / "docs/stockade.schema.json").read_text())
    world = pair.world()
    for key in schema["properties"]:
        is_tried = False
        for value in VALUES + TABLES:
            (world.workspace / "stockade.toml").write_text(f"{key} = {value}\n")
            if world.stockade(pair.release, "trust").returncode == 0:
                is_tried = True
                if (ran := world.stockade(pair.current, "trust")).returncode != 0:
                    yield f"{key} = {value} is refused: {ran.stderr.strip()}"
        if not is_tried:
            raise Failed(f"the release takes none of the values for {key}: add one to {__file__}")
