"""What a later JSON document has to keep of an earlier one. It may always add fields."""

from collections.abc import Iterator
from typing import Any

# Programs branch on these, so the value is kept as well as the type.
STABLE = {"schema", "status", "exit_code", "signal", "code", "arm", "backend", "kind", "isError"}
TYPES = {
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def lost_fields(old: Any, new: Any) -> Iterator[str]:
    """Fields that are gone or have another type. The items of a list are taken together."""
    before, after = set(_fields(old, "")), set(_fields(new, ""))
    paths = {path for path, _ in after}
    for path, what in sorted(before - after):
        if path not in paths:
            yield f"{path} is gone"
        else:
            yield f"{path or 'the document'} is no longer {what}"


def _fields(value: Any, path: str) -> Iterator[tuple[str, str]]:
    # A null says nothing of the type that the field has otherwise.
    yield path, TYPES.get(type(value), "there")
    if isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}", "there"
            yield from _fields(item, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif value is not None and path.rpartition(".")[2] in STABLE:
        yield path, repr(value)


def lost_values(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Fields that are gone or have another value."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, item in old.items():
            if name in new:
                yield from lost_values(item, new[name], f"{path}.{name}")
            else:
                yield f"{path}.{name} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from lost_values(was, now, f"{path}[{index}]")
    elif old != new:
        yield f"{path} is {new!r:.300}, not {old!r:.300}"
