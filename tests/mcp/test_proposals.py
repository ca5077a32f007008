import json
import time
from contextlib import closing

import pytest
import time_machine

from tests.agents.inside import document
from ys.app.approvals import proposals
from ys.app.session import Session
from ys.client import Client
from ys.errors import Refused
from ys.store import outbox
from ys.store.home import Home

JOB = {"command": "true", "daily": "09:00"}


def opened(ys):
    return closing(Session(Home(str(ys.home)), print))


def waiting(ys):
    return [proposal.to_json() for proposal in Client(ys.home).approvals.proposals()]


def approve(ys, reference):
    with opened(ys) as session:
        (proposal,) = proposals.matching(session, reference)
        proposals.apply(session, proposal)


def existing(ys, *names):
    for name in names:
        document(ys, "schedule", "add", "--name", name, "--daily", "09:00", "--command", "echo old")


def stored(ys):
    return {entry["name"]: entry for entry in json.loads(ys.file.read_text())["schedules"]}


def test_what_is_saved_is_what_was_shown_whenever_and_wherever_it_is_approved(ys, tool):
    (ys.work / "bin").mkdir()
    plain_path, ys.env["PATH"] = ys.env["PATH"], f"{ys.work}/bin:{ys.env['PATH']}"
    line = f"echo {'x' * 300} \x1b]0;unseen\x07 tail\nnotify        never"
    settings = {"cwd": "bin", "env": {"A": "1 2"}, "wait_for": ["command:test -e flag"], "in": "2h"}
    with time_machine.travel(time.time() - 3600):
        made = tool("create_schedule", name="late", command=line, **settings)
    (proposal,) = waiting(ys)
    assert not ys.file.exists()

    assert ys.on_terminal("approve", "late", typed="y\n", env={"YS_RUN_ID": "a1"})[0] == 1
    code, shown = ys.on_terminal("approve", "late", typed="y\n", env={"PATH": plain_path}, cwd=ys.user)
    assert code == 0, shown
    for words in (
        f"echo {'x' * 300} \\x1b]0;unseen\\x07 tail",
        "| notify        never",
        f"{ys.work}/bin",
        ys.env["PATH"],
        "command:test -e flag",
        "1 2",
    ):
        assert words in shown
    assert stored(ys) == {"late": proposal["after"]}
    assert (stored(ys)["late"]["path"], stored(ys)["late"]["cwd"]) == (ys.env["PATH"], f"{ys.work}/bin")
    assert document(ys, "schedule", "show", "late")["next_at"] == made["schedule"]["next_at"]


def test_an_update_is_shown_as_a_difference_and_a_stale_one_is_discarded(ys, tool):
    existing(ys, "job")
    tool("update_schedule", schedule="job", command="echo new", attempts=3)
    second = tool("update_schedule", schedule="job", daily="10:00")["proposal"]["id"]
    code, shown = ys.on_terminal("approve", typed="y\n", env={"NO_COLOR": "1"})
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert code == 0 and {"- command echo old", "+ command echo new", "+ attempts 3", "daily 09:00"} <= {
        *lines
    }
    assert f"Proposal {second}, to update the schedule job, is stale" in shown
    job = stored(ys)["job"]
    assert (job["revision"], job["attempts"], job["timing"], waiting(ys)) == (2, 3, {"daily": "09:00"}, [])

    tool("cancel_schedule", schedule="job", permanent=True)
    document(ys, "schedule", "pause", "job")
    code, shown = ys.on_terminal("approve", "job", typed="y\n")
    assert code == 1 and "has changed since" in shown and "job" in stored(ys)


def test_a_proposal_is_shown_where_it_is_asked_about(ys, tool, monkeypatch):
    tool("create_schedule", name="job", command="echo unseen", daily="09:00")
    monkeypatch.setattr(ys, "program", ["/bin/sh", "-c", '"$@" > /dev/null', "sh", *ys.program])
    assert "echo unseen" in ys.on_terminal("approve", typed="n\n")[1]


def test_each_way_of_becoming_stale(ys, tool):
    existing(ys, "edited", "by-hand", "gone", "fresh")
    ys.edit_file(lambda entries: entries[1].update(lock="a"))
    for name in "edited", "by-hand", "gone", "fresh":
        tool("update_schedule", schedule=name, attempts=2)
    tool("create_schedule", name="taken", **JOB)
    with time_machine.travel(time.time() - 3600):
        tool("create_schedule", name="passed", command="true", **{"in": "10m"})
    ys.edit_file(lambda entries: entries[1].update(lock="b"))  # no daemon raises its revision
    document(ys, "schedule", "edit", "edited", "--lock", "c")
    document(ys, "schedule", "remove", "gone", "--yes")
    existing(ys, "Taken")
    before = ys.file.read_text()
    stale = {each["name"]: each["stale"] for each in waiting(ys)}
    assert stale.pop("fresh") is None
    assert stale == {
        "edited": "the schedule has changed since",
        "by-hand": "the schedule has changed since",
        "gone": "the schedule has been removed since",
        "taken": "another schedule has been named 'Taken' since",
        "passed": "its time has passed",
    }
    for name, why in stale.items():
        with pytest.raises(Refused, match=why):
            approve(ys, name)
    assert ys.file.read_text() == before


def test_pausing_resuming_and_removing_wait_too(ys, tool):
    existing(ys, "job")
    for flags, action in ({}, "pause"), ({"enable": True}, "resume"):
        assert tool("cancel_schedule", schedule="job", **flags)["proposal"]["action"] == action
        assert stored(ys)["job"]["enabled"] is (action == "pause")
        approve(ys, "job")
        assert stored(ys)["job"]["enabled"] is (action == "resume")
        assert tool("cancel_schedule", schedule="job", **flags)["status"] == "unchanged"
    tool("cancel_schedule", schedule="job", permanent=True, enable=True)
    assert "job" in stored(ys)
    approve(ys, "job")
    assert (stored(ys), waiting(ys)) == ({}, [])


def test_a_proposal_that_no_longer_passes_its_checks_waits_to_be_fixed(ys, tool):
    (folder := ys.work / "project").mkdir()
    tool("create_schedule", name="job", cwd=str(folder), **JOB)
    folder.rmdir()
    with pytest.raises(Refused, match="project"):
        approve(ys, "job")
    folder.mkdir()
    approve(ys, "job")
    assert "job" in stored(ys)


def test_a_burst_of_proposals_is_one_message_and_a_repeat_is_one_proposal(ys, tool, monkeypatch):
    def messages():
        with opened(ys) as session:
            return len(outbox.pending(session.db))

    monkeypatch.setattr(proposals, "LIMIT", 3)
    with time_machine.travel(time.time() - 7200):
        made = [tool("create_schedule", command=f"echo {n}", every="1h")["proposal"] for n in (1, 2, 1, 2)]
    assert made[:2] == made[2:] and [each["name"] for each in waiting(ys)] == ["echo", "echo-2"]
    assert messages() == 1
    tool("create_schedule", name="later", **JOB)
    assert messages() == 2
    with pytest.raises(Refused, match="3 proposals are waiting"):
        tool("create_schedule", name="more", **JOB)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('agent_changes = "deny"', "Agents may not change schedules"),
        ('agent_changes = "deny', "Fix that first"),
        ('agent_changes = "Deny"', "Fix that first"),
        ('agent_changes = "ask"\nmax_running = "x"', "Fix that first"),
    ],
)
def test_deny_and_a_broken_config_let_nothing_through(ys, tool, config, message):
    ys.configure('agent_changes = "allow"')
    tool("create_schedule", name="job", **JOB)  # which keeps these as the last good settings
    before = ys.file.read_text()
    ys.configure(config)
    for name, arguments in {
        "create_schedule": JOB,
        "update_schedule": {"schedule": "job", "attempts": 2},
        "cancel_schedule": {"schedule": "job"},
    }.items():
        with pytest.raises(Refused, match=message):
            tool(name, **arguments)
    assert (ys.file.read_text(), waiting(ys)) == (before, [])
    assert len(tool("list_schedules")["schedules"]) == 1
