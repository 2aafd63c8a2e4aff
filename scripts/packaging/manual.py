"""Man pages, made from the command's own help so that the two cannot differ."""

import re
import time
from collections.abc import Iterator

from release import Release, output

# An option, argument or subcommand, and perhaps the start of its description.
ITEM = re.compile(r" {2,6}(\S.*?)(?: {2,}(.*))?")
HEADING = re.compile(r"[A-Z][\w ]*:")


def pages(release: Release, words: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The name and text of the page for a subcommand, and of each beneath it."""
    text = output(release.command, *words, "--help")
    name = "-".join(["stockade", *words])
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    children = [word for word in re.findall(r"^  (\S+)", listed, re.M) if word != "help"]
    related = [f"{name}-{child}" for child in children] or ["stockade"]
    day = time.strftime("%Y-%m-%d", time.gmtime(release.epoch))
    lines = [f'.TH {name.upper()} 1 {day} "stockade {release.version}"', *body(name, text)]
    lines += [".SH SEE ALSO", ",\n".join(f".BR {escape(it)} (1)" for it in related)]
    yield f"{name}.1", "\n".join(lines) + "\n"
    for child in children:
        yield from pages(release, (*words, child))


def body(name: str, text: str) -> Iterator[str]:
    about, _, rest = text.partition("Usage: ")
    usage, _, sections = rest.partition("\n\n")
    summary, *description = about.strip().split("\n\n")
    yield from (".SH NAME", escape(f"{name} - {summary}"), ".SH SYNOPSIS")
    yield "\n.br\n".join(escape(line.strip()) for line in usage.splitlines())
    if description:
        yield from (".SH DESCRIPTION", "\n.PP\n".join(map(escape, description)))
    for line in filter(str.strip, sections.splitlines()):
        if HEADING.fullmatch(line):
            yield f".SH {line[:-1].upper()}"
        elif item := ITEM.fullmatch(line):
            yield from (".TP", f"\\fB{escape(item[1])}\\fR")
            if item[2]:
                yield escape(item[2])
        elif line.startswith(" "):
            yield escape(line.strip())
        else:
            yield from (".PP", escape(line))


def escape(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")]:
        text = text.replace(plain, escaped)
    # A line that starts with a dot would be a request.
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)
