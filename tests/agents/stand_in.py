"""A loopback stand-in for the four providers' APIs. Run as a script, inside a network namespace.

It answers from FOLDER/replies.json, a list whose last item repeats, and logs to FOLDER/requests.jsonl:

    {"say": TEXT}                         the model's answer
    {"shell": LINE}                       a call of the agent's shell tool
    {"write": PATH}                       a call of its file-writing tool
    {"tool": NAME, "input": {...}}        a call of any tool
    {"code": JAVASCRIPT}                  a script that calls tools, as Codex's newer models send
    {"status": 429, "headers": {...}}     an HTTP error; `"error": {...}` adds to its body
    {"drop": true}                        a connection closed with no answer

Any of them may have `"delay": SECONDS`.
"""

import fcntl
import json
import socket
import struct
import sys
import threading
import time
import uuid
from http.client import responses as PHRASES
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8642
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CONTENT = "written\n"


def tool_call(reply, shell, write):
    """The name and arguments of the call that `reply` asks for, or None if it is an answer."""
    if "shell" in reply:
        return shell(reply["shell"])
    if "write" in reply:
        return write(reply["write"])
    return (reply["tool"], reply["input"]) if "tool" in reply else None


def anthropic(reply):
    call = tool_call(
        reply,
        lambda line: ("Bash", {"command": line}),
        lambda path: ("Write", {"file_path": path, "content": CONTENT}),
    )
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply["say"]}
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": "claude-sonnet-4-5"}
    return [
        {"type": "message_start", "message": {**message, "type": "message", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(reply):
    patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {}\n+{}*** End Patch\nEOF\n"
    call = tool_call(
        reply,
        lambda line: ("exec_command", {"cmd": line}),
        lambda path: ("exec_command", {"cmd": patch.format(path, CONTENT)}),
    )
    if "code" in reply:
        item = {"type": "custom_tool_call", "name": "exec", "input": reply["code"]}
        item["call_id"] = f"call_{uuid.uuid4().hex}"
    elif call:
        item = {"type": "function_call", "name": call[0], "arguments": json.dumps(call[1])}
        item["call_id"] = f"call_{uuid.uuid4().hex}"
    else:
        item = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": reply["say"]}]
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    return [
        {"type": "response.created", "response": {"id": "resp"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp", "usage": usage}},
    ]


def google(reply):
    call = tool_call(
        reply,
        lambda line: ("run_shell_command", {"command": line}),
        lambda path: ("write_file", {"file_path": path, "content": CONTENT}),
    )
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": reply["say"]}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def chat_completions(reply):
    call = tool_call(
        reply,
        lambda line: ("bash", {"command": line, "description": "A command"}),
        lambda path: ("write", {"filePath": path, "content": CONTENT}),
    )
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{uuid.uuid4().hex}", "function": function}]}
    else:
        delta = {"role": "assistant", "content": reply["say"]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return [{"choices": [{"index": 0, "delta": delta}]}, {"choices": [end], "usage": usage}]


APIS = {
    "/v1/messages": anthropic,
    "/v1/responses": responses,
    ":streamGenerateContent": google,
    "/v1/chat/completions": chat_completions,
}


class Handler(BaseHTTPRequestHandler):
    lock = threading.Lock()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        reply = self.next_reply(json.loads(body)) if api else {"status": 404}
        time.sleep(reply.get("delay", 0))
        if status := reply.get("status"):
            error = {"code": status, "type": "error", "message": PHRASES.get(status, "Overloaded")}
            error |= reply.get("error", {})
            headers = {"Content-Type": "application/json", **reply.get("headers", {})}
            self.answer(status, headers, json.dumps({"error": error}))
        elif not reply.get("drop"):
            events = "".join(
                (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                for event in api(reply)
            )
            self.answer(200, {"Content-Type": "text/event-stream"}, events)

    def next_reply(self, request):
        folder = Path(sys.argv[1])
        with self.lock, open(folder / "requests.jsonl", "a") as log:
            print(json.dumps({**request, "path": self.path}), file=log)
            first, *rest = json.loads((folder / "replies.json").read_text())
            if rest:
                (folder / "replies.json").write_text(json.dumps(rest))
        return first

    def answer(self, status, headers, text):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """Requests go to requests.jsonl, not to stderr."""


if __name__ == "__main__":
    with socket.socket() as control:  # a new namespace's loopback is down
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()  # ends with whoever started it
