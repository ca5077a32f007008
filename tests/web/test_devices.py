"""The dashboard and the API of a device in a fleet."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually
from tests.web.serving import button, choose, confirm, field, serious_faults


@pytest.fixture
def ys(fleet):
    return fleet.box


def test_a_schedule_is_shared_followed_and_abandoned_in_the_browser(fleet, page, web):
    laptop = fleet.join("laptop", tags=["gpu"])
    _, line = fleet.gate()
    laptop.start()
    fleet.box.start()
    page.goto("/new")
    field(page, "command").fill(f"echo from afar; {line}")
    field(page, "name").fill("train")
    assert page.locator("#list-on option").evaluate_all("all => all.map(each => each.value)") == [
        "any",
        "box",
        "laptop",
        "tag:gpu",
    ]
    field(page, "on").fill("tag:gpu")
    choose(page, "By hand")
    button(page, "Review…").click()
    expect(page.get_by_role("dialog")).to_contain_text("--on tag:gpu")
    button(page.get_by_role("dialog"), "Save").click()
    button(page, "Run now").click()
    expect(page.locator("#panel")).to_contain_text("from afar")
    expect(page.locator("#panel .chips")).to_contain_text("laptop")

    page.get_by_role("link", name="Devices").click()
    row = page.locator("#device-laptop")
    expect(row).to_contain_text("Awake")
    assert serious_faults(page) == []
    assert [[run["name"] for run in each["running"]] for each in web.api("GET", "/devices")] == [
        [],
        ["train"],
    ]
    laptop.kill_daemon()
    fleet.advance(100)
    expect(row).not_to_contain_text("Awake")
    row.get_by_role("link", name="train").click()
    expect(page.locator(".outcome")).to_contain_text("is unreachable since")
    button(page, "Abandon").click()
    confirm(page)
    eventually(lambda: fleet.box.statuses("train") == ["cancelled"])

    page.goto("/devices")
    button(row, "Revoke").click()
    confirm(page)
    expect(row).to_have_count(0)
    fleet.sql("UPDATE ys.fleet SET version = 2")
    assert web.api("POST", "/schedules/train/pause", status=503)["error"]["code"] == "unreachable"
    expect(page.locator("#no-link")).to_contain_text("has version 2")
    assert web.api("GET", "/fleet")["connected"] is False


def test_a_shared_workflow_is_not_taken_for_this_devices_own_of_the_same_id(fleet, page):
    laptop = fleet.join("laptop")
    for device, inputs in (laptop, "[{id: mode, kind: text, default: quick}]"), (fleet.box, "[]"):
        steps = f"[{{id: of-{device.name}, action: shell, line: 'true'}}]"
        device.quick("workflow", "add", "-", input=f"id: w\ninputs: {inputs}\nsteps: {steps}")
    laptop.add("job", "--manual", "--on", "laptop", "--workflow", "w", "--input", "mode=full")
    page.goto("/schedules/job/edit")
    field(page, "name").fill("renamed")
    button(page, "Review…").click()
    expect(page.locator("#reviewed dl")).to_contain_text(re.compile('"mode": "full".*On.*laptop', re.S))
    button(page.get_by_role("dialog"), "Save").click()
    page.get_by_role("link", name="See its graph").click()
    expect(page.locator("#picture")).to_contain_text("of-laptop")
    expect(button(page, "Remove")).to_have_count(0)
    expect(page.get_by_text("Run its schedule, and watch")).to_be_visible()
    assert laptop.show("renamed")["target"]["inputs"] == {"mode": "full"}
