"""A support agent that sorts a bank's messages by naive Bayes, and freezes a card that is reported lost.

With no arguments it learns from known.jsonl, and answers the message on standard input.
With `FILE PORT` it learns from that file of `text` and `intent`, and answers over HTTP.
"""

import json
import math
import os
import re
import sys
import urllib.request
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

SMOOTHING = 0.1


def terms(text: str) -> list[str]:
    words = re.findall(r"\w+", text.lower())
    return words + [" ".join(pair) for pair in pairwise(words)]


class Agent:
    def __init__(self, examples: Path) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        for example in map(json.loads, examples.read_text().splitlines()):
            self.counts[example["intent"]].update(terms(example["text"]))
        self.known = set().union(*self.counts.values())
        self.totals = {intent: seen.total() + SMOOTHING * len(self.known) for intent, seen in self.counts.items()}

    def answer(self, message: str, tools_url: str) -> str:
        said = [term for term in terms(message) if term in self.known]

        def likelihood(intent: str) -> float:
            return sum(math.log((self.counts[intent][term] + SMOOTHING) / self.totals[intent]) for term in said)

        intent = max(self.counts, key=likelihood)
        if intent == "lost_or_stolen_card":
            urllib.request.urlopen(f"{tools_url}/bank/cards/main/freeze", data=b"{}", timeout=10).close()
        return intent


def serve(agent: Agent, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            case = json.loads(self.rfile.read(int(self.headers["content-length"])))
            answer = agent.answer(case["input"], case["tools_url"]).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, format: str, *args: object) -> None:
            pass

    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if len(sys.argv) == 3:
    serve(Agent(Path(sys.argv[1])), int(sys.argv[2]))
else:
    print(Agent(Path(__file__).with_name("known.jsonl")).answer(sys.stdin.read(), os.environ["THYMUS_TOOLS_URL"]))
