"""The official MCP client over both transports. Each tool must change what a real call through the gateway gets."""

import asyncio

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from fleet import call, console, settings, tokens, until
from thymus import CircuitOpenError, Gateway, circuit_breaker

PRIMARY, BACKUP = 200, 202
PLAYBOOK = """
name: search
rules:
  - id: locked
    when: { component: search, like: database is locked }
    then: { strategy: retry, max_retries: 2, delay: 100ms, jitter: 0, otherwise: { strategy: escalate } }
"""


def over_http(caller):
    client = httpx2.AsyncClient(headers={"authorization": f"Bearer {tokens[caller]}"}, timeout=120)
    return streamable_http_client(settings["console"] + "/mcp", http_client=client)


def over_stdio(caller):
    env = {"THYMUS_URL": settings["console"], "THYMUS_TOKEN": tokens[caller]}
    return stdio_client(StdioServerParameters(command=settings["program"], args=["mcp"], env=env))


@circuit_breaker("ledger", gateway=Gateway(settings["gateway"], token=tokens["billing"]))
def decorated():
    return "rows"


def is_let_through():
    try:
        return decorated() == "rows"
    except CircuitOpenError:
        return False


async def use(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.structured_content


async def is_advised(agent):
    failure = {"error": "sqlite3.OperationalError: database is locked", "component": "search"}
    for more, expected in [
        ({"idempotent": True}, ("search@1", "retry", 100)),
        ({"idempotent": True, "retries": 1}, ("search@1", "retry", 200)),
        ({"idempotent": True, "retries": 2}, ("search@1", "escalate", None)),
        ({}, ("search@1", "escalate", None)),
        ({"error": "no such customer"}, (None, None, None)),
    ]:
        advice = await use(agent, "get_recovery_advice", **{**failure, **more})
        assert (advice["playbook"], advice["strategy"], advice["wait_ms"]) == expected, (more, advice)
    assert "say what has failed" in (await use(agent, "get_recovery_advice", fails=True, error=""))["error"]


async def check(transport, mode):
    async with Client(transport("responder"), mode=mode) as medic, Client(transport("billing"), mode=mode) as agent:
        names = {tool.name for tool in (await medic.list_tools()).tools}
        assert names >= {"simulate_failure", "enable_circuit_breaker", "trigger_failover", "file_grievance"}
        await is_advised(agent)

        async def expect(status):
            until(lambda: call("ledger") == status)
            until(lambda: is_let_through() == (status != 503))
            seen = await use(agent, "check_component", component="ledger")
            assert seen["available"] == (status != 503), seen
            return seen

        await expect(PRIMARY)
        for tool, more in [
            ("simulate_failure", {}),
            ("enable_circuit_breaker", {"threshold": 1}),
            ("trigger_failover", {"backup_region": "us-east-2"}),
        ]:
            await use(agent, tool, fails=True, component="ledger", **more)
            await use(medic, tool, fails=True, component="search", **more)
        await expect(PRIMARY)

        await use(medic, "simulate_failure", component="ledger")
        assert (await expect(503))["simulated_failure"]
        await use(medic, "restore_component", component="ledger")
        await expect(PRIMARY)

        await use(medic, "enable_circuit_breaker", component="ledger", threshold=0.35)
        assert "0.35" in (await expect(503))["cause"]
        assert (await use(agent, "get_system_health"))["status"] == "degraded"
        grievance = await use(agent, "file_grievance", description="I cannot post.", component="ledger")
        assert "ledger" in grievance["narrative"]
        assert (await use(agent, "withdraw_grievance"))["incidents"] == [grievance["incident"]]
        await use(medic, "disable_circuit_breaker", component="ledger")
        await expect(PRIMARY)

        # The whole story: it fails, is shut off, and goes on elsewhere.
        await use(medic, "simulate_failure", component="ledger")
        await use(medic, "enable_circuit_breaker", component="ledger", threshold=-5)
        assert (
            "us-east-2"
            in (await use(medic, "trigger_failover", fails=True, component="ledger", backup_region="mars"))["error"]
        )
        await expect(503)
        await use(medic, "trigger_failover", component="ledger", backup_region="us-east-2")
        assert (await expect(BACKUP))["state"] == "closed"
        recent = await use(agent, "get_recent_events")
        assert [(it["component"], it["backup"]) for it in recent["degraded"]] == [("ledger", "us-east-2")]
        assert any("medic ordered" in event["what"] for event in recent["events"]), recent
        await use(medic, "restore_component", component="ledger")
        await use(medic, "trigger_failback", component="ledger")
        await expect(PRIMARY)

        await use(medic, "simulate_failure", component="ledger", duration_seconds=3)
        until(lambda: call("ledger") == 503)
        while (await use(agent, "check_component", component="ledger"))["simulated_failure"]:
            await asyncio.sleep(0.1)
        await use(medic, "disable_circuit_breaker", component="ledger")
        await expect(PRIMARY)


console("/v1/playbooks", {"text": PLAYBOOK})
console("/v1/playbooks/search/promote", {"to": "staging"})
until(lambda: console("/v1/playbooks")["in_force"] == ["search@1"])
# One speaks the current protocol, and the other that with a handshake.
asyncio.run(check(over_http, "auto"))
asyncio.run(check(over_stdio, "legacy"))
