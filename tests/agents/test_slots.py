"""`max_agents` counts prompt runs and agent steps together."""

import os
import signal

import psutil
import pytest

from tests.agents.fake import FakeAgent
from tests.agents.inside import document
from tests.support.waiting import eventually
from ys.agents.slots import AgentSlot

WAITS = "waiting for one of 1 places (max_agents)"


@pytest.fixture
def claude(ys, tmp_path):
    """An agent that works until released, in a home with one place."""
    ys.env["PATH"] = f"{tmp_path / 'bin'}:/usr/bin:/bin"
    ys.configure("max_agents = 1\n")
    agent = FakeAgent(tmp_path / "bin")
    agent.hold()
    return agent


def start_workflow(ys, *steps):
    (file := ys.user / "w.yaml").write_text(f"id: w\nsteps: [{', '.join(steps)}]")
    document(ys, "workflow", "add", file)
    return ys.json("workflow", "run", "w")["id"]


def start_prompt(ys):
    document(ys, "schedule", "add", "--name", "p", "--daily", "09:00", "--paused", "--prompt", "task")
    return ys.json("schedule", "run", "p")["id"]


def output(ys, run):
    return document(ys, "run", "logs", run)["output"]


def prompts(claude):
    return [call["stdin"] for call in claude.calls()]


def test_a_step_waits_for_a_prompt_run(ys, claude):
    first = start_prompt(ys)
    eventually(claude.calls)
    second = start_workflow(ys, "{id: a, action: agent, prompt: step}")
    eventually(lambda: f"a: {WAITS}" in output(ys, second))
    assert prompts(claude) == ["task"]
    claude.release()
    assert [ys.json("run", "wait", run)["status"] for run in (first, second)] == ["succeeded"] * 2
    assert prompts(claude) == ["task", "step"]


def test_a_prompt_run_waits_for_a_step_and_goes_before_its_next_item(ys, claude):
    first = start_workflow(ys, "{id: a, action: agent, for_each: [one, two], prompt: '{{ item }}'}")
    eventually(claude.calls)
    second = start_prompt(ys)
    eventually(lambda: WAITS in output(ys, second))
    assert prompts(claude) == ["one"]
    claude.release()
    assert [ys.json("run", "wait", run)["status"] for run in (first, second)] == ["succeeded"] * 2
    assert prompts(claude) == ["one", "task", "two"]


def test_a_waiting_run_can_be_cancelled_and_a_killed_worker_frees_its_slot(ys, claude):
    start_workflow(ys, "{id: a, action: agent, prompt: one}", "{id: b, action: agent, prompt: two}")
    [call] = eventually(claude.calls)
    cancelled = start_prompt(ys)
    eventually(lambda: WAITS in output(ys, cancelled))
    assert ys.json("run", "cancel", cancelled)["status"] == "cancelled"
    last = ys.json("schedule", "run", "p")["id"]
    eventually(lambda: WAITS in output(ys, last))
    assert prompts(claude) == ["one"]
    os.kill(psutil.Process(call["pid"]).ppid(), signal.SIGKILL)
    eventually(lambda: prompts(claude) == ["one", "task"])
    claude.release()
    assert ys.json("run", "wait", last)["status"] == "succeeded"


def test_an_agent_cannot_wait_for_a_workflow_that_needs_its_slot(ys, claude):
    (file := ys.user / "w.yaml").write_text("id: w\nsteps: [{id: a, action: agent, prompt: step}]")
    document(ys, "workflow", "add", file)
    file.write_text("id: parent\nsteps: [{id: a, action: workflow, workflow: w}]")
    document(ys, "workflow", "add", file)
    claude.release()
    ys.env["YS_AGENT"] = "1"
    with AgentSlot(ys.home, 1) as slot:
        assert slot.take()
        assert "max_agents" in ys("workflow", "run", "parent", "--wait", code=1).stderr
    assert ys.json("workflow", "run", "parent", "--wait")["status"] == "succeeded"
    assert prompts(claude) == ["step"]


@pytest.mark.parametrize(("limit", "taken"), [(0, [True] * 3), (2, [True, True, False])])
def test_the_number_of_slots(tmp_path, limit, taken):
    with AgentSlot(tmp_path, limit) as a, AgentSlot(tmp_path, limit) as b, AgentSlot(tmp_path, limit) as c:
        assert [slot.take() for slot in (a, b, c)] == taken
