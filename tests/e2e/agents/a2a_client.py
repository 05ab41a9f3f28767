"""The official A2A client and server. Only the gateway has the server's key, so a call that goes round it fails."""

import asyncio
import json
import os
import sys

import uvicorn
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette
from starlette.responses import Response

settings = json.loads(sys.argv[1])
own = f"http://127.0.0.1:{settings['agent']}"
card = types.AgentCard(
    name="helper",
    capabilities=types.AgentCapabilities(streaming=True, extended_agent_card=True),
    supported_interfaces=[
        types.AgentInterface(url=f"{own}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"),
        types.AgentInterface(url=f"{own}/rest", protocol_binding="HTTP+JSON", protocol_version="1.0"),
    ],
)


class Helper(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_text_message(f"re: {context.get_user_input()}"))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


handler = DefaultRequestHandler(Helper(), InMemoryTaskStore(), card, extended_agent_card=card)
routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc")
app = Starlette(routes=routes + create_rest_routes(handler, path_prefix="/rest"))


async def guarded(scope, receive, send):
    has_key = (b"authorization", b"Bearer the-real-key") in scope["headers"]
    await (app if has_key else Response(status_code=401))(scope, receive, send)


async def main():
    server = uvicorn.Server(uvicorn.Config(guarded, port=settings["agent"], lifespan="off", log_level="warning"))
    serving = asyncio.create_task(server.serve())
    while not server.started:
        await asyncio.sleep(0.02)
    url = own if "THYMUS_AGENT" in os.environ else f"{settings['gateway']}/helper"
    for binding in ["JSONRPC", "HTTP+JSON"]:
        for streaming in [False, True]:
            client = await create_client(url, ClientConfig(streaming=streaming, supported_protocol_bindings=[binding]))
            request = types.SendMessageRequest(message=new_text_message("Hello", role=types.Role.ROLE_USER))
            assert [get_stream_response_text(it) async for it in client.send_message(request)] == ["re: Hello"]
        extended = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
        assert [it.url for it in extended.supported_interfaces] == [f"{url}/rpc", f"{url}/rest"]
    server.should_exit = True
    await serving


asyncio.run(asyncio.wait_for(main(), 170))
