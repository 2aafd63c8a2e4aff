"""The release makes the same draft twice. It goes on with one, and this version with the other."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from documents import lost_values
from world import USERS, Failed, Pair, Tree, Version, World, output, parse, tree_differences

TREE = r"""
mkdir -p moved/deep replaced removed to-file read-only
for name in edited deleted renamed script to-directory moved/deep/file replaced/old removed/file \
    to-file/file "$(printf 'old \377')" '%41'; do echo "$name" > "$name"; done
ln -s edited retargeted; chmod 555 read-only
"""
CHANGE = r"""set -e
echo more >> edited; echo new > added; : > empty; printf '\0\1\377' > binary
rm -r deleted removed to-directory to-file replaced "$(printf 'old \377')"
mkdir to-directory replaced bare; echo new > replaced/new; echo new > to-file
mv renamed to-directory/renamed; mv moved elsewhere
chmod 755 script; echo private > private; chmod 600 private; echo shut > shut; chmod 200 shut
chmod 755 read-only; echo new > read-only/new; chmod 500 read-only
ln -s nowhere dangling; ln -sfn added retargeted; ln added hard; mkfifo fifo
for name in 'a b' '-n' '%41' '%' 'é' 'a"b\c' "$(printf 'a\nb')" "$(printf 'new \376')" .wh.added
do echo odd >> "./$name"; done
echo kept > ~/note
"""

# With fixed dates, a commit is the same in both workspaces.
COMMIT = """export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
git add tracked .gitignore; git -c user.name=A -c user.email=a@example.com commit -qm work
"""
REPOSITORY = f"""git init -q -b main --template=; mkdir keys
echo ignored > .gitignore; echo old > tracked; echo real > hidden; echo real > keys/a.key
{COMMIT}"""
WORK = f"""set -e; echo new > tracked; {COMMIT}
for name in ignored .envrc hidden keys/a.key; do (echo new > $name) || true; done
"""

Story = Callable[[World, Version, Version, str], dict[str, Any]]


def check(pair: Pair) -> Iterator[str]:
    stories: list[Story] = [unnamed, named, continued, conflicting, in_a_repository]
    for user in USERS:
        for backend, story in product(pair.backends(user), stories):
            one, other = pair.world(user), pair.world(user)
            expected = story(one, pair.release, pair.release, f"--backend {backend}")
            found = story(other, pair.release, pair.current, f"--backend {backend}")
            lost = [*lost_values(expected, found), *tree_differences(one.tree(), other.tree())]
            if story in (unnamed, named):
                lost += tree_differences(directly(pair.world(user), TREE + CHANGE), other.tree())
            who = "" if user is None else ", unprivileged"
            yield from (f"{story.__name__}, {backend}{who}: {each}" for each in lost)


def directly(world: World, line: str) -> Tree:
    world.host(line)
    return world.tree()


def unnamed(world: World, release: Version, later: Version, backend: str) -> dict[str, Any]:
    world.host(TREE)
    output(world.stockade(release, f"sh {backend}", CHANGE))
    return _review_and_apply(world, later, "")


def named(world: World, release: Version, later: Version, backend: str) -> dict[str, Any]:
    world.host(TREE)
    output(world.stockade(release, f"sh {backend} --draft work", CHANGE))
    return _review_and_apply(world, later, "work")


def continued(world: World, release: Version, later: Version, backend: str) -> dict[str, Any]:
    world.host(TREE)
    output(world.stockade(release, f"sh {backend} --draft work", CHANGE))
    more = """set -e; cat ~/note edited elsewhere/deep/file; find . -printf '%M %p\\n' | sort
        echo again >> edited; rm empty; echo back > deleted"""
    seen = output(world.stockade(later, f"sh {backend} --draft work", more))
    return {"seen": seen.splitlines(), **_review_and_apply(world, later, "work")}


def conflicting(world: World, release: Version, later: Version, backend: str) -> dict[str, Any]:
    """A draft remembers what it was based on."""
    world.host(TREE)
    output(world.stockade(release, f"sh {backend}", CHANGE))
    world.host("echo mine > edited; echo mine > deleted; echo mine > added")
    refusal = parse(world.stockade(later, "apply --json").stdout)
    if refusal.get("error", {}).get("code") != "E_CONFLICT":
        raise Failed(f"apply saw no conflict: {refusal}")
    return _review_and_apply(world, later, "", "--force")


def in_a_repository(world: World, release: Version, later: Version, backend: str) -> dict[str, Any]:
    """A commit is applied. What is ignored or sensitive stays, and what was hidden is spared."""
    world.host(REPOSITORY)
    output(world.stockade(release, f"sh {backend} --hide hidden --hide '**/*.key'", WORK))
    first = _review_and_apply(world, later, "")
    tree = world.tree()
    world.json(later, "apply --json --include-ignored --include-sensitive")
    world.host("git fsck --strict; git diff --quiet HEAD")
    return {**first, "left": {name: name in tree for name in ("ignored", ".envrc")}}


def _review_and_apply(world: World, later: Version, name: str, flags: str = "") -> dict[str, Any]:
    def listed() -> list[Any]:
        drafts = world.json(later, "drafts --json")["drafts"]
        return [[draft["named"], draft["command"], draft.get("unreadable")] for draft in drafts]

    def without_id(line: str) -> Any:
        return {**world.json(later, line), "draft": None}

    patch = output(world.stockade(later, f"diff {name}")).split("\n")
    return {
        "drafts": listed(),
        "diff": without_id(f"diff {name} --json"),
        # The rest is for people.
        "patch": [line for line in patch if not line.startswith("#")],
        "apply": without_id(f"apply {name} --json {flags}"),
        "drafts afterwards": listed(),
    }
