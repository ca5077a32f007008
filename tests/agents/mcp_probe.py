"""A stdio MCP server with one tool, `probe`, which writes what the server knows of its origin to a file."""

import json
import os
import sys
from pathlib import Path

from ys.agents import started_by_ys

for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "probe", "version": "1"}}
            reply = {"result": {"protocolVersion": request["params"]["protocolVersion"], **server}}
        case "tools/list":
            tool = {"name": "probe", "description": "Probe", "inputSchema": {"type": "object"}}
            reply = {"result": {"tools": [tool]}}
        case "tools/call":
            Path(sys.argv[1]).write_text(json.dumps({"started_by_ys": started_by_ys(), "env": [*os.environ]}))
            reply = {"result": {"content": [{"type": "text", "text": "Probed."}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
