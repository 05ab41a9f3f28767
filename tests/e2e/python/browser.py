"""The HUD in Chromium. Whatever it asks and is answered is held to the OpenAPI document."""

import json
import os
import re
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from playwright.sync_api import expect

from fleet import LIMIT, console, settings, tokens

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PAGES = {
    "1": "Overview",
    "a": "Agents",
    "s": "Spend",
    "v": "Privacy",
    "7": "Trace log",
    "3": "Reviews",
    "o": "Approvals",
    "2": "Incidents",
    "4": "Decoys",
    "6": "Overrides",
    "8": "Dead letters",
    "5": "Chaos",
    "r": "Replays",
    "l": "Lab",
    "p": "Playbooks",
    "9": "Museum",
}
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
DOCUMENT = console("/openapi.json")
validate(DOCUMENT)
expect.set_options(timeout=LIMIT * 1000)


def conform(value, content):
    schema = content["content"]["application/json"]["schema"]
    Draft202012Validator({**schema, "components": DOCUMENT["components"]}).validate(value)


def operation(method, path):
    for template, operations in DOCUMENT["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path) and method in operations:
            return operations[method]
    raise AssertionError(f"{method} {path} is not in the document")


class Hud:
    def __init__(self, browser, caller):
        self.page = browser.new_context(viewport=DESKTOP).new_page()
        self.page.set_default_timeout(LIMIT * 1000)
        self.errors, self.requests, self.answers, self.loads = [], [], [], []
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", self.heed)
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("requestfinished", lambda request: self.answers.append(request))
        self.page.on("load", lambda page: self.loads.append(page))
        self.page.goto(settings["console"])
        self.sign_in(tokens[caller])

    def heed(self, note):
        """Chromium logs each refused call as an error too."""
        if note.type in ("error", "warning") and "status of 4" not in note.text:
            self.errors.append(note.text)

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")

    def go(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(self.page).to_have_title(re.compile(name))
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def send(self, verb, **fields):
        """Fills the open dialog in, and sends it."""
        dialog = self.page.get_by_role("dialog")
        for name, value in fields.items():
            dialog.locator(f"[name={name}]").fill(value)
        dialog.get_by_role("button", name=verb, exact=True).click()
        return dialog

    def answer(self, verb, **fields):
        """The same, for an order that is taken."""
        expect(self.send(verb, **fields)).to_have_count(0)

    def says(self, text, tone="good"):
        """The confirmation of the last order."""
        expect(self.page.locator(f"#toasts p.{tone}").filter(has_text=text).last).to_be_visible()
        self.page.evaluate("document.getElementById('toasts').replaceChildren()")

    def open(self, place):
        self.page.evaluate("place => { location.hash = place }", f"#/{place}")

    def picture(self, name):
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} is too wide"
        if folder := os.environ.get("THYMUS_SCREENSHOTS"):
            self.page.evaluate("document.getElementById('toasts').replaceChildren(), scrollTo(0, 0)")
            self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        self.check()

    def check(self):
        """No script has failed, the page was never reloaded, and nothing came from elsewhere."""
        assert self.errors == [] and len(self.loads) == 1, self.errors
        assert all(request.url.startswith(settings["console"]) for request in self.requests)
        assert self.page.locator("main img, main script, main b").count() == 0
        answers, self.answers = self.answers, []
        # Of a route that is polled, the last answer will do.
        for request in {(request.method, request.url): request for request in answers}.values():
            path, response = urlsplit(request.url).path, request.response()
            if path.startswith("/v1/") and response.ok and response.header_value("content-type") == "application/json":
                described = operation(request.method.lower(), path)
                conform(response.json(), described["responses"]["200"])
                if "requestBody" in described:
                    conform(json.loads(request.post_data), described["requestBody"])
        for path in ["/v1/overview", "/v1/health", "/v1/events", "/v1/alerts"]:
            conform(console(path), operation("get", path)["responses"]["200"])
