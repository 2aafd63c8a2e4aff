"""What `python3` does before and after a program, for an interpreter that is already running.

This file runs once, before the snapshot. For each run the runtime then calls `start`, the callable
that it returns, and `finish`.
"""

import sys

# What an ordinary start has imported. Every other module can be shadowed by a script's neighbour.
UNSHADOWED = {*sys.modules, *sys.builtin_module_names}

import atexit
import builtins
import errno
import gc
import importlib.machinery
import io
import linecache
import os
import random
import runpy
import textwrap
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

# Free to import in a run. None may remember the time, the environment or random bytes.
PRELOADED = """
    argparse array ast base64 bisect collections copy csv dataclasses datetime decimal difflib
    encodings.ascii encodings.latin_1 encodings.utf_8_sig enum fractions glob hashlib heapq inspect
    itertools json math operator pathlib pprint re shutil statistics string struct tempfile
    tokenize traceback unicodedata warnings
""".split()

OUT_OF_MEMORY = 256
CANNOT_FLUSH = 120

Program = Callable[[], object]


def warm_up() -> None:
    """Touches the pages that a run needs, in a runtime that has time before its job comes."""
    os.environ["REHEARSAL"] = os.fsdecode(b"1")
    del os.environ["REHEARSAL"]
    source = "import json, re\nfor i in range(2): print(i, f'{i}', [i + 1], file=sink)"
    code = compile(source, "<warm-up>", "exec")
    exec(code, {"sink": io.TextIOWrapper(io.BytesIO(), "utf-8")})
    random.seed(int.from_bytes(os.urandom(32)))
    flush_streams()
    release_objects(None)


def start(request: bytes) -> Program:
    for step in STEPS:
        delattr(sys, step)
    directory, count, *rest = os.fsdecode(request).split("\0")
    args, variables = rest[: int(count)], rest[int(count) :]
    os.chdir(directory)
    os.environ.update(zip(variables[::2], variables[1::2], strict=True))
    random.seed(int.from_bytes(os.urandom(32)))
    if os.environ.get("PYTHONUNBUFFERED"):
        unbuffer()

    sys.orig_argv = args
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __loader__=importlib.machinery.BuiltinImporter)
    return choose_program(args[1:], vars(main))


def unbuffer() -> None:
    for name, stream in ("stdout", sys.stdout), ("stderr", sys.stderr):
        raw = io.FileIO(stream.fileno(), "w", closefd=False)
        raw.name = stream.name
        unbuffered = io.TextIOWrapper(raw, "utf-8", stream.errors, write_through=True)
        vars(sys).update({name: unbuffered, f"__{name}__": unbuffered})


def choose_program(args: list[str], main: dict[str, Any]) -> Program:
    match args:
        case ["-c", source, *rest]:
            begin(["-c", *rest], "")
            if source[:1].isspace():
                source = textwrap.dedent(source)
            code = compile(source, "<string>", "exec")
            linecache._register_code(code, source, "<string>")  # type: ignore[attr-defined]
            return partial(exec, code, main)
        case ["-m", module, *rest]:
            begin(["-m", *rest], os.getcwd())
            return partial(runpy._run_module_as_main, module)  # type: ignore[attr-defined]
        case [] | ["-", *_]:
            begin(args or [""], "")
            if os.isatty(0):
                return partial(__import__("code").interact, local=main, exitmsg="")
            main.update(__file__="<stdin>", __cached__=None)
            return partial(exec, compile(sys.stdin.buffer.read(), "<stdin>", "exec"), main)
    return script(args[1:] if args[0] == "--" else args, main)


def script(args: list[str], main: dict[str, Any]) -> Program:
    path = os.path.join(os.getcwd(), args[0])
    try:
        with open(path, "rb") as file:
            source = file.read()
    except IsADirectoryError:
        source = None
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        print(f"python: can't open file {path!r}: {reason}", file=sys.stderr)
        sys.exit(2)
    if source is None or path.endswith((".zip", ".pyz")):
        begin(args, path)
        return partial(runpy._run_module_as_main, "__main__", False)  # type: ignore[attr-defined]
    begin(args, os.path.dirname(os.path.realpath(path)))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    main.update(__file__=path, __cached__=None, __loader__=loader)
    return partial(exec, compile(source, path, "exec"), main)


def begin(argv: list[str], first_path: str) -> None:
    """Sets the arguments and the search path, and forgets the preloaded modules that it shadows."""
    sys.argv = argv
    extra = os.environ.get("PYTHONPATH", "").split(":")
    paths = [first_path, *(os.path.abspath(path) for path in extra if path)]
    sys.path[:0] = paths
    for path in paths:
        with suppress(OSError):
            for entry in SHADOWABLE.keys() & os.listdir(path or "."):
                for name in SHADOWABLE[entry]:
                    sys.modules.pop(name, None)


def finish(error: BaseException | None = None) -> bytes:
    """Answers the exit status, a space, and what the program missed if that is what ended it."""
    status = 0 if error is None else report(error)
    absent = "" if error is None else missed(error)
    atexit._run_exitfuncs()
    flushed = flush_streams()
    release_objects(error)
    if not (flushed and flush_streams()):
        status = CANNOT_FLUSH
    return f"{status} {absent}".encode(errors="replace")


def report(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        with suppress(Exception):
            print(error.code, file=sys.stderr)
        return 1
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    flush_streams()
    try:
        sys.excepthook(type(error), error.with_traceback(trace), trace)
    except SystemExit as request:
        return report(request)
    except Exception:
        sys.__excepthook__(type(error), error, trace)
    if isinstance(error, KeyboardInterrupt):
        return 130
    return OUT_OF_MEMORY if isinstance(error, MemoryError) else 1


def missed(error: BaseException) -> str:
    match error:
        case ModuleNotFoundError(name=str(name)):
            return f"the module {name}"
        case AttributeError(obj=ModuleType(__name__="os" | "signal" | "socket" | "time" as module)):
            return f"{module}.{error.name}"
        case OSError(errno=errno.ENOTSUP) if "processes" in str(error):
            return "subprocesses"
        case RuntimeError(args=("can't start new thread",)):
            return "threads"
    return ""


def flush_streams() -> bool:
    """Says whether the output arrived."""
    flushed = True
    for stream in sys.stdout, sys.stderr, STDOUT, sys.__stderr__:
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except AttributeError:
            pass
        except Exception:
            flushed = False
    return flushed


def release_objects(error: BaseException | None) -> None:
    """Runs finalisers and flushes open files, without the cost of tearing down the snapshot."""
    if error is not None:
        error.__traceback__ = None
    # First, because a collection may close a file before the buffer on top of it.
    for leftover in gc.get_objects():
        if issubclass(type(leftover), FILES):
            with suppress(Exception):
                leftover.flush()
    leftover = None
    # The run's own modules come last, and `__main__` is the first of them.
    while "__main__" in sys.modules:
        sys.modules.popitem()
    gc.collect()


def prepare_snapshot() -> None:
    for name in PRELOADED:
        __import__(name)
    for name in sys.modules:
        package = name.partition(".")[0]
        if package not in UNSHADOWED:
            for entry in package, f"{package}.py":
                SHADOWABLE.setdefault(entry, []).append(name)
    del sys.modules["__main__"]
    os.environ.clear()
    sys.path[:] = [path for path in sys.path if path.endswith(".zip")]
    vars(sys).update(STEPS)
    # A guest that is stopped cannot flush, and what it printed until then is worth having.
    STDOUT.reconfigure(line_buffering=True)
    # A collection in a run would otherwise write to every page of the snapshot.
    gc.collect()
    gc.freeze()


STEPS = {f"_stockade_{step.__name__}": step for step in (warm_up, start, finish)}
STDOUT: Any = sys.stdout
FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# From a directory entry to the modules that it would shadow.
SHADOWABLE: dict[str, list[str]] = {}

prepare_snapshot()
