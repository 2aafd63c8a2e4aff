"""The MCP tools take what they took, and their results keep their fields."""

import json
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

from documents import lost_fields
from world import Failed, Pair, Version, World, parse

Schema = dict[str, Any]
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "check-compat", "version": "1"},
}
# A keyword that may go, but neither come nor change.
CONSTRAINTS = ("const", "pattern", "format", "$ref", "allOf", "not")
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


class Server:
    def __init__(self, world: World, version: Version, flags: str) -> None:
        words = [str(version.binary), "mcp", "--allow-apply", "--allow-host", *flags.split()]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(words, stdin=pipe, stdout=pipe, **world.options())
        self.deadline = threading.Timer(120, self.process.kill)
        self.deadline.start()
        self.requests = 0

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        self.deadline.cancel()

    def greet(self) -> None:
        self.request("initialize", HELLO)
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method: str, parameters: dict[str, Any]) -> Any:
        self.requests += 1
        self.send({"id": self.requests, "method": method, "params": parameters})
        for message in map(parse, self.process.stdout or ()):
            if message.get("id") == self.requests:
                if "result" not in message:
                    raise Failed(f"{method} {parameters} was answered with {message}")
                return message["result"]
        raise Failed(f"the server ended before it answered {method}")

    def call(self, tool: str, **arguments: Any) -> Any:
        return self.request("tools/call", {"name": tool, "arguments": arguments})


def check_inputs(pair: Pair) -> Iterator[str]:
    old, new = (_tools(pair.world(), version) for version in (pair.release, pair.current))
    if not old:
        raise Failed("the release lists no tools")
    for name, schema in old.items():
        if name in new:
            yield from _narrowed(schema, new[name], name)
        else:
            yield f"the tool {name} is gone"


def _tools(world: World, version: Version) -> dict[str, Schema]:
    with Server(world, version, "") as server:
        server.greet()
        tools = server.request("tools/list", {})["tools"]
    return {tool["name"]: tool["inputSchema"] for tool in tools}


def _narrowed(old: Schema, new: Schema, path: str) -> Iterator[str]:
    """The ways in which `new` refuses something that `old` took."""
    for name in sorted({*new.get("required", [])} - {*old.get("required", [])}):
        yield f"{path}.{name} is now required"
    for keyword in ("type", "enum"):
        if keyword in new:
            for value in _listed(old.get(keyword, "anything")):
                if value not in _listed(new[keyword]):
                    yield f"{path} no longer takes {value}"
    for keyword in new.keys() & {*CONSTRAINTS, *LOWER_BOUNDS, *UPPER_BOUNDS}:
        was, now = old.get(keyword), new[keyword]
        is_lower, is_upper = keyword in LOWER_BOUNDS, keyword in UPPER_BOUNDS
        if was is None or (now > was if is_lower else now < was if is_upper else now != was):
            yield f"{path} has {keyword} {now}, not {was}"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield f"{path} no longer takes other properties"
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _narrowed(schema, new["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name} is gone"
    if "items" in new:
        yield from _narrowed(old.get("items", {}), new["items"], f"{path}[]")
    if choices := new.get("anyOf") or new.get("oneOf"):
        for choice in old.get("anyOf") or old.get("oneOf") or [old]:
            yield from min((list(_narrowed(choice, each, path)) for each in choices), key=len)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def check_results(pair: Pair) -> Iterator[str]:
    old, new = (_results(pair.world(), version) for version in (pair.release, pair.current))
    for name, result in old.items():
        if result.get("isError", False) != (name == "refusal"):
            raise Failed(f"the release answers {name} with {result}")
        yield from (f"{name}: {each}" for each in lost_fields(result, new[name]))


def _results(world: World, version: Version) -> dict[str, Any]:
    # No command ends before it is put in the background here, and every one does below.
    with Server(world, version, "--background-after 50ms") as server:
        server.greet()
        jobs = {"backgrounded": server.call("exec", arm={"shell": {"text": "cat"}}, tty=True)}
        handle = jobs["backgrounded"]["structuredContent"].get("handle")
        jobs["list"] = server.call("job", action="list")
        jobs["write"] = server.call("job", action="write", handle=handle, text="a\n")
        jobs["wait"] = server.call("job", action="wait", handle=handle, timeout_ms=10)
        jobs["kill"] = server.call("job", action="kill", handle=handle)
    with Server(world, version, "--background-after 2m") as server:
        server.greet()
        program = {"program": {"path": "tee", "args": ["a"]}}
        return {f"job {name}": result for name, result in jobs.items()} | {
            "program": server.call("exec", arm=program, stdin="text", cwd=".", timeout_ms=60000),
            "changes discard": server.call("changes", action="discard"),
            "shell": server.call("exec", arm={"shell": {"text": "echo b > b; no-such-program"}}),
            "changes list": server.call("changes", action="list"),
            "changes diff": server.call("changes", action="diff", paths=["b"]),
            "changes apply": server.call("changes", action="apply"),
            "host": server.call("exec", arm={"program": {"path": "true"}}, where="host"),
            "refusal": server.call("exec", arm={}),
        }
