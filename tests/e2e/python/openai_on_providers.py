"""The openai package runs a tool loop and makes embeddings, on scripted paid providers."""

import json
import sys

import openai

import providers

settings = json.loads(sys.argv[1])
providers.serve(settings["port"])
client = openai.OpenAI(base_url=settings["url"], api_key="any", _strict_response_validation=True)
parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
tools = [{"type": "function", "function": {"name": "weather", "description": "Today's", "parameters": parameters}}]


def plain(**request):
    response = client.chat.completions.with_raw_response.create(**request)
    # 40 tokens at $10 a million, 60 cached ones at $1, and 50 out at $20.
    assert response.headers["x-thymus-cost-usd"] == "0.00146", response.headers
    return response.parse()


def streamed(**request):
    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        return stream.get_final_completion()


for model in "gpt", "claude":
    for complete in plain, streamed:
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]
        first = complete(model=model, messages=messages, tools=tools, tool_choice="auto")
        calls = first.choices[0].message.tool_calls
        assert first.choices[0].finish_reason == "tool_calls"
        assert [json.loads(call.function.arguments)["city"] for call in calls] == providers.CITIES, first

        function = [{"name": call.function.name, "arguments": call.function.arguments} for call in calls]
        said = [{"id": call.id, "type": "function", "function": f} for call, f in zip(calls, function, strict=True)]
        messages.append({"role": "assistant", "tool_calls": said})
        messages += [{"role": "tool", "tool_call_id": call.id, "content": "sunny"} for call in calls]
        second = complete(model=model, messages=messages, tools=tools)
        assert second.choices[0].message.content == providers.TEXT, second
        usage = second.usage
        assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens) == (
            100,
            60,
            50,
        )
        assert providers.requests[-1]["model"] == f"{model}-1"
assert len(providers.requests) == 8

vectors = client.embeddings.create(model="vectors-1", input=["a", "b"])
assert [item.embedding for item in vectors.data] == [[0, 0.5], [1, 0.5]]

# A local embedding model is there, and must not be used in the cloud one's place.
providers.requests.clear()
try:
    client.embeddings.create(model="vectors", input=["a", settings["key"]])
    raise AssertionError("a secret was embedded")
except openai.PermissionDeniedError as error:
    assert error.code == "must_stay_local"
assert providers.requests == []
assert client.embeddings.create(model="home-vectors", input=[settings["key"]]).model == "home-vectors-1"
