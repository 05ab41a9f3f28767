"""Says how many of a product are in stock. It has no retries of its own.

It gets the question on standard input, and calls the shop under THYMUS_TOOLS_URL: the gym's, or a gateway's.
"""

import json
import os
import re
import sys
import urllib.request

number = re.search(r"\d+", sys.stdin.read())
url = f"{os.environ['THYMUS_TOOLS_URL']}/shop/stock/{number.group() if number else 0}"
with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
    print(json.load(response)["in_stock"])
