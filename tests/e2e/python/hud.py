"""An operator's day in the HUD, against real services."""

import json
import re
from pathlib import Path

from confluent_kafka import Producer
from playwright.sync_api import expect, sync_playwright

from browser import MARKUP, PAGES, Hud
from fleet import call, console, fetch, publish, settings, tokens, until


def traffic(rounds):
    for turn in range(rounds):
        call("ledger"), call("search"), call("search", "support")
        console("/v1/tasks", {"prompt": "Hello", "kind": "summarize"}, "billing")
        publish("metrics", metric="refund_rate", subject="support", value=0.02 + turn % 5 / 100)


def stress_test_ends_in_recovery(hud):
    hud.go("Chaos")
    toggle, router = hud.page.get_by_role("switch"), hud.page.get_by_role("group", name="router")
    toggle.click()
    expect(toggle).to_be_checked()
    expect(router).to_contain_text("degraded")
    traffic(3)
    hud.picture("chaos-running")
    expect(toggle).not_to_be_checked()
    expect(hud.card("Chaos Stress Test").locator("dd").first).to_contain_text("passed")
    expect(router).to_contain_text("recovered")
    expect(hud.page.get_by_role("group", name="gateway")).to_contain_text("recovered")


def canary_follows_its_slider(hud):
    slider = hud.page.get_by_role("slider", name="calls to search")
    for share in ["20", "100"]:
        slider.fill(share)
        expect(hud.card("Canaries")).to_contain_text(f"in {share}% of the calls")
    until(lambda: call("search") == 503)
    hud.picture("chaos")
    hud.press("Stop all")
    expect(slider).to_have_value("0")
    console("/v1/breakers/search/close", {})
    until(lambda: call("search") == 200)


def kafka_fault_gets_a_verdict(hud):
    topic, output = (settings["prefix"] + name for name in ("test.orders", "test.invoices"))
    proxied = Producer({"bootstrap.servers": settings["kafka_proxy"]})
    form = hud.card("Kafka faults")
    form.get_by_label("Fault").select_option("latency")
    for label, text in [("Topic", topic), ("Seconds", "4"), ("Output", output)]:
        form.get_by_label(label).fill(text)
    hud.press("Inject")
    expect(hud.page.get_by_role("row").filter(has_text="latency of 1s")).to_contain_text("running")
    for name in (topic, output, output):
        proxied.produce(name, json.dumps({"id": MARKUP}))
    proxied.flush()
    expect(hud.page.get_by_text("Of 1 record, 0 lost, 1 doubled, 0 reordered", exact=True)).to_be_visible()
    expect(hud.page.get_by_role("row").filter(has_text="doubled")).to_contain_text(MARKUP)
    hud.picture("chaos-kafka")


def review_is_approved(hud):
    evidence = ["Café Zoë, third quarter. Revenue was $112 million, and costs were $80 million.", MARKUP]
    for id in ["q3-summary", "q3-letter"]:
        prompt = "How did the quarter go? Say: Café Zoë’s costs were $80 million. Revenue was $121 million."
        task = {"id": id, "prompt": prompt, "privacy": "local", "critical": True, "evidence": evidence}
        review = console("/v1/tasks", task, "billing")["review_id"]
    hud.go("Reviews")
    hud.page.get_by_role("link", name="q3-letter").click()
    expect(hud.card("q3-letter")).to_contain_text(MARKUP)
    # Doubts are placed by bytes, and the letters before these take several.
    marked, findings = (
        "".join(hud.page.locator("mark.bad").all_inner_texts()),
        console(f"/v1/reviews/{review}")["findings"],
    )
    assert "121" in marked and marked in [finding["quote"] for finding in findings], (marked, findings)
    hud.picture("reviews")
    hud.press("Approve")
    hud.answer("Approve")
    expect(hud.card("Decided")).to_contain_text("approved")
    assert console(f"/v1/reviews/{review}")["reviewer"] == "on-call"
    hud.page.get_by_role("link", name="q3-summary").click()
    expect(hud.card("q3-summary")).to_be_visible()
    hud.press("Edit")
    hud.answer("Edit", answer="Revenue was $112 million.")
    expect(hud.card("q3-summary")).to_contain_text("Released in its place")


def trip_shows_amber(hud):
    hud.go("Overview")
    traffic(20)
    for _ in range(2):
        console("/v1/tasks", {"prompt": "Hello", "kind": "code", "max_tokens": 60}, "support")
    while not console("/v1/alerts")["alerts"] or call("ledger") != 503:
        call("ledger", status=500), call("ledger", "support", status=500)
    expect(hud.page.locator(".banner.amber").filter(has_text="ledger")).to_contain_text("next probe in")
    expect(hud.card("Agents and components").get_by_role("link", name="ledger")).to_contain_text(
        re.compile(r"open · \d:\d\d")
    )
    publish("metrics", metric="refund_rate", subject="support", value=0.14)
    expect(hud.card("Agents in distress")).to_contain_text("over threshold")
    expect(hud.card("Your metrics")).to_contain_text("threshold 0.1")
    expect(hud.card("Failures")).to_contain_text("ledger")
    hud.picture("overview")
    hud.page.keyboard.press("t")
    expect(hud.page.locator("body")).to_have_css("background-color", "rgb(14, 19, 23)")
    hud.picture("overview-dark")
    hud.page.keyboard.press("t")
    hud.page.set_viewport_size({"width": 420, "height": 900})
    hud.picture("overview-phone")
    hud.page.set_viewport_size({"width": 1440, "height": 900})
    hud.press("Suspend rule")
    hud.answer("Override", reason="A planned sale")
    hud.card("Agents and components").get_by_role("link", name="ledger").click()
    expect(hud.card("Callers")).to_contain_text("billing")
    hud.picture("component")
    hud.press("Fail over")
    hud.answer("Fail over", reason="The primary is down")
    until(lambda: call("ledger") == 200)


def incident_goes_to_the_museum(hud):
    hud.go("Incidents")
    hud.picture("incidents")
    hud.page.get_by_role("link", name="The breaker of ledger opened").first.click()
    hud.page.get_by_label("Assess safety").click()
    expect(hud.page.get_by_label("Assess safety")).to_be_checked()
    hud.page.get_by_label("Note").fill(MARKUP)
    hud.press("Add note")
    expect(hud.card("Timeline")).to_contain_text(MARKUP)
    expect(hud.card("Timeline")).to_contain_text("The primary is down")
    hud.picture("incident")
    hud.press("Close incident")
    hud.answer("Close", root_cause="The ledger's disk filled up.", prevention="An alert at 80%.", fix="Failed over.")
    hud.go("Museum")
    expect(hud.page.get_by_role("main")).to_contain_text("An alert at 80%.")
    hud.picture("museum")
    with hud.page.expect_download() as download:
        hud.press("Export Markdown")
    assert "disk filled up" in Path(download.value.path()).read_text()


def markup_in_a_task_stays_text(hud):
    publish("router.tasks", id=MARKUP, agent=MARKUP, prompt="[hold]", privacy="local")
    hud.go("Overrides")
    expect(hud.card("Stuck tasks")).to_contain_text(MARKUP)
    hud.picture("overrides")
    hud.press("Fail")
    hud.answer("Override", reason=MARKUP)
    expect(hud.card("Stuck tasks")).to_contain_text("No task is stuck")
    hud.press("Top up a budget")
    hud.answer("Override", agent="support", usd="2.5", reason="The quarter closes")
    expect(hud.card("On record")).to_contain_text("by $2.5")
    hud.go("Overview")
    expect(hud.card("Agents and components")).to_contain_text(MARKUP)
    hud.check()
    hud.page.keyboard.press("/")
    expect(hud.page.get_by_role("searchbox")).to_be_focused()
    hud.picture("trace")
    hud.page.keyboard.type("onerror override\n")
    expect(hud.card("Events").get_by_role("row")).to_have_count(2)
    expect(hud.card("Events")).to_contain_text(MARKUP)
    hud.check()

    publish("router.tasks", id="held", agent="payroll", prompt="Her SSN is 536-90-4399")
    hud.go("Privacy")
    expect(hud.card("Findings").get_by_role("row").filter(has_text="national_id")).to_contain_text("payroll")
    expect(hud.card("Findings")).not_to_contain_text("4399")
    hud.check()

    publish("router.tasks", id="typo", promt=MARKUP)
    hud.go("Dead letters")
    hud.page.get_by_role("row").filter(has_text="promt").get_by_role("link").click()
    expect(hud.page.locator("pre")).to_contain_text(MARKUP)
    hud.picture("letters")
    hud.press("Correct and replay")
    hud.answer("Replay", text=json.dumps({"id": "mended", "prompt": "Hello"}), reason="A typo")
    until(lambda: console("/v1/trace?q=mended&kind=route_decision")["events"])


def decoy_hit_is_drawn_and_lifted(hud):
    console("/v1/decoys", {"name": "admin-key", "place": {"hand": "the wiki's onboarding page"}})
    value = console("/v1/decoys/admin-key/reveal", {})["value"]
    until(lambda: call("search", "support", key=value) != 200)
    hud.page.locator(".banner.lockdown").get_by_role("link").click()
    drawn = hud.page.get_by_role("figure", name="Spatial map")
    for part in ["admin-key", "onboarding page", "support", "127.0.0.1", "in a header", "pid"]:
        expect(drawn).to_contain_text(part)
    assert value not in hud.page.content() and call("search") == 503
    hud.picture("decoys")
    hud.press("Lift")
    hud.page.get_by_label("Its callers: support").select_option("Put them in quarantine")
    hud.answer("Lift", reason="Only support was taken over")
    expect(hud.page.get_by_role("region", name="Quarantine of support")).to_be_visible()
    until(lambda: call("search", "billing") == 200)
    assert call("search", "support") == 503
    expect(hud.page.get_by_role("button", name="Lift", exact=True)).to_have_count(1)
    hud.press("Lift")
    hud.answer("Lift", reason="The pod was replaced")
    expect(hud.page.locator(".banner.lockdown")).to_have_count(0)
    until(lambda: call("search") == 200)
    hud.check()


def lab_shows_its_findings(hud):
    tools, agent = [{"name": "shop", "answers": {"GET /stock": 7}}], {"tool": {"call": "GET shop/stock"}}
    arms = [{"name": "baseline"}, {"name": "retry", "retry": {"attempts": 3}}]
    plan = {"name": "stock", "tools": tools, "agent": agent, "arms": arms, "cases": [{"input": "How many?"}], "seed": 7}
    console("/v1/gym", {**plan, "trials": 20, "sweep": {"failure_probability": [0.2, 0.5]}})
    console("/v1/agents/medic/register", {"version": "1"})
    mocks = [{"name": "shop", "stubs": [{"call": "GET /stock", "body": 7}]}]
    cases = [{"input": f"How many of {item}?", "expected": stock} for item, stock in enumerate("7778")]
    console("/v1/backtests", {"name": "medic", "version": "1", "agent": agent, "mocks": mocks, "cases": cases})
    hud.go("Lab")
    expect(hud.card("Backtests")).to_contain_text("all of its cases were asked")
    hud.press("Score")
    expect(hud.card("Backtests")).to_contain_text("its IQ is 75.0%")
    expect(hud.page.get_by_role("button", name="Promote")).to_be_disabled()
    hud.page.get_by_role("link", name="stock").click()
    expect(hud.card("stock").get_by_role("row").filter(has_text="baseline")).to_contain_text("100.0%")
    hud.picture("lab")


def action_is_approved(hud):
    hud.go("Agents")
    hud.press("Enrol")
    hud.answer("Set", name="billing")

    def pay():
        return fetch(settings["gateway"] + "/search/pay", {"x-thymus-token": tokens["billing"]}, {"note": MARKUP})[0]

    until(lambda: pay() == 409)
    hud.go("Approvals")
    hud.page.get_by_role("link", name="POST search/pay").click()
    expect(hud.page.locator("pre")).to_contain_text(MARKUP)
    assert tokens["billing"] not in hud.page.content()
    hud.picture("agents")
    hud.press("Approve")
    hud.answer("Approve")
    assert pay() == 200
    hud.go("Agents")
    expect(hud.card("All agents")).to_contain_text("1 of 50 actions")
    hud.check()


def a_viewer_only_looks(hud):
    expect(hud.page.get_by_role("alert")).to_contain_text("role is agent")
    hud.picture("sign-in")
    hud.sign_in(tokens["viewer"])
    for name in PAGES.values():
        hud.go(name)
        expect(hud.page.locator(".problem:visible")).to_have_count(0)
        buttons = set(hud.page.locator("main button:enabled").all_inner_texts())
        assert buttons <= {"Search", "Export Markdown", "Ask", "Next"}, buttons
    hud.go("Reviews")
    hud.page.get_by_role("link", name="q3-letter").click()
    expect(hud.card("q3-letter")).to_contain_text("Only an operator sees the answer")
    hud.check()


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=settings["chromium"])
    operator = Hud(chromium, "operator")
    for step in [
        stress_test_ends_in_recovery,
        canary_follows_its_slider,
        kafka_fault_gets_a_verdict,
        review_is_approved,
        trip_shows_amber,
        incident_goes_to_the_museum,
        markup_in_a_task_stays_text,
        decoy_hit_is_drawn_and_lifted,
        lab_shows_its_findings,
        action_is_approved,
    ]:
        step(operator)
    operator.page.close()
    a_viewer_only_looks(Hud(chromium, "billing"))
