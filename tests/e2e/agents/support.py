"""An agent of the OpenAI Agents SDK, with the tools of one MCP endpoint."""

import asyncio
import os

import openai
from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp


async def main():
    params = {"url": os.environ["THYMUS_MCP_URL"], "timeout": 120}
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=120) as tools:
        try:
            await Runner.run(Agent(name="Support", mcp_servers=[tools]), "Where is order 7?")
        except openai.APIStatusError as error:
            print(error)


asyncio.run(main())
