"""The official MCP client and server, with a gateway between them that neither knows of."""

import asyncio
import json
import sys
import urllib.request

import uvicorn
from mcp import Client
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

settings = json.loads(sys.argv[1])
server = MCPServer("shop")
calls = {"stock": 0, "refund": 0, "report": 0}


def fail_twice(name: str) -> str:
    calls[name] += 1
    if calls[name] <= 2:
        raise ToolError("sqlite3.OperationalError: database is locked")
    return f"{name} is done"


def offer(name):
    server.tool(name=name)(lambda: fail_twice(name))


for tool in calls:
    offer(tool)


def poll(place: str) -> tuple[int, str]:
    with urllib.request.urlopen(settings["gateway"] + place) as response:
        return response.status, response.read().decode()


async def main() -> None:
    app = server.streamable_http_app(stateless_http=True)
    web = uvicorn.Server(uvicorn.Config(app, port=settings["port"], log_level="error"))
    serving = asyncio.create_task(web.serve())
    while not web.started:
        await asyncio.sleep(0.05)
    for mode in ("auto", "legacy"):
        calls.update(dict.fromkeys(calls, 0))
        async with Client(settings["gateway"] + "/shop/mcp", mode=mode) as client:
            stock, refund, report = [await client.call_tool(name, {}) for name in calls]
        assert (stock.is_error, stock.content[0].text) == (False, "stock is done"), stock
        assert refund.is_error and "locked" in refund.content[0].text, refund
        assert report.is_error and "handed off" in report.content[0].text, report
        while (answer := await asyncio.to_thread(poll, report.meta["thymus"]["poll"]))[0] == 202:
            await asyncio.sleep(0.1)
        assert "report is done" in answer[1], answer
        assert calls == {"stock": 3, "refund": 1, "report": 3}, calls
    web.should_exit = True
    await serving


asyncio.run(main())
