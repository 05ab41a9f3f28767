"""A small agent that knows nothing of thymus. Try it with `thymus run -- python3 examples/agent.py`."""

import json
import os
from urllib.request import Request, urlopen

question = {"model": "gpt-5.5", "max_tokens": 40, "messages": [{"role": "user", "content": "Say hello"}]}
request = Request(
    f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
    json.dumps(question).encode(),
    {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
)
print(json.load(urlopen(request))["choices"][0]["message"]["content"])

try:
    print(urlopen("https://api.example.com/weather").read())
except OSError as error:
    print(f"The weather is not to be had: {error}")
