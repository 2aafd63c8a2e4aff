"""A scripted model behind the Anthropic, OpenAI and Gemini APIs: model.py CERT KEY LOG PORT.

Prints its port and serves until stdin closes. A prompt with `RUN:LINE` gets one call of the
client's own shell tool, and one with `MCP:LINE` one call of Stockade's `exec`. Anything else,
a tool's result included, gets "done". LOG gets one JSON line for each request.
"""

import json
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MCP_EXEC = "mcp__stockade__exec"


def text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


def choose(prompts, tools):
    """The tool to call and its arguments. Side requests, such as for a title, offer no tools."""
    for kind, line in reversed(re.findall(r"(RUN|MCP):(.*)", "\n".join(prompts))):
        for name in tools:
            if kind == "MCP" and re.search(r"stockade[_.]+exec$", name):
                return name, {"arm": {"shell": {"text": line}}}
            if kind == "RUN" and name == "exec_command":
                return name, {"cmd": line}
            if kind == "RUN" and name in ("Bash", "bash", "shell_command", "run_shell_command"):
                return name, {"command": line}
    return None


def anthropic(request):
    said = [m["content"] for m in request["messages"] if m["role"] == "user"]
    parts = [part for content in said if isinstance(content, list) for part in content]
    results = [text(p.get("content", "")) for p in parts if p["type"] == "tool_result"]
    tools = [tool["name"] for tool in request.get("tools", [])]
    # Claude Code leaves MCP tools out until the model searches for them, yet lets it call them.
    if "ToolSearch" in tools:
        tools.append(MCP_EXEC)
    call = None if results else choose(map(text, said), tools)
    if call:
        block = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "done"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(said)}", "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return results, [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(request):
    items = request["input"]
    said = [text(item["content"]) for item in items if item.get("role") == "user"]
    results = [text(i["output"]) for i in items if i.get("type", "").endswith("_call_output")]
    tools = [tool.get("name", "") for tool in request.get("tools", [])]
    # Codex's newer models get one tool, which runs JavaScript that calls the others.
    scripted = any(item.get("type") == "additional_tools" for item in items)
    if scripted or "exec_command" in tools:
        tools = ["exec_command", MCP_EXEC]
    call = None if results else choose(said, tools)
    if call and scripted:
        item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec"}
        item["input"] = f"text(await tools.{call[0]}({json.dumps(call[1])}))"
    elif call:
        item = {"type": "function_call", "call_id": "call_1", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
        if call[0] == MCP_EXEC:
            item |= {"namespace": "mcp__stockade", "name": "exec"}
    else:
        content = [{"type": "output_text", "text": "done"}]
        item = {"type": "message", "role": "assistant", "content": content}
    item |= {"id": f"item_{len(items)}", "status": "completed"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    response = {"id": f"resp_{len(items)}", "usage": usage}
    return results, [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def gemini(request):
    parts = [p for turn in request["contents"] if turn["role"] == "user" for p in turn["parts"]]
    replies = [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]
    results = [reply.get("output", json.dumps(reply)) for reply in replies]
    groups = [group.get("functionDeclarations", []) for group in request.get("tools", [])]
    call = None if results else choose([text(parts)], [t["name"] for g in groups for t in g])
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
    content = {"role": "model", "parts": [part]}
    return results, [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


APIS = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": gemini}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body()
        # 426 sends Codex straight from its WebSocket to plain requests.
        self.answer(426 if "Upgrade" in self.headers else 404)

    def do_HEAD(self):
        self.answer(404)

    def do_POST(self):
        body = self.body()
        for ending, api in APIS.items():
            if self.path.partition("?")[0].endswith(ending):
                return self.answer(200, *api(json.loads(body)))
        return self.answer(404)

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def answer(self, status, results=(), events=()):
        header = self.headers.get
        bearer = header("Authorization", "").removeprefix("Bearer ")
        key = header("x-api-key") or header("x-goog-api-key") or bearer or None
        entry = {"path": self.path, "key": key, "tool_result": results[-1] if results else None}
        with open(sys.argv[3], "a") as log:
            log.write(json.dumps(entry) + "\n")
        body = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        ).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        # Clients hang up at any point, and some tests offer a certificate that they refuse.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server = Server(("127.0.0.1", int(sys.argv[4])), Handler)
    # A handshake in `accept` would let one silent client hold up the rest.
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
