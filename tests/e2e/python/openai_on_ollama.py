"""The openai package, with nothing changed but base_url, against a real model."""

import json
import sys
from typing import Literal

import openai
from pydantic import BaseModel

settings = json.loads(sys.argv[1])
# Strict, so that every answer must have all that the SDK's own types require.
client = openai.OpenAI(base_url=settings["url"], api_key="any", _strict_response_validation=True)


def ask(prompt, **more):
    return {"model": "ollama", "messages": [{"role": "user", "content": prompt}], "temperature": 0, **more}


assert {"auto", "ollama", "smollm2:360m", "cloud"} <= {model.id for model in client.models.list()}
assert client.models.retrieve("smollm2:360m").id == "smollm2:360m"

question = ask("What is the capital of France?", model="auto", max_tokens=16)
plain = client.chat.completions.create(**question)
assert "Paris" in plain.choices[0].message.content, plain
assert plain.usage.total_tokens == plain.usage.prompt_tokens + plain.usage.completion_tokens

chunks = list(client.chat.completions.create(**question, stream=True, stream_options={"include_usage": True}))
pieces = [chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices]
assert len(pieces) > 3, chunks
assert "Paris" in "".join(pieces), chunks
assert chunks[-2].choices[0].finish_reason in {"stop", "length"}
assert chunks[-1].usage.prompt_tokens == plain.usage.prompt_tokens

with client.chat.completions.stream(**question) as stream:
    assert "Paris" in "".join(event.delta for event in stream if event.type == "content.delta")


class Mood(BaseModel):
    """The shape that the answer must have."""

    mood: Literal["happy", "sad"]


parsed = client.chat.completions.parse(**ask("I won! Give my mood as JSON.", max_tokens=60), response_format=Mood)
assert isinstance(parsed.choices[0].message.parsed, Mood)

secret = client.chat.completions.with_raw_response.create(**ask(settings["key"], model="cloud", max_tokens=4))
assert (secret.headers["x-thymus-backend"], secret.headers["x-thymus-sensitive"]) == ("ollama", "true")
assert secret.parse().choices[0].message.content

# The second passes thymus's estimate, and Ollama itself must then refuse it rather than cut it.
for prompt in "text " * 5000, "1 2 3 4 5 6 7 8 9 0 " * 150:
    try:
        client.chat.completions.create(**ask(prompt, max_tokens=4))
        raise AssertionError("a prompt that does not fit was answered")
    except openai.BadRequestError as error:
        assert error.code == "context_length_exceeded", error
