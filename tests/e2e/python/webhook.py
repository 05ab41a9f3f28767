"""A receiver checks a signed webhook with the Standard Webhooks library."""

import json
import sys

from standardwebhooks import Webhook

settings = json.loads(sys.argv[1])
event = Webhook(settings["key"]).verify(settings["post"]["body"], settings["post"]["headers"])
assert event["type"] == "review.waiting"
