"""The Python client reads its token's file for each call, and takes a missing one for no outage."""

import json
import os
import sys
from pathlib import Path

from thymus import Gateway, GatewayRefusedError

settings = json.loads(sys.argv[1])
os.environ["THYMUS_TOKEN_FILE"] = settings["file"]
gateway, file = Gateway(settings["gateway"], timeout=60), Path(settings["file"])


def refusal():
    try:
        gateway.check("ledger")
    except GatewayRefusedError as error:
        return str(error)
    return None


file.write_text(settings["tokens"]["expired"])
assert "expired" in refusal()
file.write_text(settings["tokens"]["fresh"] + "\n")
assert refusal() is None
file.unlink()
assert "THYMUS_TOKEN_FILE" in refusal()
