"""The HUD acts on what it shows, and each confirmation says what has come of the order."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from playwright.sync_api import expect, sync_playwright

from browser import DESKTOP, PHONE, Hud
from fleet import LIMIT, call, console, fetch, publish, settings, tokens, until

DIGITS = "1234567890123456789"


def paused(name, message, agent="billing", **fields):
    task = {"id": name, "prompt": f"Say: {json.dumps(message)}", "privacy": "local", "critical": True, **fields}
    return console("/v1/tasks", task, agent)["review_id"]


def outcome(review):
    status, answer = fetch(
        f"{settings['router']}/v1/reviews/{review}", {"authorization": f"Bearer {tokens['billing']}"}
    )
    assert status == 200, answer
    return json.loads(answer)


def published(topic):
    config = {"bootstrap.servers": settings["bootstrap"], "group.id": "reader", "enable.partition.eof": True}
    consumer, name, values = Consumer(config), settings["prefix"] + topic, []
    for partition in consumer.list_topics(name).topics[name].partitions:
        consumer.assign([TopicPartition(name, partition, OFFSET_BEGINNING)])
        while not (record := consumer.poll(LIMIT)).error():
            values.append(record.value().decode())
    return values


def thymus(*arguments):
    environment = {**os.environ, "THYMUS_URL": settings["console"], "THYMUS_TOKEN": tokens["operator"]}
    with tempfile.TemporaryDirectory() as folder:
        command = [settings["program"], *arguments]
        return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=False).stdout


def a_review_stays_when_another_operator_decides_it(hud):
    first, second = (paused(name, {"content": f"It is Lyon, says {name}."}) for name in ("first", "second"))
    hud.go("Reviews")
    expect(hud.card("first")).to_contain_text("says first")
    hud.press("Approve")
    dialog = hud.page.get_by_role("dialog")
    expect(dialog).to_contain_text(re.compile("the answer to first of billing.*says first"))
    console(f"/v1/reviews/{first}/reject", {})
    expect(hud.card("first")).to_contain_text("rejected by on-call")
    expect(hud.send("Approve").get_by_role("alert")).to_contain_text("decided already")
    hud.press("Cancel")
    expect(hud.page.get_by_role("button", name="Approve")).to_have_count(0)
    assert console(f"/v1/reviews/{second}")["verdict"] == "paused"

    console("/v1/lockdowns/engage", {"agent": "billing", "reason": "A doubt"})
    hud.page.get_by_role("link", name="Next waiting").click()
    expect(hud.card("second")).to_be_visible()
    hud.press("Approve")
    hud.answer("Approve")
    hud.says("A lockdown holds it back", "warn")
    console("/v1/lockdowns/lift", {"reason": "No doubt"})


def an_edit_fits_its_schema_and_keeps_its_call(hud):
    schema = {"type": "object", "properties": {"balance": {"type": "number"}}, "required": ["balance"]}
    form = {"type": "json_schema", "json_schema": {"name": "account", "schema": schema}}
    review = paused("account", {"content": '{"balance": 1, "city": "Lyon"}'}, response_format=form)
    hud.open(f"reviews/{review}")
    expect(hud.card("account")).to_be_visible()
    hud.press("Edit")
    expect(hud.send("Edit", answer='{"balance": 2400').get_by_role("alert")).to_contain_text("does not fit")
    hud.answer("Edit", answer='{"balance": 2400}')
    hud.says("Your answer to account is released.")

    tool = {"type": "function", "function": {"name": "pay", "parameters": schema}}
    made = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": '{"balance": 9, "to": "Lyon"}'}}
    review = paused("payment", {"content": None, "tool_calls": [made]}, tools=[tool])
    hud.open(f"reviews/{review}")
    expect(hud.card("payment")).to_be_visible()
    hud.press("Edit")
    written = hud.page.get_by_role("dialog").locator("[name=answer]").input_value()
    expect(hud.send("Edit", answer=written.replace("9", '"9"')).get_by_role("alert")).to_contain_text("does not fit")
    hud.answer("Edit", answer=written.replace("9", DIGITS))
    released = outcome(review)["tool_calls"]
    assert released == [{**made, "function": {"name": "pay", "arguments": f'{{"balance": {DIGITS}, "to": "Lyon"}}'}}]


def level_1_says_why_and_an_edit_is_listed_as_one(hud):
    console("/v1/agents/support/level", {"level": 1})
    until(lambda: console("/v1/agents")["agents"])
    review = paused("greeting", {"content": "Good morning."}, "support")
    hud.open(f"reviews/{review}")
    expect(hud.card("greeting")).to_contain_text("Its agent is at level 1")
    hud.press("Edit")
    hud.answer("Edit", answer="Good evening.")
    hud.go("Approvals")
    expect(hud.page.get_by_role("row").filter(has_text="greeting")).to_contain_text("edited by on-call")

    hud.go("Agents")
    hud.press("Register")
    hud.answer("Register", name="support", version="2")
    hud.says("is sandboxed, so its calls go to mocks")
    row = hud.page.get_by_role("row").filter(has_text="support")
    expect(row).to_contain_text("level 1 once it is live")
    expect(row).not_to_contain_text("waits for approval")


def a_backtest_needs_only_what_it_lacks(hud):
    agent = {"tool": {"call": "GET shop/stock"}}
    mocks = [{"name": "shop", "stubs": [{"call": "GET /stock", "body": 7}]}]
    mirror = {"topic": settings["prefix"] + "orders", "duration": "1h"}
    run = console(
        "/v1/backtests", {"name": "support", "version": "2", "agent": agent, "mocks": mocks, "mirror": mirror}
    )
    hud.go("Lab")
    hud.press("Score")
    expect(hud.card("Backtests")).to_contain_text("it has not ended")
    hud.press("Stop")
    hud.answer("Stop")
    expect(hud.card("Backtests")).to_contain_text("a new score")
    expect(hud.card("Backtests")).not_to_contain_text("it has not ended")
    assert "it has not ended" not in console(f"/v1/backtests/{run['id']}")["score"]["missing"]
    console("/v1/agents/support/forget", {})


def the_heatmap_is_the_commands_report(hud):
    tools, agent = [{"name": "shop", "answers": {"GET /stock": 7}}], {"tool": {"call": "GET shop/stock"}}
    arms = [{"name": f"arm-{number}", "retry": {"attempts": 6}} for number in range(48)]
    arms += [{"name": "7"}, {"name": "bare"}]
    plan = {"name": "stock", "tools": tools, "agent": agent, "arms": arms, "cases": [{"input": "How many?"}]}
    plan |= {"trials": 80, "sweep": {"failure_probability": [0.105, 0.11]}, "faults": {"kinds": [503]}}
    plan |= {"properties": 0, "shrink": 0, "gates": [], "seed": int(DIGITS)}
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "plan.json"), Path(folder, "report.json")
        file.write_text(json.dumps(plan))
        cells = [json.loads(line) for line in thymus("gym", "run", file, "--lab", "--json", "--out", out).splitlines()]
        frontier = json.loads(out.read_text())["frontier"]
    for seed in (1, 2):
        console("/v1/gym", {**plan, "arms": arms[:1], "trials": 5, "seed": seed})
    runs = hud.card("Gym").get_by_role("row").filter(has_text="stock")
    expect(runs.get_by_role("link")).to_have_count(3)
    assert len({run.get_by_role("cell").first.inner_text() for run in runs.all()}) == 3
    runs.filter(has_text=f"seed {DIGITS}").get_by_role("link").click()
    rows = hud.card("stock").get_by_role("row")
    expect(rows).to_have_count(51)
    head, *body = ([cell.strip() for cell in row.locator("th, td").all_text_contents()] for row in rows.all())
    shown = {row[0]: dict(zip(head, row, strict=True)) for row in body}
    labels = {0: "no stress", 0.105: "10.5% failures", 0.11: "11% failures"}
    assert head == ["Arm", *labels.values(), "Breaks at"] and len(cells) == 150, head
    for cell in cells:
        assert shown[cell["arm"]][labels[cell["failure_probability"]]] == f"{cell['success_rate'] * 100:.1f}%", cell
    broken = {it["arm"]: it["breaks_at"] for it in frontier if it["breaks_at"] is not None}
    assert set(broken) == {"7", "bare"}, broken
    assert {arm: row["Breaks at"] for arm, row in shown.items() if row["Breaks at"]} == {
        arm: f"failure probability {labels[level].split()[0]}" for arm, level in broken.items()
    }
    expect(hud.card("stock")).to_contain_text("2 of 50 arms")
    assert set(list(shown)[:2]) == set(broken)
    hud.picture("heatmap")


def a_replay_keeps_its_digits_and_is_refused_while_it_is_bad(hud):
    publish("router.tasks", id="order-17", promt="Hello", metadata={"order": int(DIGITS)})
    until(lambda: console("/v1/dead-letters")["total"])
    thymus("chaos", "noise", "--topic", settings["prefix"] + "test.tasks", "--count", "2500")
    until(lambda: console("/v1/dead-letters?q=chaos")["total"] == 1000)
    hud.go("Dead letters")
    expect(hud.card("Latest")).to_contain_text("1 to 25 of 1,0")
    hud.press("Next")
    expect(hud.card("Latest")).to_contain_text("26 to 50 of")
    hud.page.get_by_label("Filter dead letters").fill("router.tasks")
    expect(hud.card("Latest").get_by_role("link")).to_have_count(1)
    hud.card("Latest").get_by_role("link").click()
    expect(hud.page.locator("pre")).to_contain_text(DIGITS)
    hud.press("Correct and replay")
    text = hud.page.get_by_role("dialog").locator("[name=text]").input_value()
    dialog = hud.send("Replay", text=text.replace("promt", "prompd"), reason="A typo")
    expect(dialog.get_by_role("alert")).to_contain_text("It would be set aside again")
    expect(hud.card("Latest")).not_to_contain_text("replayed")
    hud.answer("Replay", text=text.replace("promt", "prompt"))
    hud.says("as the task order-17-replay-")
    expect(hud.card("Latest")).to_contain_text("replayed")
    until(lambda: console("/v1/calls?q=order-17-replay+succeeded")["total"])
    assert any("-replay-" in task and DIGITS in task for task in published("router.tasks"))


def a_reset_says_where_calls_go(hud):
    console("/v1/breakers/ledger/failover", {"backup": "us-east-2"})
    console("/v1/breakers/ledger/open", {})
    hud.open("components/ledger")
    hud.press("Reset breaker")
    hud.answer("Override", reason="It is back")
    hud.says("Calls to ledger pass, and go to its backup us-east-2.")

    publish("metrics", metric="refund_rate", subject="support", value=0.4)
    expect(hud.page.locator(".banner.amber").filter(has_text="refunds")).to_be_visible()
    hud.open("components/search")
    expect(hud.card("Now")).to_contain_text("halted by the rule")
    hud.press("Reset breaker")
    hud.answer("Override", reason="In a hurry")
    hud.says("Calls to search do not pass: halted by the rule refunds", "warn")
    until(lambda: call("search") == 503)


def a_note_is_stored_once_on_its_own_incident(hud):
    hud.page.locator(".banner.amber").filter(has_text="refunds").get_by_role("link", name="Respond").click()
    expect(hud.page.get_by_role("heading", level=1)).to_contain_text("refunds")
    own = hud.page.url.rsplit("/", 1)[1]
    other = next(it["id"] for it in console("/v1/incidents")["incidents"] if it["id"] != own)
    hud.page.get_by_label("Note").fill("Refunds are up")
    hud.page.get_by_role("button", name="Add note").dblclick()
    expect(hud.card("Timeline")).to_contain_text("Refunds are up")
    notes = console(f"/v1/incidents/{own}/notes", {"text": "Refunds are up"})["timeline"]
    assert [note["text"] for note in notes].count("Refunds are up") == 1
    hud.page.get_by_label("Note").fill("A draft")
    hud.open(f"incidents/{other}")
    expect(hud.page.get_by_role("heading", level=1)).to_contain_text(other)
    expect(hud.page.get_by_label("Note")).to_have_value("")

    hud.open(f"incidents/{own}")
    expect(hud.page.get_by_role("heading", level=1)).to_contain_text("refunds")
    hud.press("Close incident")
    expect(hud.page.get_by_role("dialog")).to_contain_text("A cause still stands")
    hud.answer("Close", root_cause="A sale", prevention="A higher threshold")
    hud.says(f"{own} is closed. A cause still stands", "warn")


def an_error_names_the_field_by_its_label(hud):
    hud.go("Overrides")
    hud.press("Suspend a rule")
    problem = hud.send("Override", duration="30d", reason="A sale").get_by_role("alert")
    expect(problem).to_have_text("“For how long” must be more than 0, and 7d at most.")
    hud.answer("Override", duration="1h")
    hud.says("You suspended the rule refunds. That holds until")


def a_task_that_was_just_answered_is_not_completed(hud):
    publish("router.tasks", id="slow", agent="billing", prompt="[hold]", privacy="local")
    hud.press("Complete")
    console("/v1/overrides", {"action": "fail_task", "task": "slow", "reason": "Withdrawn"})
    until(lambda: console("/v1/calls?q=slow")["total"])
    dialog = hud.send("Override", output="Mine", reason="It is stuck")
    expect(dialog.get_by_role("alert")).to_contain_text("The task has ended already")
    hud.press("Cancel")
    expect(hud.card("On record")).not_to_contain_text("to be completed")


def a_double_click_rotates_once(hud):
    console("/v1/decoys", {"name": "admin-key", "place": {"hand": "the wiki"}})
    hud.go("Decoys")
    hud.page.get_by_role("row", name="admin-key").get_by_role("button", name="Rotate").dblclick()
    hud.page.get_by_role("dialog").get_by_role("button", name="Rotate").dblclick()
    expect(hud.page.get_by_role("dialog")).to_have_count(0)
    headers = {"authorization": f"Bearer {tokens['operator']}"}
    assert fetch(f"{settings['console']}/v1/decoys/admin-key/rotate", headers, {"generation": 1})[0] == 409
    decoy = next(it for it in console("/v1/decoys")["decoys"] if it["name"] == "admin-key")
    assert decoy["placements"][0]["generation"] == 2


def quick_presses_on_a_slider_all_count(hud):
    hud.go("Chaos")
    slider = hud.page.get_by_role("slider", name="calls to ledger")
    slider.focus()
    for key in ["ArrowRight", "ArrowLeft"] + 7 * ["ArrowRight"]:
        hud.page.keyboard.press(key)
    expect(hud.card("Canaries")).to_contain_text("in 35% of the calls")
    expect(slider).to_have_value("35")
    assert [it["name"] for it in console("/v1/experiments")["experiments"]].count("canary") == 1
    hud.press("Stop all")
    hud.says("The faults of")


def a_comment_is_kept(hud):
    text = "name: shop\nrules: [{id: a, when: {status: 503}, then: {strategy: retry}}]"
    console("/v1/playbooks", {"text": text})
    hud.go("Playbooks")
    hud.press("File a playbook")
    hud.answer("File", text=f"# The shop restarts at night.\n{text}")
    hud.says("Version 2 of shop is in dev.")
    expect(hud.card("Text")).to_contain_text("restarts at night")
    hud.press("File a new version")
    hud.answer("File", text=f"# The shop restarts at night.\n\n{text}")
    hud.says("no new version was made", "warn")


def a_bad_link_shows_its_list(hud):
    for place, title in [
        ("incidents/INC-999", "Incidents"),
        ("lab/nothing", "Lab"),
        ("dead-letters/9-9", "Dead letters"),
        ("approvals/nothing", "Approvals"),
        ("reviews/nothing", "Reviews"),
        ("chaos/nothing", "Chaos"),
        ("playbooks/shop?version=9", "Playbooks"),
        ("components/%00", "The fleet"),
        ("nowhere", "The fleet"),
    ]:
        hud.open(place)
        expect(hud.page.get_by_role("heading", level=1)).to_contain_text(title)
        expect(hud.page.locator("main .problem:visible")).to_have_text(re.compile(r"^[^`]+\.$"))


def three_lockdowns_are_engaged(hud):
    value = console("/v1/decoys/admin-key/reveal", {})["value"]
    until(lambda: call("ledger", key=value) != 200)
    console("/v1/lockdowns/engage", {"reason": "To be safe"})
    console("/v1/lockdowns/engage", {"agent": "support", "reason": "Its token leaked"})
    hud.go("Decoys")
    expect(hud.page.get_by_role("button", name="Lift", exact=True)).to_have_count(3)


def a_phone_shows_the_page_and_the_tapped_review(hud):
    hud.page.set_viewport_size(PHONE)
    hud.go("Reviews")
    expect(hud.page.locator(".banner")).to_have_count(1)
    assert hud.page.get_by_role("heading", level=1).bounding_box()["y"] < PHONE["height"] / 3
    hud.card("Decided").get_by_role("link", name="first").click()
    expect(hud.card("first").get_by_role("heading", name="first")).to_be_in_viewport()
    hud.picture("review-phone")
    hud.page.set_viewport_size(DESKTOP)


def lifts_say_what_stays_stopped(hud):
    hud.go("Decoys")
    fleet = hud.card("Fleet lockdown").filter(has=hud.page.get_by_role("button", name="Lift"))
    fleet.filter(has_text="To be safe").get_by_role("button", name="Lift").click()
    expect(hud.page.get_by_role("dialog")).to_contain_text("Work stays stopped, by 1 other lockdown.")
    hud.answer("Lift", reason="It was a false alarm")
    hud.says("The fleet is still stopped", "warn")
    expect(hud.card("Fleet lockdown").filter(has_text="false alarm")).to_contain_text(
        re.compile(r"Began[\d:]+, by on-call: To be safeLifted")
    )
    hud.picture("lockdowns")
    fleet.get_by_role("button", name="Lift").click()
    hud.answer("Lift", reason="The key was a test")
    hud.says("A quarantine still stops support.", "warn")


def a_hung_kafka_is_not_eight_dead_services(hud):
    hud.go("Overview")
    os.kill(settings["kafka_pid"], signal.SIGSTOP)
    try:
        give_up = time.monotonic() + LIMIT
        while (overview := console("/v1/overview"))["hears_kafka"]:
            assert "down" not in [it["status"] for it in overview["services"]] and time.monotonic() < give_up
            time.sleep(0.2)
        assert {it["status"] for it in overview["services"]} == {"unknown"}, overview["services"]
        expect(hud.page.get_by_role("heading", level=1)).to_have_text("How the fleet stands is not known")
        hud.picture("no-kafka")
        hud.go("Decoys")
        expect(hud.card("Quarantine of support")).to_contain_text("Its token leaked")
        expect(hud.card("Placements")).to_contain_text("admin-key")
    finally:
        os.kill(settings["kafka_pid"], signal.SIGCONT)


with sync_playwright() as playwright:
    operator = Hud(playwright.chromium.launch(executable_path=settings["chromium"]), "operator")
    for step in [
        a_review_stays_when_another_operator_decides_it,
        an_edit_fits_its_schema_and_keeps_its_call,
        level_1_says_why_and_an_edit_is_listed_as_one,
        a_backtest_needs_only_what_it_lacks,
        the_heatmap_is_the_commands_report,
        a_replay_keeps_its_digits_and_is_refused_while_it_is_bad,
        a_reset_says_where_calls_go,
        a_note_is_stored_once_on_its_own_incident,
        an_error_names_the_field_by_its_label,
        a_task_that_was_just_answered_is_not_completed,
        a_double_click_rotates_once,
        quick_presses_on_a_slider_all_count,
        a_comment_is_kept,
        a_bad_link_shows_its_list,
        three_lockdowns_are_engaged,
        a_phone_shows_the_page_and_the_tapped_review,
        lifts_say_what_stays_stopped,
        a_hung_kafka_is_not_eight_dead_services,
    ]:
        step(operator)
        operator.check()
