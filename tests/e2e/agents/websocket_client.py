"""The `websockets` client, on its defaults, with an echo server that speaks TLS."""

import asyncio
import json
import ssl
import sys

import websockets

settings = json.loads(sys.argv[1])
url = f"wss://localhost:{settings['feed']}/live"
received = []


async def echo(socket):
    try:
        async for message in socket:
            received.append(message)
            await socket.send(message)
    except websockets.ConnectionClosed:
        pass


async def why_closed(socket):
    await socket.wait_closed()
    return socket.close_code, socket.close_reason


async def refusal(url):
    try:
        await websockets.connect(url)
    except websockets.InvalidStatus as error:
        return json.loads(error.response.body)["error"]["code"]


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(settings["certificate"], settings["key"])
    async with websockets.serve(echo, "127.0.0.1", settings["feed"], ssl=tls):
        quiet, leaking, intruding = [await websockets.connect(url) for _ in range(3)]
        harmless = ["東京", bytes(range(256)) * 2000]
        for message in harmless:
            await quiet.send(message)
            assert await quiet.recv() == message
        await (await quiet.ping())

        refusals = [await refusal(f"wss://localhost:{settings['gone']}") for _ in range(6)]
        assert refusals == ["unreachable"] * 5 + ["breaker_open"], refusals
        await leaking.send(settings["secret"])
        assert await why_closed(leaking) == (1008, "sensitive")
        # The decoy is split over two frames of one message.
        await intruding.send([settings["decoy"][:9], settings["decoy"][9:]])
        assert (await why_closed(intruding))[0] == 1008
        assert await why_closed(quiet) == (1008, "lockdown")
        assert received == harmless


asyncio.run(asyncio.wait_for(main(), 170))
