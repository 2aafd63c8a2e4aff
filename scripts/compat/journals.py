"""strace kills the release's apply at each call that changes a name or a mode."""

import re
import signal
from collections import Counter
from collections.abc import Iterator

from drafts import directly
from world import USERS, Failed, Pair, Ran, Tree, Version, World, output, tree_differences

# Those marked `?` do not exist on every processor.
CALLS = "mkdirat,linkat,symlinkat,unlinkat,fchmod,fchmodat,?renameat,?renameat2,?rename,?unlink"
TREE = """echo old > edited; touch deleted to-directory; mkdir read-only to-file
touch to-file/file; chmod 555 read-only
"""
CHANGE = r"""set -e; echo new > edited; rm -r deleted to-directory to-file; mkdir to-directory
echo new > to-directory/file; ln -s edited to-file; echo odd > "$(printf '%%41 \377')"
chmod 755 read-only; echo new > read-only/file; chmod 500 read-only
"""


def check(pair: Pair) -> Iterator[str]:
    before = directly(pair.world(), TREE)
    after = directly(pair.world(), TREE + CHANGE)
    part_way = set()
    for call, number in _steps(pair):
        world, ran = _apply(pair, f"inject={call}:signal=KILL:when={number}")
        if ran.returncode != -signal.SIGKILL:
            raise Failed(f"the release was not killed at {call} {number}: {ran.stderr}")
        journals = _journals(world)
        left = world.tree()
        if left not in (before, after):
            part_way |= journals
        is_committed = ".committed.json" in journals or left == after
        lost = _recover(world, pair.current, after if is_committed else before, after)
        yield from (f"killed at {call} {number}: {each}" for each in lost)
    if part_way != {".preparing.json", ".committed.json"}:
        raise Failed(f"the tree was not left part-way on both sides of the commit: {part_way}")


def _recover(world: World, version: Version, recovered: Tree, after: Tree) -> Iterator[str]:
    """Any command finishes a committed apply, and undoes another so that it can be made again."""
    listing = world.stockade(version, "drafts --json")
    yield from tree_differences(recovered, world.tree())
    if listing.returncode != 0:
        yield f"`drafts` exits {listing.returncode}: {listing.stdout.strip()}"
        return
    if recovered != after:
        output(world.stockade(version, "apply"))
        yield from tree_differences(after, world.tree())
    if world.json(version, "drafts --json")["drafts"] or _journals(world):
        yield "the draft or its journal is left"


def _journals(world: World) -> set[str]:
    return {path.name for path in world.state.glob("drafts/*/.*.json")}


def _steps(pair: Pair) -> list[tuple[str, int]]:
    """Each call of an undisturbed apply, as its name and which call of that name it is."""
    world, ran = _apply(pair, f"trace={CALLS}")
    output(ran)
    calls = Counter(re.findall(r"(?m)^(\w+)\(", (world.home / "calls").read_text()))
    return [(call, number + 1) for call, count in calls.items() for number in range(count)]


def _apply(pair: Pair, expression: str) -> tuple[World, Ran]:
    # Only a user without root's rights has read-only directories opened up.
    world = pair.world(USERS[-1])
    world.host(TREE)
    output(world.stockade(pair.release, "sh", CHANGE))
    strace = ["strace", "-o", str(world.home / "calls"), "-e", expression]
    return world, world.run(*strace, pair.release.binary, "apply")
