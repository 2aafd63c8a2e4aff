"""Fixes a bug through `stockade mcp`, as an agent would, in an empty scratch directory.

Usage: whole_task.py STOCKADE MODE. The SDK checks each result against the tool's output schema.
"""

import asyncio
import os
import sys
from pathlib import Path

import jsonschema
from mcp import Client, StdioServerParameters

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"

TEST = """\
import unittest

from calc import add


class Adding(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""

FIX = """\
from pathlib import Path

file = Path("calc.py")
file.write_text(file.read_text().replace("a - b", "a + b"))
"""

FETCH = """\
from urllib.request import urlopen

print(urlopen("http://127.0.0.1:8123/calc.py").read().decode(), end="")
"""

ASK = "print('shipping' if input('Ship it? ') == 'y' else 'holding')"


def python3(*args):
    return {"program": {"path": "python3", "args": ["-B", "-u", *args]}}


class Agent:
    def __init__(self, client, tools):
        self.client = client
        self.schemas = {tool.name: tool.input_schema for tool in tools}
        self.progress = []

    async def call(self, tool, **arguments):
        async def note(progress, total, message):
            self.progress.append(progress)

        jsonschema.validate(arguments, self.schemas[tool])
        result = await self.client.call_tool(tool, arguments, progress_callback=note)
        text, structured = result.content[0].text, result.structured_content
        assert not result.is_error, text
        for stream in ("stdout", "stderr", "diff"):
            assert structured.get(stream, "").strip() in text, text
        return structured

    async def follow(self, result, sign=None):
        """Waits until a command ends or prints `sign`, and returns its result and all output."""
        output = result["stdout"] + result["stderr"]
        while result["status"] == "backgrounded" and not (sign and sign in output):
            result = await self.call("job", action="wait", handle=result["handle"], timeout_ms=200)
            output += result["stdout"] + result["stderr"]
        return result, output

    async def run(self, arm, sign=None, **more):
        return await self.follow(await self.call("exec", arm=arm, timeout_ms=600_000, **more), sign)


async def carry_out(agent):
    tests = {"shell": {"text": "python3 -B -m unittest"}}
    result, output = await agent.run(tests)
    assert result["exit_code"] == 1 and "-1 != 5" in output, output

    result, output = await agent.run({"python": {"code": FIX}})
    assert result["exit_code"] == 0 and result["backend"] == "wasi", output
    assert result["changes"]["paths"] == [{"path": "calc.py", "kind": "modified"}]

    result, output = await agent.run(tests)
    assert result["exit_code"] == 0 and "OK" in output, output

    server, output = await agent.run(python3("-m", "http.server", "8123"), sign="Serving")
    assert server["status"] == "backgrounded" and agent.progress, output
    result, output = await agent.run(python3("-c", FETCH))
    assert output == FIXED, output

    prompt, output = await agent.run(python3("-c", ASK), sign="Ship it? ", tty=True)
    typed = await agent.call("job", action="write", handle=prompt["handle"], text="y\n")
    result, output = await agent.follow(typed)
    assert result["exit_code"] == 0 and "shipping" in output, output

    review = await agent.call("changes", action="diff")
    assert "-    return a - b\n+    return a + b\n" in review["diff"], review
    jobs = (await agent.call("job", action="list"))["jobs"]
    assert [job["handle"] for job in jobs] == [server["handle"]]
    await agent.call("job", action="kill", handle=server["handle"])

    assert Path("calc.py").read_text() == BUGGY
    await agent.call("changes", action="apply")
    assert Path("calc.py").read_text() == FIXED
    print("applied")


async def main(stockade, mode):
    Path("calc.py").write_text(BUGGY)
    Path("test_calc.py").write_text(TEST)
    options = ["--draft", "fix", "--allow-apply", "--background-after", "2s"]
    server = StdioServerParameters(command=stockade, args=["mcp", *options], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["exec", "job", "changes"]
        for tool in tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            jsonschema.Draft202012Validator.check_schema(tool.output_schema)
        await carry_out(Agent(client, tools))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
