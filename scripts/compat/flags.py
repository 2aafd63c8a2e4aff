"""Each subcommand and flag in the release's help is still accepted."""

import re
from collections.abc import Iterator

from world import Failed, Pair, Version, World, output

VALUES = ["1", "all", "linux_landlock", "localhost=127.0.0.1"]
OPTION = re.compile(r"(?m)^ {2,6}(?:(-\w)(?:, )?)?(--[\w-]+)?(?<=\w)( <)?")


def check(pair: Pair) -> Iterator[str]:
    world = pair.world()
    yield from _command(pair, world, [])


def _command(pair: Pair, world: World, command: list[str]) -> Iterator[str]:
    def accepts(version: Version, words: list[str]) -> bool:
        # Arguments are read in order, so `--help` ends it after the others and before any work.
        return world.run(version.binary, *command, *words, "--help").returncode == 0

    name = " ".join(["stockade", *command])
    if not accepts(pair.current, []):
        yield f"`{name}` is refused"
        return
    if accepts(pair.current, ["--no-such-flag"]):
        raise Failed(f"`{name}` accepts any flag before --help, so this check shows nothing")
    text = output(world.run(pair.release.binary, *command, "--help"))
    options = OPTION.findall(text)
    if not options:
        raise Failed(f"no flag was found in the help of `{name}`")
    for short, long, takes_value in options:
        for flag in filter(None, (short, long)):
            forms = [f"{flag}={value}" for value in VALUES] if takes_value else [flag]
            word = next((form for form in forms if accepts(pair.release, [form])), None)
            if word is None:
                raise Failed(f"the release takes no value tried for {flag}: add one to {__file__}")
            if not accepts(pair.current, [word]):
                yield f"`{name} {word}` is refused"
    commands = text.partition("Commands:\n")[2].partition("\n\n")[0]
    subcommands = [each for each in re.findall(r"(?m)^  (\w[\w-]*)", commands) if each != "help"]
    if not command and not subcommands:
        raise Failed("no subcommand was found in the release's help")
    for subcommand in subcommands:
        yield from _command(pair, world, [*command, subcommand])
