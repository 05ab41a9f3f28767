"""People sign in through Keycloak's own pages: to the HUD, and for the commands."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

settings = json.loads(sys.argv[1])
LIMIT_MS = 180_000
ENVIRONMENT = {"PATH": os.environ["PATH"], "XDG_STATE_HOME": settings["home"], "THYMUS_URL": settings["console"]}
expect.set_options(timeout=LIMIT_MS)


def visit(url):
    page = chromium.new_context().new_page()
    page.set_default_timeout(LIMIT_MS)
    page.goto(url)
    return page


def give_password(page, person):
    page.locator("#username").fill(person)
    page.locator("#password").fill(settings["password"])
    page.keyboard.press("Enter")


def follow(link, person):
    page = visit(link)
    page.get_by_role("button", name="Use single sign-on").click()
    give_password(page, person)
    return page


def thymus(*args, **more):
    command = [settings["program"], *args]
    return subprocess.run(command, env=ENVIRONMENT | more, capture_output=True, text=True, check=False)


def log_in():
    with subprocess.Popen([settings["program"], "login"], env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as login:
        page = visit(re.search(r"http\S+", login.stderr.readline())[0])
        give_password(page, "operator")
        page.get_by_role("button", name="Yes").click()
        assert login.wait() == 0, login.stderr.read()


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=settings["chromium"])
    first, second = settings["links"]
    hud = follow(first, "operator")
    expect(hud.get_by_text("operator@example.com")).to_be_visible()
    assert hud.url == first
    log_in()
    signed_in = time.monotonic()
    (saved,) = Path(settings["home"]).glob("thymus/logins/*")
    assert saved.stat().st_mode & 0o077 == 0

    expect(follow(first, "guest").get_by_role("alert")).to_contain_text("none of your groups")
    viewer = follow(first, "viewer")
    expect(viewer.get_by_text("Only an operator sees the answer")).to_be_visible()
    viewer.close()
    expect(visit(settings["console"] + "/?code=x&state=y").get_by_role("alert")).to_contain_text(
        "not begun in this tab"
    )

    # Both first tokens are over by now.
    hud.wait_for_timeout(1000 * max(0, signed_in + settings["seconds"] + 2 - time.monotonic()))
    hud.get_by_role("button", name="Approve", exact=True).click()
    hud.get_by_role("dialog").get_by_role("button", name="Approve", exact=True).click()
    expect(hud.get_by_role("region", name="Decided", exact=True)).to_contain_text("approved")
    rejected = thymus("review", "reject", second.rsplit("/", 1)[1], "--reviewer", "another")
    assert rejected.returncode == 0, rejected.stderr

    # The sign-in goes to no other address, though it is the same console.
    assert thymus("review", "list", THYMUS_URL=settings["console"].replace("127.0.0.1", "localhost")).returncode == 2
    assert thymus("logout").returncode == 0
    assert "thymus login" in thymus("review", "list").stderr
