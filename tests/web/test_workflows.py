"""Workflows, tests and approvals in the browser."""

import hashlib
import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.steps.hosting import OPEN_SHOP
from tests.support.past import record
from tests.web.serving import button, choose, confirm, error_of, field
from ys import Client

CHILD = "id: child\nsteps: [{id: inner, action: shell, line: echo inside}]\n"
FLOW = """id: ship
name: Ship it
inputs: [{id: mode, kind: choice, options: [quick, full], default: quick}]
steps:
  - {id: gate, action: shell, line: "while [ ! -e go ]; do sleep 0.1; done"}
  - {id: quick, action: shell, needs: [gate], line: "true", if: {value: "{{ inputs.mode }}", equals: quick}}
  - {id: full, action: shell, needs: gate, line: "true", if: {value: "{{ inputs.mode }}", not_equals: quick}}
  - {id: each, action: shell, line: "true", for_each: [a, b, c]}
  - {id: below, action: workflow, workflow: child}
  - {id: last, action: shell, needs: [quick, full, each, below], when: none_failed, line: test -e fixed}
on_failure: [{id: tidy, action: shell, line: "true"}]
"""


def test_a_workflow_is_checked_by_line_reviewed_and_registered(ys, page):
    page.goto("/new-workflow")
    text = page.get_by_label("The workflow's YAML")
    text.fill(FLOW.replace("action: workflow", "action: workflo"))
    button(page, "Line 9").click()
    assert "id: below" in text.evaluate("text => text.value.slice(text.selectionStart, text.selectionEnd)")
    expect(button(page, "Register")).to_have_count(0)
    text.fill(FLOW)
    digest = hashlib.sha256(FLOW.encode()).hexdigest()
    expect(page.locator("#validation dd")).to_have_text(["Ship it", "ship", "1", "7", "mode choice", digest])
    assert len(ys.json("workflow", "list")) == 1
    button(page, "Register").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Ship it")
    assert ys.json("workflow", "show", "ship")["sha256"] == digest
    button(page, "Remove").click()
    ys("workflow", "add", "-", input=FLOW.replace("Ship it", "Ship more"))
    confirm(page)
    expect(page.locator("#toasts")).to_contain_text("Version 2 of 'ship' was added meanwhile")
    page.goto("/workflows/ship")
    button(page, "Remove").click()
    confirm(page)
    expect(page.get_by_role("heading", name="None of your own yet")).to_be_visible()


def test_a_run_is_laid_over_the_graph_live_and_only_over_its_own_content(ys, page, web):
    ys.start()
    for content in (CHILD, FLOW):
        web.api("POST", "/workflows", {"content": content})
    page.goto("/workflows/ship")
    node = {
        id: page.locator(f"#node-{id} a") for id in ("gate", "quick", "full", "each", "below", "last", "tidy")
    }
    expect(page.locator("text.label")).to_have_text([re.compile("true$"), re.compile("false$")])
    expect(page.locator("text.lane")).to_have_text("On failure")
    assert (
        node["gate"].bounding_box()["x"]
        == node["each"].bounding_box()["x"]
        < node["quick"].bounding_box()["x"]
    )

    button(page, "Run…").click()
    choose(page, "JSON")
    field(page, "json").fill('{"mode": }')
    field(page, "workspace").fill(str(ys.work))
    button(page.get_by_role("dialog"), "Run").click()
    expect(error_of(page, "json")).to_contain_text("It is not JSON")
    field(page, "json").fill('{"mode": "full"}')
    button(page.get_by_role("dialog"), "Run").dblclick()
    expect(node["gate"]).to_contain_text("running")
    expect(node["each"]).to_contain_text("3 of 3")

    fitted = node["gate"].bounding_box()
    button(page, "Zoom in").click()
    page.locator(".viewport").press("ArrowLeft")
    moved = node["gate"].bounding_box()
    assert moved["width"] > fitted["width"]
    (ys.work / "go").touch()
    expect(page.locator("#graph-title")).to_contain_text("Failed")
    assert node["gate"].bounding_box() == moved
    page.mouse.move(moved["x"] + 9, moved["y"] + 9)
    page.mouse.down()
    page.mouse.move(moved["x"] + 59, moved["y"] + 9, steps=3)
    page.mouse.up()
    assert round(node["gate"].bounding_box()["x"] - moved["x"]) == 50 and "step=" not in page.url
    button(page, "Fit").click()
    assert node["gate"].bounding_box() == fitted
    for id, word in {"quick": "skipped", "full": "succeeded", "last": "failed", "tidy": "succeeded"}.items():
        expect(node[id]).to_contain_text(word)
    node["below"].click()
    expect(page.locator("#step")).to_contain_text(re.compile("child@1.*inner", re.S))
    (run,) = ys.json("run", "list")

    (ys.work / "fixed").touch()
    button(page, "Resume").click()
    expect(page.locator(".title")).to_contain_text("Succeeded")
    ys("workflow", "remove", "ship")
    web.api("POST", "/workflows", {"content": FLOW + "# another\n"})
    page.goto(f"/workflows/ship?run={run['id']}")
    expect(page.locator("#mismatch")).to_contain_text("That run is not laid over this graph.")
    expect(page.locator(".node .mark")).to_have_count(0)


def test_a_test_is_approved_as_it_was_shown_and_its_screenshot_is_there(ys, project, page, quick_add):
    shutil.copy(Path(__file__).parents[1] / "steps" / "shop.py", ys.work)
    items = '[{goto: "http://localhost:{{ run.port }}/"}, {screenshot: home}]'
    look = f"steps: [{{id: look, action: browser, do: {items}}}]"
    file = project.test("shop", OPEN_SHOP.replace("{{ env.PASSWORD }}", "x") + look)
    ys.start()
    quick_add("shop", test="shop")
    page.get_by_role("link", name="Review shop").click()
    card = page.locator(".approval")
    expect(card).to_contain_text("shop.py")
    file.write_text(file.read_text().replace("screenshot: home", "screenshot: start"))
    run = ys.json("schedule", "run", "shop")
    expect(card).to_contain_text("It has changed since this was shown.")
    expect(card).to_contain_text("home")
    button(card, "Show it as it is now").click()
    expect(card).to_contain_text('"screenshot": "start"')
    expect(card).to_contain_text("1 run waits for it.")
    button(card, "Approve").click()
    expect(page.locator("#approvals")).to_contain_text("Nothing waits for approval.")
    page.goto(f"/runs/{run['id']}")
    expect(page.get_by_role("img", name=re.compile("Screenshot.*start"))).to_have_js_property(
        "naturalWidth", 1280, timeout=90_000
    )

    project.test("shop")
    page.goto("/tests")
    expect(card.locator(".patch .added")).to_contain_text("echo ran")
    button(card, "Approve").click()
    ys.settled("shop")
    button(page, "Run").click()
    expect(page.locator(".title")).to_contain_text("Succeeded")
    assert ys.lines("ran") == ["ran"]


def test_a_proposal_shows_its_difference_and_is_applied_or_discarded(ys, page, quick_add):
    quick_add("backup", daily="02:00")
    agent = Client(ys.home).for_agent
    page.goto("/tests")
    agent.edit("backup", command="true \u202e# hidden")
    card = page.locator(".approval")
    expect(card.locator("tr.added")).to_contain_text([r"true \u202e# hidden"])
    button(card, "Discard").click()
    expect(card).to_have_count(0)
    agent.edit("backup", attempts=3)
    button(card, "Apply").click()
    expect(card).to_have_count(0)
    assert (ys.show("backup")["attempts"], ys.show("backup")["target"]["command"]) == (3, "true")


def test_the_last_run_is_shown_however_many_others_came_after_it(ys, web, project, quick_add):
    project.test("smoke")
    web.api("POST", "/workflows", {"content": CHILD})
    busy = quick_add("busy")
    record(ys, busy, 1000, "failed", kind="workflow", subject="child")
    record(ys, busy, 1001, "failed", kind="test", subject="smoke")
    for moment in range(2000, 2401):
        record(ys, busy, moment, "skipped")
    assert "mark failed" in web("GET", "/workflows").text
    assert "mark failed" in web("GET", "/tests", params={"workspace": project.root}).text
