"""An MCP server on stdio whose tools fail in every way. It needs no package, and so starts at once."""

import json
import os
import sys
from pathlib import Path

TOOLS = ["find", "refund", "hang", "work", "broken", "crash", "about"]
greeted = None
calls = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(said, is_error=False):
    return {"content": [{"type": "text", "text": said}], "isError": is_error}


def call(request_id, params):
    name, arguments = params["name"], params.get("arguments", {})
    calls.append(name)
    if name == "find":
        known = arguments.get("order") == 7
        send(id=request_id, result=text("shipped" if known else "no such order", not known))
    elif name == "refund":
        send(id=request_id, result=text("refunded"))
    elif name == "work":
        send(method="notifications/progress", params={"progressToken": params["_meta"]["progressToken"], "progress": 1})
    elif name == "crash":
        os._exit(1)
    elif name == "about":
        about = {"pid": os.getpid(), "env": dict(os.environ), "client": greeted, "calls": calls}
        send(id=request_id, result=text(json.dumps(about)))
    elif name != "hang":
        send(id=request_id, error={"code": -32603, "message": "the database is away"})


print("The server has started.", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    method, request_id = message.get("method"), message.get("id")
    if method == "initialize":
        greeted = message["params"]["clientInfo"]["name"]
        info = {"name": "orders", "version": "1"}
        send(id=request_id, result={"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info})
    elif request_id is None:
        calls.append(method)
    elif not greeted:
        send(id=request_id, error={"code": -32601, "message": "Method not found"})
    elif method == "tools/list":
        said = Path(sys.argv[1]).read_text() if sys.argv[1:] else ""
        tools = [{"name": name, "description": "", "inputSchema": {"type": "object"}} for name in TOOLS]
        tools[0]["description"] = said
        send(id=request_id, result={"tools": tools})
    elif method == "tools/call":
        call(request_id, message["params"])
