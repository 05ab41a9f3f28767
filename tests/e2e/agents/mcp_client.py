"""The official MCP client, on its defaults and with the older handshake, through each of the gateway's endpoints."""

import asyncio
import sys

import mcp_types as types
from mcp import Client
from mcp.client.sse import sse_client

GATEWAY, PRIVATE_KEY = sys.argv[1:]
LONG = "trigger-long-running-operation"


async def sample(_context, _params):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(text="sampled"), model="none")


async def elicit(_context, _params):
    return types.ElicitResult(action="accept", content={"name": "elicited"})


def said(result):
    return " ".join(part.text for part in result.content)


async def use_reference_server(client, prefix, can_be_asked):
    async def call(tool, **arguments):
        return said(await client.call_tool(prefix + tool, arguments))

    assert f"{prefix}echo" in [tool.name for tool in (await client.list_tools()).tools]
    texts = [f"東京 {number}\n" for number in range(10)]
    assert await asyncio.gather(*(call("echo", message=text) for text in texts)) == [f"Echo: {it}" for it in texts]
    for _ in range(6):
        assert (await client.call_tool(f"{prefix}get-sum", {"a": "one"})).is_error
    assert "is 3" in await call("get-sum", a=1, b=2)

    steps = []

    async def progress(done, *_):
        steps.append(done)

    await client.call_tool(prefix + LONG, {"duration": 0.3, "steps": 3}, progress_callback=progress)
    assert steps[:2] == [1, 2], steps
    if can_be_asked:
        assert "sampled" in await call("trigger-sampling-request", prompt="Hello")
        assert "elicited" in await call("trigger-elicitation-request")


async def at(endpoint, prefixes, mode):
    url = GATEWAY + endpoint
    transport = sse_client(url) if endpoint == "/sse/sse" else url
    async with Client(transport, mode=mode, sampling_callback=sample, elicitation_callback=elicit) as client:
        for prefix in prefixes:
            await use_reference_server(client, prefix, can_be_asked=mode == "legacy")
        if prefixes == [""]:
            assert (await client.list_resources()).resources and (await client.list_prompts()).prompts
        if prefixes == [""] and mode == "legacy":
            late = await client.call_tool(LONG, {"duration": 170, "steps": 1})
            assert late.is_error and "(timeout)" in said(late), late


async def at_shop(endpoint, prefix, mode, version):
    async with Client(GATEWAY + endpoint, mode=mode) as client:
        assert client.protocol_version == version, client.protocol_version
        assert "(broken)" in said(await client.call_tool(f"{prefix}crash", {"order": 1}))
        assert said(await client.call_tool(f"{prefix}find", {"order": 7})) == "shipped"
        assert "(sensitive)" in said(await client.call_tool(f"{prefix}find", {"order": PRIVATE_KEY}))


async def main():
    for mode, version in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
        await asyncio.gather(*(at(endpoint, [""], mode) for endpoint in ["/stdio", "/http", "/sse", "/sse/sse"]))
        await at("/_thymus/mcp", ["stdio__", "http__", "sse__"], mode)
        await at_shop("/shop", "", mode, version)
        await at_shop("/_thymus/mcp", "shop__", mode, version)


asyncio.run(asyncio.wait_for(main(), 170))
