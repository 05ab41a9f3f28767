"""A server on stdio that is made with the official SDK, and so speaks the stateless version too."""

import os

from mcp.server import MCPServer

server = MCPServer("shop")


@server.tool()
def find(order: int) -> str:
    """Says where an order is."""
    if order != 7:
        raise ValueError("no such order")
    return "shipped"


@server.tool()
def crash(order: int) -> str:
    """Ends the server."""
    os._exit(order)


server.run()
