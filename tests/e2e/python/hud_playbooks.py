"""A playbook's way to production in the HUD, and a replay that puts it to work, against real services."""

import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from browser import MARKUP, Hud
from fleet import call, console, settings, until

FIRST = f"""name: shop
# {MARKUP}
rules:
  - id: locked
    why: Wait for the transaction. {MARKUP}
    when: {{ like: database is locked }}
    then: {{ strategy: wait_for_lock, max_wait: 10s }}

  - id: unpaid
    when: {{ component: ledger, status: 502 }}
    then: {{ strategy: escalate }}

  - id: away
    when: {{ status: [429, 5xx] }}
    then: {{ strategy: retry, max_retries: 4, delay: 5ms }}
"""
SECOND = FIRST.replace("max_retries: 4", "max_retries: 5")
LOG = "".join(
    f'192.0.2.1 - - [02/Mar/2026:09:00:{second:02} +0000] "GET /stock HTTP/1.1" {status} 12 "-" "agent"\n'
    for second, status in enumerate([200] * 20 + [503] * 15 + [200] * 25)
)


def stage(hud, name):
    return hud.page.get_by_role("group", name=name, exact=True)


def pass_the_gym(version):
    tools, agent = [{"name": "shop", "answers": {"GET /stock": 7}}], {"tool": {"call": "GET shop/stock"}}
    plan = {"name": "stock", "tools": tools, "agent": agent, "cases": [{"input": "How many?"}], "seed": 7}
    plan |= {"trials": 100, "grid": {}, "gates": [], "properties": 0, "shrink": 0, "faults": {"kinds": [503]}}
    run = console("/v1/gym", {**plan, "playbook": f"shop@{version}"})["id"]
    until(lambda: console(f"/v1/gym/{run}")["state"] != "running")


def promote(hud, to):
    hud.press("Promote")
    hud.page.get_by_role("dialog").get_by_role("combobox").select_option(to)
    return hud.send("Promote", reason="It rides out a restart")


def versions_are_filed_and_compared(hud):
    expect(hud.page.get_by_role("heading", level=1)).to_be_visible()
    hud.page.keyboard.press("p")
    expect(hud.card("Registry")).to_contain_text("No playbook has been filed")
    expect(hud.card("Registry")).to_contain_text("more than 95% success at 10% noise, 5% failures, in 100 trials")
    hud.picture("playbooks-empty")
    hud.press("File a playbook")
    dialog = hud.send("File", text="rules: [{id: a}]")
    expect(dialog.get_by_role("alert")).to_contain_text("then")
    hud.picture("playbooks-file")
    hud.answer("File", text=FIRST, note=MARKUP)
    expect(hud.card("Text").locator("pre")).to_have_text(FIRST)
    expect(hud.card("Version 1")).to_contain_text(MARKUP)
    hud.check()

    hud.press("File a new version")
    expect(hud.page.get_by_role("dialog").locator("[name=text]")).to_have_value(FIRST)
    hud.answer("File", text=SECOND, note="One more try")
    expect(hud.card("Changes").locator("del")).to_have_text(re.compile("max_retries: 4"))
    expect(hud.card("Changes").locator("ins")).to_have_text(re.compile("max_retries: 5"))

    before, after = {"success": 0.62, "load": 1}, {"success": 0.995, "load": 1.4, "delay_p99_ms": 840}
    finding = {"source": MARKUP, "trials": 400, "before": before, "after": after, "p_value": 1e-9}
    third = SECOND.replace("10s", "20s").replace("# <img", "# Judged: <img")
    console("/v1/playbooks", {"text": third, "note": "Found from Monday's outage", "finding": finding})
    hud.card("Versions").get_by_role("link", name="v3").click()
    expect(hud.card("Version 3").get_by_role("row", name="Success")).to_contain_text("62.0%99.5%")
    expect(hud.card("Changes").locator("ins")).to_contain_text([MARKUP, "20s"])
    hud.page.get_by_label("Compared with").select_option("1")
    expect(hud.card("Changes").locator("ins")).to_have_count(3)
    hud.page.go_back()
    expect(hud.page.get_by_label("Compared with")).to_have_value("2")
    hud.check()


def the_gate_refuses_and_then_lets_through(hud):
    for version in [1, 2]:
        hud.card("Versions").get_by_role("link", name=f"v{version}").click()
        expect(hud.card(f"Version {version}")).to_be_visible()
        dialog = promote(hud, "production")
        expect(dialog.get_by_role("alert")).to_contain_text(f"shop@{version} may not go to production")
        assert console("/v1/playbooks/shop")["stages"]["staging"] != version
        hud.picture("playbook-refused")
        pass_the_gym(version)
        hud.answer("Promote")
        expect(stage(hud, "production")).to_contain_text(f"in forcev{version}")
    expect(hud.card("History").get_by_role("listitem").first).to_contain_text("100 of 100 trials")
    hud.card("History").get_by_role("link").first.click()
    expect(hud.card("stock")).to_contain_text("100.0%")
    hud.check()
    hud.page.go_back()


def a_rollback_says_what_comes_back(hud):
    stage(hud, "production").get_by_role("button", name="Roll back").click()
    expect(hud.page.get_by_role("dialog")).to_contain_text("Version 1 takes its place")
    hud.answer("Roll back", reason=MARKUP)
    expect(stage(hud, "production")).to_contain_text("in forcev1")
    expect(hud.card("History")).to_contain_text(f"v2 was rolled back from production, to v1{MARKUP}")
    stage(hud, "production").get_by_role("button", name="Roll back").click()
    expect(hud.page.get_by_role("dialog")).to_contain_text("That leaves no version in production")
    hud.page.keyboard.press("Escape")
    assert console("/v1/playbooks")["in_force"] == ["shop@1"]


def an_error_is_tried(hud):
    hud.go("Playbooks")
    card = hud.card("Try an error")
    harmless = card.get_by_label("It does no harm twice")
    expect(harmless).not_to_be_checked()
    harmless.check()
    for error, answer in [
        ("", "say what has failed"),
        ("no such customer", "No playbook has a rule"),
        ("sqlite3.OperationalError: database is locked", "by the rule locked of shop@1"),
    ]:
        card.get_by_label("Error").fill(error)
        hud.press("Ask")
        expect(card.get_by_role("status")).to_contain_text(answer)
    expect(card.get_by_role("status")).to_contain_text(
        f"for the lock, and try again. Wait for the transaction. {MARKUP}"
    )
    card.get_by_label("Error").fill("")
    card.get_by_label("Status").fill("503")
    card.get_by_label("Retries so far").fill("4")
    hud.page.keyboard.press("Enter")
    expect(card.get_by_role("status")).to_contain_text("by the rule away of shop@1Do not try again.")
    hud.check()


def an_escalation_is_an_incident(hud):
    def escalates():
        call("ledger", status=502)
        return console("/v1/trace?kind=PLAYBOOK_APPLIED&q=escalated")["events"]

    until(escalates)
    expect(hud.card("Recent recoveries").get_by_role("row", name="unpaid").first).to_contain_text("escalated")
    expect(hud.page.locator(".banner.amber")).to_have_count(1)
    hud.go("Incidents")
    hud.page.get_by_role("link", name="A call to ledger needs a person").click()
    expect(hud.card("Timeline")).to_contain_text("the rule unpaid of shop@1")
    hud.check()
    hud.press("Close incident")
    hud.answer("Close", root_cause="A proxy lost its route.", prevention="A check of routes.")
    expect(hud.page.locator(".banner.amber")).to_have_count(0)


def imported():
    with TemporaryDirectory() as folder:
        Path(folder, "access.log").write_text(LOG)
        command = [settings["program"], "twin", "import", "access.log", "--component", "search", "--out", "out.json"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "out.json").read_text()


def scenario():
    """Four minutes of a log. A third or more of the calls to `catalog` fail in the last three."""

    def slot(index, kind, share):
        calls = 30 + index * 7 % 11
        failed = round(calls * share)
        failures = [{"kind": kind, "calls": failed}] if failed else []
        return {"from": index * 5000, "to": index * 5000 + 5000, "ok": calls - failed, "failures": failures}

    catalog = [slot(index, "503", 0 if index < 12 else 0.6 if 20 < index < 30 else 0.35) for index in range(48)]
    mail = [slot(index, "reset", 1 if 22 < index < 27 else 0) for index in range(48)]
    components = [{"name": name, "timeline": it, "routes": []} for name, it in [("catalog", catalog), ("mail", mail)]]
    return json.dumps({"version": 1, "name": "monday", "started_at": "2026-03-02T09:00:00Z", "components": components})


def a_replay_is_planned_played_and_stopped(hud):
    def pick(name, text):
        file = {"name": name, "mimeType": "application/json", "buffer": text.encode()}
        hud.page.get_by_label("Scenario file").set_input_files(file)

    hud.go("Replays")
    expect(hud.card("Past replays")).to_contain_text("thymus twin import")
    hud.picture("replays-empty")
    new = hud.card("New replay")
    pick("access.log", LOG)
    expect(new.get_by_role("status")).to_contain_text("access.log: It is no scenario")
    pick("access.json", imported())
    expect(new).to_contain_text("15 of 60 calls failed")
    expect(new.get_by_label("Play search on")).to_have_value("search")
    hud.picture("replays-imported")
    pick("monday.json", scenario())
    expect(new).to_contain_text("3 min from the first failure to the last")
    expect(new.get_by_role("img", name="The outage of mail").locator("rect.bad")).to_have_count(8)
    hud.press("Start")
    expect(new.get_by_role("status")).to_contain_text("Choose a component")
    new.get_by_label("Play catalog on").select_option("search")
    new.get_by_label("Speed").fill("10")
    hud.page.keyboard.press("Enter")
    expect(new.get_by_role("status")).to_contain_text(re.compile("Nothing was injected.*search: .* for 19s"))
    assert console("/v1/experiments")["experiments"] == []
    hud.picture("replays-dry-run")

    new.get_by_label("Speed").fill("0.5")
    hud.press("Start")
    expect(hud.card("Playing")).to_contain_text("of 6 min")
    until(lambda: call("search") and console("/v1/trace?kind=PLAYBOOK_APPLIED&q=search+recovered")["events"])
    expect(hud.card("Playing")).to_contain_text(re.compile(r"[1-9]\d* of [\d,]+ calls hit"))
    hud.picture("replays-playing")
    hud.press("Stop")
    row = hud.card("Past replays").get_by_role("row", name="monday")
    expect(row).to_contain_text(re.compile(r"on-call stopped it[1-9]\d* of [\d,]+ calls hit"))
    expect(hud.card("Playing")).to_have_count(0)

    new.get_by_label("Speed").fill("100")
    hud.press("Start")
    expect(row.first).to_contain_text("played")
    hud.go("Playbooks")
    expect(hud.card("Recent recoveries")).to_contain_text("recovered under chaos")


def it_fits_a_phone_and_the_dark(hud):
    def pictures(name):
        hud.picture(name)
        hud.page.set_viewport_size({"width": 420, "height": 900})
        hud.picture(f"{name}-phone")
        hud.page.set_viewport_size({"width": 1440, "height": 900})
        hud.page.keyboard.press("t")

    hud.card("Try an error").get_by_label("Error").fill("database is locked")
    hud.card("Try an error").get_by_label("It does no harm twice").check()
    hud.press("Ask")
    expect(hud.card("Try an error")).to_contain_text("wait for lock")
    pictures("playbooks")
    hud.card("Registry").get_by_role("link", name="shop").click()
    expect(hud.card("Recent recoveries")).to_contain_text("shop@1")
    expect(hud.card("Version 3")).to_be_visible()
    pictures("playbook-dark")
    hud.go("Replays")
    expect(hud.card("New replay").get_by_role("img")).to_have_count(0)
    pictures("replays")


def a_viewer_sees_no_orders(hud):
    buttons = hud.page.locator("main button")
    hud.go("Playbooks")
    expect(buttons).to_have_text(["Ask"])
    hud.card("Registry").get_by_role("link", name="shop").click()
    expect(hud.card("Text")).to_contain_text(MARKUP)
    expect(buttons).to_have_count(0)
    console("/v1/replays", {"scenario": scenario(), "components": {"mail": "search"}, "speed": 0.1})
    hud.go("Replays")
    expect(hud.card("Playing")).to_contain_text("monday")
    expect(hud.page.locator("main button, main input")).to_have_count(0)
    hud.check()


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=settings["chromium"])
    operator = Hud(chromium, "operator")
    for step in [
        versions_are_filed_and_compared,
        the_gate_refuses_and_then_lets_through,
        a_rollback_says_what_comes_back,
        an_error_is_tried,
        an_escalation_is_an_incident,
        a_replay_is_planned_played_and_stopped,
        it_fits_a_phone_and_the_dark,
    ]:
        step(operator)
    operator.page.close()
    a_viewer_sees_no_orders(Hud(chromium, "viewer"))
