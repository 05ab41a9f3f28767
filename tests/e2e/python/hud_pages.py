"""Every page of the HUD, with no agent and with a thousand, and the way from an alert to its call."""

import json
import re

from playwright.sync_api import expect, sync_playwright

from browser import DESKTOP, PAGES, PHONE, Hud
from fleet import call, console, fetch, producer, settings, tokens, until

TRACE = "0af7651916cd43dd8448eb211c80319c"


def in_each_look(hud, name):
    """A picture also checks that the page fits its width."""
    for device, size in [("phone", PHONE), ("desktop", DESKTOP)]:
        hud.page.set_viewport_size(size)
        for scheme in ["dark", "light"]:
            hud.page.emulate_media(color_scheme=scheme)
            hud.picture(f"{name}-{device}-{scheme}")


def visit_every_page(hud, name):
    for key, title in PAGES.items():
        hud.page.keyboard.press(key)
        expect(hud.page).to_have_title(re.compile(f"{title} · thymus"))
        expect(hud.page.get_by_role("heading", level=1)).to_be_visible()
        expect(hud.page.locator(".problem:visible")).to_have_count(0)
        assert hud.page.locator("main tr").count() < 80, f"{title} has a list with no pages"
        in_each_look(hud, f"{name}-{title.lower().replace(' ', '-')}")


def an_empty_fleet_says_how_to_connect(hud):
    expect(hud.page.get_by_role("heading", level=1)).to_have_text("The fleet is healthy")
    expect(hud.card("Connect an agent")).to_contain_text(f"THYMUS_URL={settings['console']}")
    groups = hud.page.get_by_role("navigation").locator(".caption")
    expect(groups).to_have_text(["Watch", "Decide", "Respond", "Test", "Improve"])
    visit_every_page(hud, "none")


def a_thousand_agents_are_paged_and_filtered(hud):
    # In parts, since a router names only so many agents in each second's report.
    for part in range(5):
        for number in range(200 * part, 200 * part + 200):
            task = {"agent": f"agent-{number:04}", "prompt": "Hello", "kind": "summarize" if number % 4 else "code"}
            producer().produce(settings["prefix"] + "router.tasks", json.dumps(task))
        producer().flush()
        until(lambda sent=200 * part + 200: console("/v1/overview")["agent_count"] == sent)
    hud.go("Overview")
    hud.page.get_by_role("link", name="All 1,000 agents").click()
    agents = hud.card("All agents")
    expect(agents).to_contain_text("1 to 25 of 1,000")
    hud.press("Next")
    expect(agents).to_contain_text("26 to 50 of 1,000")
    hud.page.get_by_label("Filter agents").press_sequentially("Agent-099")
    expect(agents.get_by_role("link")).to_have_text([f"agent-099{digit}" for digit in range(10)])
    hud.go("Spend")
    expect(hud.card("By model").get_by_role("row", name="cloud")).to_contain_text("25037,500$0.50$0.00")
    expect(hud.card("By model").get_by_role("row", name="home")).to_contain_text("750112,500$0.00$1.50")


def two_clicks_lead_from_an_alert_to_its_call(hud):
    parent = f"00-{TRACE}-b7ad6b7169203331-01"
    headers = {"authorization": f"Bearer {tokens['billing']}", "traceparent": parent}
    for kind, prompt in [("summarize", "Sum the order up"), ("code", "Write the query")]:
        fetch(settings["console"] + "/v1/tasks", headers, {"prompt": prompt, "kind": kind, "session": "order-17"})
        call("search", **{"thymus-session": "order-17"})
    console("/v1/tasks", {"prompt": "Her SSN is 536-90-4399"}, "billing")
    headers = {"x-thymus-token": tokens["billing"], "traceparent": parent, "x-status": "500"}
    while fetch(settings["gateway"] + "/ledger/x", headers)[0] != 503:
        pass
    for _ in range(40):
        call("ledger")

    hud.page.locator(".banner.amber").get_by_role("link", name="Respond").click()
    expect(hud.card("Failed calls")).to_contain_text("http 500")
    expect(hud.card("Latest changes")).to_contain_text("amber raised")
    expect(hud.card("Latest changes")).not_to_contain_text("call refused")
    in_each_look(hud, "component")
    hud.card("Failed calls").get_by_role("link", name="GET ledger").first.click()
    expect(hud.page.get_by_role("heading", level=1)).to_have_text("billing")
    expect(hud.card("GET ledger")).to_contain_text(re.compile(f"failed.*Status500.*{TRACE}"))
    hud.page.get_by_label("Filter calls").fill(TRACE)
    hud.card("Timeline").get_by_role("button", name="Session").click()
    session = hud.card("Timeline").get_by_role("listitem", name="Session")
    for part in ["GET ledger", "GET search", "Model cloud", "$0.002", "Model home"]:
        expect(session).to_contain_text(part)
    in_each_look(hud, "agent")
    hud.page.get_by_label("Filter calls").fill("national_id")
    expect(hud.card("Timeline")).to_contain_text("national id kept local")
    assert "4399" not in hud.card("Timeline").inner_text()
    hud.open("incidents/INC-1")
    expect(hud.card("The calls before it")).to_contain_text("GET ledger")
    in_each_look(hud, "incident")
    visit_every_page(hud, "many")


with sync_playwright() as playwright:
    operator = Hud(playwright.chromium.launch(executable_path=settings["chromium"]), "operator")
    an_empty_fleet_says_how_to_connect(operator)
    a_thousand_agents_are_paged_and_filtered(operator)
    two_clicks_lead_from_an_alert_to_its_call(operator)
