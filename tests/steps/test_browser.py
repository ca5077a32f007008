import struct
import sys
from pathlib import Path

import pytest

from tests.steps.hosting import OPEN_SHOP, smoke
from tests.support.waiting import need


@pytest.fixture(autouse=True)
def chromium():
    need("chromium")
    pytest.importorskip("playwright")


def size_of(png):
    return struct.unpack(">II", Path(png).read_bytes()[16:24])


def test_every_item_works_and_the_page_lasts_to_the_next_step(host):
    outcome = host.go(
        smoke(
            OPEN_SHOP,
            """
            steps:
              - id: sign_in
                action: browser
                viewport: 640x480
                do:
                  - goto: "http://localhost:{{ run.port }}/"
                  - select: {selector: "#size", value: l}
                  - fill: {selector: "#user", text: demo}
                  - fill: {selector: "#password", text: "{{ env.PASSWORD }}"}
                  - press: Enter
                  - expect_url: "**/cart?size=l"
                  - expect_title: Your cart
                  - expect_text: Hello, demo
                  - expect_hidden: "#receipt"
                  - screenshot: ../cart.png
              - id: pay
                action: browser
                screenshots: every_step
                do:
                  - click: text=Pay
                  - wait_for: {text: Thank you}
                  - wait_for: "#receipt"
                  - expect_visible: "#receipt"
              - {id: title, action: run, program: touch, args: ["{{ steps.pay.title }}"]}
            """,
        )
    )
    assert outcome.reason is None
    sign_in, pay = (step["screenshots"] for step in outcome.details["steps"][2:4])
    assert [size_of(path) for path in sign_in + pay] == [(640, 480)] + [(1280, 800)] * 4
    assert {Path(path).parent for path in sign_in + pay} == {host.run_facts.screenshots}
    assert (host.workspace / "Your cart").exists()


def test_a_failure_says_what_the_page_had_and_leaves_a_screenshot(host):
    outcome = host.go(
        smoke(
            OPEN_SHOP,
            """
            steps:
              - {id: open, action: browser, do: [goto: "http://localhost:{{ run.port }}/gone"]}
              - {id: look, action: browser, do: [expect_text: Welcome]}
            teardown:
              - {id: url, action: browser, screenshots: never, timeout: 3s, do: [expect_url: "*/cart"]}
              - {id: bad, action: browser, screenshots: never, do: [click: "[[["]}
            """,
        )
    )
    look, url, bad = outcome.details["steps"][3:]
    assert look["reason"] == 'expect_text "Welcome", got "No such page"'
    [screenshot] = look["screenshots"]
    assert size_of(screenshot) == (1280, 800)
    assert outcome.details["notes"] == [f"Screenshot of step look: {screenshot}"]
    assert (url["status"], url["screenshots"]) == ("timed_out", [])
    assert bad["reason"].startswith('click "[[[" failed: ')


def test_a_browser_that_cannot_be_had_is_a_refusal(host, monkeypatch):
    test = smoke("steps: [{id: a, action: browser, do: [goto: /]}]")
    host.has(environment={"YS_BROWSER": "netscape", "PATH": str(host.bin)})
    assert "YS_BROWSER names 'netscape'" in host.go(test).reason
    monkeypatch.setitem(sys.modules, "playwright", None)  # as if it were not installed
    assert "needs Playwright" in host.go(test).reason


def test_a_screenshot_that_cannot_be_saved_is_reported(host):
    host.run_facts.screenshots.touch()
    outcome = host.go(smoke("steps: [{id: a, action: browser, do: [click: '[[']}]"))
    assert outcome.status == "failed"
    [note] = outcome.details["notes"]
    assert note.startswith("No screenshot of step a could be taken") and "File exists" in note
