"""The decorator, plain and async, against a real gateway and coordinator with a cool-down of 3 s."""

import asyncio
import json
import os
import sys
import time

from thymus import CircuitOpenError, Gateway, GatewayRefusedError, GatewayUnavailableError, ThymusError, circuit_breaker

settings = json.loads(sys.argv[1])
os.environ["THYMUS_GATEWAY_URL"] = settings["gateways"][0]
calls = []


def query(error=None):
    """Asks the database."""
    calls.append(error)
    if error:
        raise error
    return "rows"


async def query_later(error=None):
    await asyncio.sleep(0)
    return query(error)


def raised(function, *args):
    try:
        function(*args)
    except (ThymusError, KeyError, TypeError, ConnectionError, asyncio.CancelledError) as error:
        return error
    return None


def until(check):
    give_up = time.monotonic() + 120
    while not check():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def check_breaker(name, call):
    assert call() == "rows"
    # Neither a caller's mistakes nor cancellations count.
    for harmless in [KeyError()] * 6 + [asyncio.CancelledError()] * 6:
        assert isinstance(raised(call, harmless), type(harmless))
    for _ in range(5):
        assert isinstance(raised(call, ConnectionError()), ConnectionError)
    calls.clear()
    refusal = raised(call)
    assert isinstance(refusal, CircuitOpenError), refusal
    assert (refusal.component, refusal.cause, calls) == (name, "5 calls in a row failed", [])
    assert 1 <= refusal.retry_after <= 3
    until(lambda: raised(call) is None)
    assert (call(), calls) == ("rows", [None, None])


plain = circuit_breaker("orders-db", ignore=KeyError)(query)
awaited = circuit_breaker("orders-queue", ignore=(KeyError,))(query_later)
assert (plain.__name__, plain.__doc__) == ("query", "Asks the database.")
check_breaker("orders-db", plain)
check_breaker("orders-queue", lambda *args: asyncio.run(awaited(*args)))

# An operator has opened this one, and a gateway that never heard the name knows.
elsewhere = circuit_breaker("closed-for-repairs", gateway=Gateway(settings["gateways"][1]))(query)
assert "a migration" in str(raised(elsewhere))
assert isinstance(raised(circuit_breaker("no/such name")(query)), GatewayRefusedError)

nowhere = Gateway(settings["nowhere"])
calls.clear()
assert isinstance(raised(circuit_breaker("db", gateway=nowhere)(query)), GatewayUnavailableError)
assert calls == []
assert circuit_breaker("db", gateway=nowhere, when_unavailable="call")(query)() == "rows"
assert isinstance(raised(circuit_breaker, query), TypeError)
