"""A default timeout gives way to one that someone set."""

import asyncio
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.steps.hosting import flow, smoke

SHELL = "[{id: s, action: shell, line: 'true'}]"
FAILS = "[{id: f, action: run, program: 'false', timeout: 7s}]"


@pytest.fixture
def limits(monkeypatch):
    """The seconds of each timeout that the engine starts, in order."""
    started, real = [], asyncio.timeout

    def timeout(seconds):
        if seconds and seconds >= 1:  # not the wait for a program's last output
            started.append(seconds)
        return real(seconds)

    monkeypatch.setattr(asyncio, "timeout", timeout)
    return started


@pytest.mark.parametrize(
    ("parse", "text", "alone", "with_job_timeout"),
    [
        (flow, f"steps: {SHELL}", [300], []),
        (flow, "steps: [{id: s, action: run, program: 'true', for_each: [1, 2]}]", [300, 300], []),
        (flow, f"timeout: 1h\nsteps: {SHELL}", [3600], [3600]),
        (flow, f"timeout: 1h\nsteps: {FAILS}\non_failure: {SHELL}", [3600, 7, 300], [3600, 7]),
        (flow, "timeout: 1h\nsteps: [{id: s, action: wait_for, file: .}]", [3600, 300], [3600, 300]),
        (flow, "steps: [{id: c, action: workflow, workflow: child}]", [300], []),
        (flow, "steps: [{id: c, action: workflow, workflow: child, timeout: 2h}]", [7200], [7200]),
        (flow, "timeout: 1h\nsteps: [{id: c, action: workflow, workflow: child}]", [3600], [3600]),
        (flow, "steps: [{id: c, action: run_test, test: child}]", [1800, 300, 300], []),
        (flow, "timeout: 1h\nsteps: [{id: c, action: run_test, test: child}]", [3600, 300], [3600]),
        (smoke, f"steps: {SHELL}", [1800, 300], []),
        (smoke, f"timeout: 1h\nsetup: {SHELL}\nsteps: {FAILS}", [3600, 7], [3600, 7]),
    ],
)
def test_which_timeouts_apply(host, limits, parse, text, alone, with_job_timeout):
    teardown = SHELL.replace("id: s", "id: t")
    host.knows(
        flow(f"steps: {SHELL}", id="child"), smoke(f"steps: {SHELL}\nteardown: {teardown}", id="child")
    )
    host.go(parse(text))
    assert limits == alone
    limits.clear()
    host.run_facts = replace(host.run_facts, has_timeout=True)
    host.go(parse(text))
    assert limits == with_job_timeout


def test_an_agent_steps_timeout_starts_once_it_has_a_slot(host, limits):
    host.max_agents, while_waiting = 1, []
    with ExitStack() as other_agent:
        assert other_agent.enter_context(host.agent_slot()).take()

        def write(line):
            if b"max_agents" in line:
                while_waiting.append(list(limits))
                other_agent.close()

        host.write = write
        assert host.go(flow("steps: [{id: a, action: agent, prompt: hi, timeout: 1m}]")).status == "succeeded"
    assert (while_waiting, limits) == ([[]], [60])
