"""Files a customer's message under a topic. The gym gives it the message on standard input."""

import difflib
import json
import os
import re
import sys
import urllib.request

TOPICS = ["refund", "password", "delivery", "invoice"]


def topic_of(message: str, forgiving: bool) -> str:
    words = re.findall(r"[^\s?.,]+", message.lower())
    found = [topic for topic in TOPICS if difflib.get_close_matches(topic, words, cutoff=0.7 if forgiving else 1.0)]
    return found[0] if found else "other"


def file_ticket(topic: str) -> None:
    ticket = urllib.request.Request(
        os.environ["THYMUS_TOOLS_URL"] + "/desk/tickets",
        json.dumps({"topic": topic}).encode(),
        {"content-type": "application/json"},
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(ticket, timeout=30).close()


if __name__ == "__main__":
    chosen = topic_of(sys.stdin.read(), "--forgiving" in sys.argv)
    file_ticket(chosen)
    print(chosen)
