"""Packs the standard library and its bytecode into one archive. It runs once, in the guest."""

import marshal
import os
import sys
import zipfile
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER

SOURCES = f"{sys.prefix}/lib/python3.14"
ARCHIVE_NAME = "python314.zip"

# What needs a display, a terminal library or a subprocess, or serves only to build CPython.
LEFT_OUT = {
    "__pycache__",
    "config-3.14-wasm32-wasi",
    "curses",
    "ensurepip",
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "venv",
}

# An event loop wakes itself through a socket pair, for the sake of threads and signals. A guest
# has none of the three, and the rest of asyncio works without.
APPENDED = {
    "asyncio/selector_events.py": b"""

BaseSelectorEventLoop._csock = None
BaseSelectorEventLoop._make_self_pipe = lambda self: None
BaseSelectorEventLoop._close_self_pipe = lambda self: None
""",
}

# Bytecode that is used without a look at its source.
UNCHECKED_HEADER = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


def names(directory: str) -> Iterator[str]:
    for name in sorted(set(os.listdir(f"{SOURCES}/{directory}")) - LEFT_OUT):
        if os.path.isdir(f"{SOURCES}/{directory}{name}"):
            yield from names(f"{directory}{name}/")
        else:
            yield directory + name


with zipfile.ZipFile(f"{sys.prefix}/output/{ARCHIVE_NAME}", "w") as archive:
    for name in names(""):
        with open(f"{SOURCES}/{name}", "rb") as file:
            source = file.read() + APPENDED.get(name, b"")
        archive.writestr(name, source)
        if name.endswith(".py"):
            code = compile(source, f"{sys.prefix}/lib/{ARCHIVE_NAME}/{name}", "exec")
            archive.writestr(f"{name}c", UNCHECKED_HEADER + marshal.dumps(code))
