"""A page of another site, in Chromium, sends what it can to each port."""

import json
import sys

from playwright.sync_api import sync_playwright

settings = json.loads(sys.argv[1])

SEND = """async (urls) => {
  const loaded = (tag, url) => new Promise((done) => {
    const element = Object.assign(document.createElement(tag), { onload: done, onerror: done, src: url });
    document.body.append(element);
  });
  for (const url of urls) {
    await Promise.all(["img", "script", "iframe"].map((tag) => loaded(tag, url)));
    await fetch(url, { method: "POST", mode: "no-cors", body: '{"reason": "a page"}' }).catch(() => {});
  }
}"""

with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=settings["chromium"])
    page = chromium.new_page()
    page.goto(settings["page"])
    page.evaluate(SEND, settings["urls"])
    chromium.close()
