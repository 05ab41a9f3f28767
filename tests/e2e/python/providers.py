"""Scripted OpenAI and Anthropic servers, held to the formats in the providers' own SDKs.

Each request must be valid for the SDK's parameter types, and each answer for its response types.
"""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic.types
import openai.types
import openai.types.chat
from pydantic import TypeAdapter

TEXT = "Sunny in 東京 🙂"
CITIES = ["東京", "Oslo"]
requests = []


def unfold(value):
    """Pydantic checks the items of an Iterable only as they are read."""
    if isinstance(value, dict):
        return {key: unfold(item) for key, item in value.items()}
    return [unfold(item) for item in value] if isinstance(value, list | Iterator) else value


def checked(kind, value):
    TypeAdapter(kind).validate_python(value)
    return value


def check_request(kind, request):
    adapter = TypeAdapter(kind)
    known = unfold(adapter.validate_python(request))
    assert known == request, f"the SDK knows only {known} of {request}"


def halves(city):
    arguments = json.dumps({"city": city}, ensure_ascii=False)
    return arguments[:6], arguments[6:]


def chat(request):
    check_request(openai.types.chat.CompletionCreateParams, request)
    head = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    calling = request["messages"][-1]["role"] == "user"
    finish = "tool_calls" if calling else "stop"

    def call(city, arguments):
        return {"id": f"call_{city}", "type": "function", "function": {"name": "weather", "arguments": arguments}}

    if not request.get("stream"):
        said = {"tool_calls": [call(city, "".join(halves(city))) for city in CITIES]} if calling else {"content": TEXT}
        choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **said}}
        whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        return checked(openai.types.chat.ChatCompletion, whole)

    deltas = [{"role": "assistant", "content": ""}]
    if calling:
        # Some compatible servers give every call the index 0.
        for city in CITIES:
            first, second = halves(city)
            deltas.append({"tool_calls": [{"index": 0, **call(city, first)}]})
            deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": second}}]})
    else:
        deltas += [{"content": letter} for letter in TEXT]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
    head["object"] = "chat.completion.chunk"
    events = [json.dumps(checked(openai.types.chat.ChatCompletionChunk, head | c), ensure_ascii=False) for c in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


def messages(request):
    check_request(anthropic.types.MessageCreateParams, request)
    calling = "tool_result" not in json.dumps(request["messages"][-1])
    stop = "tool_use" if calling else "end_turn"
    # Anthropic's input_tokens leaves out the cached ones.
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 50}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    uses = [
        {"type": "tool_use", "id": f"toolu_{n}", "name": "weather", "input": {"city": c}} for n, c in enumerate(CITIES)
    ]
    blocks = [{"type": "text", "text": "Let me look."}, *uses] if calling else [{"type": "text", "text": TEXT}]
    if not request.get("stream"):
        return checked(anthropic.types.Message, {**head, "content": blocks, "stop_reason": stop, "usage": usage})

    events = [{"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": letter} for letter in block["text"]]
        else:
            parts = halves(block["input"]["city"])
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in parts]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"}]
    events = [checked(anthropic.types.RawMessageStreamEvent, event) for event in events]
    events.insert(1, {"type": "ping"})
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events)


def embeddings(request):
    check_request(openai.types.EmbeddingCreateParams, request)
    data = [{"object": "embedding", "index": n, "embedding": [n, 0.5]} for n in range(len(request["input"]))]
    usage = {"prompt_tokens": 8, "total_tokens": 8}
    whole = {"object": "list", "model": request["model"], "data": data, "usage": usage}
    return checked(openai.types.CreateEmbeddingResponse, whole)


class Handler(BaseHTTPRequestHandler):
    """Answers one byte at a time, so that characters are split between reads."""

    disable_nagle_algorithm = True

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        requests.append(request)
        script = {"/v1/chat/completions": chat, "/v1/messages": messages, "/v1/embeddings": embeddings}[self.path]
        assert (script is messages) == ("anthropic-version" in self.headers)
        answer = script(request)
        streamed = isinstance(answer, str)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        for byte in (answer if streamed else json.dumps(answer)).encode():
            self.wfile.write(bytes([byte]))


def serve(port):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
