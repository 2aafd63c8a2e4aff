"""Keyword arguments. They become flags, which the command line's own code then reads."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import IO, Any, TypeAlias, TypedDict

from ._errors import InvalidArgsError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]
Words: TypeAlias = str | Iterable[str]
Input: TypeAlias = str | bytes | os.PathLike[str] | IO[bytes] | IO[str]


class Options(TypedDict, total=False):
    """The options of `stockade run --help`. None leaves one out."""

    workspace: Path | None
    read_only: bool
    read: Paths | None
    read_if_present: Paths | None
    write: Paths | None
    hide: Paths | None
    root: Path | None
    image: str | None
    workspace_at: Path | None
    mount: Words | None
    device: Paths | None
    gpu: bool | int | str | None
    net: Words | None
    deny_net: Words | None
    resolve: Words | Mapping[str, str] | None
    host_port: int | Iterable[int] | None
    publish: int | Iterable[int] | None
    secret: Words | Mapping[str, str] | None
    allow_request: Words | None
    registries: bool
    ask: bool
    ask_timeout: float | timedelta | str | None
    socket: Paths | None
    from_: str | None
    env: Words | Mapping[str, Path | None] | None
    timeout: float | timedelta | str | None
    cpu_time: float | timedelta | str | None
    output_limit: int | str | None
    disk: int | str | None
    stack: int | str | None
    memory: int | str | None
    cpus: float | None
    pids: int | None
    fuel: int | None
    max_output: int | str | None
    cgroup_parent: Path | None
    require: Words | None
    waive: Words | None
    backend: str | None
    policy: Path | None
    no_policy: bool
    profile: Words | None
    no_config: bool
    hermetic: bool
    tool: Paths | None
    toolchain: Path | None
    store: Path | None
    runner: Path | None
    target: str | None
    target_runner: Words | Mapping[str, Path] | None
    dependency_runner: Path | None
    no_runner: bool


class RunOptions(Options, total=False):
    """Those, and what only a single run has."""

    draft: str | None
    discard: bool
    box: str | None
    no_box: bool
    apply: bool
    cwd: Path | None
    stdin: Input | None
    files: Mapping[str, str | bytes] | None
    fetch: Words | None


class BoxOptions(Options, total=False):
    """Those that a box is started with. What is a command's own holds for each of them."""

    apply: bool


class CommandOptions(TypedDict, total=False):
    """What a command may bring to a box."""

    env: Words | Mapping[str, Path | None] | None
    timeout: float | timedelta | str | None
    output_limit: int | str | None
    max_output: int | str | None
    require: Words | None
    apply: bool
    cwd: Path | None
    stdin: Input | None


def flags(options: Mapping[str, Any], known: frozenset[str]) -> list[str]:
    """Each flag is one word, so that no value can pass for another flag."""
    words = []
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}; see stockade.Options")
        flag = "--" + name.removesuffix("_").replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.extend(f"{flag}={text}" for text in _values(name, value))
    return words


def _values(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            if "=" in key:
                raise InvalidArgsError(f"read {name}", f"the name {key!r} has an =", "remove it")
            yield key if item is None else f"{key}={_text(name, item)}"
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        yield from (_text(name, item) for item in value)
    else:
        yield _text(name, value)


def _text(name: str, value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} cannot take a value of type {type(value).__name__}")
    return str(value) if isinstance(value, int) else f"{value:f}".removesuffix(".000000")
