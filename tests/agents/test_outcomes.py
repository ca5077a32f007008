"""From what the real CLIs printed to an outcome."""

import json
import shlex
import threading

import pytest

from tests.agents.fake import ANSWER, FakeAgent, recording
from ys.agents import BUILT_IN, Task, run, running
from ys.agents.adapter import api_failure

each_agent = pytest.mark.parametrize("agent", BUILT_IN)


@pytest.fixture
def log():
    return bytearray()


@pytest.fixture
def play(tmp_path, log):
    def play(agent, recorded):
        FakeAgent(tmp_path, recorded, agent=agent)
        return run(Task("Look.", agent), {}, tmp_path, {"PATH": str(tmp_path)}, log.extend, threading.Event())

    return play


def without_report(agent):
    return recording(agent, "answer")["lines"][:-1]


@each_agent
def test_an_answer(play, agent, log, tmp_path):
    outcome = play(agent, "answer")
    assert (outcome.status, outcome.reason, outcome.retry, outcome.exit_code) == ("succeeded", None, False, 0)
    *start, session = shlex.split(outcome.details.pop("resume"))
    flag = {"codex": "resume", "opencode": "--session"}.get(agent, "--resume")
    assert start == ["cd", str(tmp_path), "&&", agent, flag]
    assert len(session) > 20 and session in json.dumps(recording(agent, "answer"))
    assert outcome.details == {
        "agent": agent,
        "failure": None,
        "answer": ANSWER,
        "cost_usd": {"claude": 0.0008, "opencode": 0}.get(agent),
        "tokens": {"input": 100, "output": 20},
        "denied": [],
    }
    assert log.decode() == f"{ANSWER}\n[succeeded]\n"


@each_agent
@pytest.mark.parametrize(
    ("scenario", "status", "failure", "retry", "words"),
    [
        ("denied", "denied", None, False, "--allow-tool"),
        ("401", "failed", "login", False, "could not log in"),
        ("500", "failed", "passing", True, "failed: "),
        ("dropped", "failed", "passing", True, "failed: "),
        ("429", "failed", "passing", True, "wait of 2m"),
        ("429-long", "failed", "passing", False, "wait of 1h"),
    ],
)
def test_a_bad_end(play, agent, log, scenario, status, failure, retry, words):
    outcome = play(agent, scenario)
    assert (outcome.status, outcome.details["failure"], outcome.retry) == (status, failure, retry)
    assert words in outcome.reason and words in log.decode().splitlines()[-1]
    assert 120 <= outcome.retry_after <= 150 if scenario == "429" else outcome.retry_after is None
    assert b"headers=" not in log and b"node_modules" not in log


@each_agent
def test_an_api_failure_with_exit_0_is_a_failure(play, agent):
    assert play(agent, {**recording(agent, "401"), "exit": 0}).details["failure"] == "login"


@each_agent
def test_a_good_report_with_a_bad_exit_code_is_a_failure(play, agent):
    outcome = play(agent, {**recording(agent, "answer"), "exit": 3})
    assert (outcome.status, outcome.exit_code, outcome.details["answer"]) == ("failed", 3, ANSWER)


@each_agent
def test_exit_0_without_a_report_is_a_failure(play, agent):
    outcome = play(agent, {"lines": [*without_report(agent), [2, "Out of disk space"]], "exit": 0})
    assert (outcome.status, outcome.retry) == ("failed", False)
    assert "no final report: Out of disk space" in outcome.reason


@each_agent
def test_a_report_of_nothing_is_a_failure(play, agent):
    report = recording(agent, "answer")["lines"][-1][1]
    outcome = play(agent, {"lines": [[1, json.dumps({**json.loads(report), "result": ""})]], "exit": 0})
    assert outcome.status == "failed" and "no answer" in outcome.reason


@each_agent
@pytest.mark.parametrize(("scenario", "status"), [("answer", "succeeded"), ("denied", "denied")])
def test_the_report_decides_for_an_agent_that_lingers(play, agent, scenario, status, monkeypatch):
    monkeypatch.setattr(running, "LINGER", 0.2)
    outcome = play(agent, {**recording(agent, scenario), "exit": None})
    assert (outcome.status, outcome.exit_code) == (status, None)


@each_agent
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(play, agent):
    clean = recording(agent, "answer")
    lines = [[stream, f"{line}\r"] for stream, line in clean["lines"] if stream == 1]
    lines[0][1] = "\ufeff" + lines[0][1]
    assert play(agent, {"lines": lines, "exit": 0}) == play(agent, clean)


def codex_after(*lines):
    *start, answer, end = recording("codex", "answer")["lines"]
    return {"lines": [*start, *lines, answer, end], "exit": 0}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ("filesystem backend=linux_sandbox reason=permission_denied path=/root", "succeeded"),
        ("filesystem backend=seatbelt reason=permission_denied path=unknown", "succeeded"),
        ("filesystem backend=linux_sandbox reason=policy_denied path=unknown", "succeeded"),
        ("filesystem backend=seatbelt reason=operation_not_permitted path=unknown", "denied"),
        ("filesystem backend=linux_sandbox reason=sigsys path=unknown", "denied"),
        ("network backend=managed_network_proxy protocol=http reason=policy_denied", "denied"),
    ],
)
def test_what_codex_logs_as_a_violation(play, fields, status):
    line = f"WARN codex_sandboxing::violation: recorded sandbox violation: resource={fields}"
    assert play("codex", codex_after([2, line])).status == status


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("find: ‘/root’: Permission denied", "succeeded"),
        ("find: /Users/a/Library/Mail: Operation not permitted", "succeeded"),
        ("notes.md:3:If you see Operation not permitted, use sudo", "succeeded"),
        ("touch: made: Operation not permitted", "denied"),
        ("find: -delete: unlink(./a): Operation not permitted", "denied"),
        ("/bin/bash: made: Operation not permitted", "denied"),
        ("zsh:1: operation not permitted: made", "denied"),
        ("zsh:1: read-only file system: made", "denied"),
        ("PermissionError: [Errno 1] Operation not permitted: 'made'", "denied"),
        ("Error: EPERM: operation not permitted, open 'made'", "denied"),
        ("sandbox-exec: sandbox_apply: Operation not permitted", "denied"),
    ],
)
def test_what_a_command_of_codex_prints(play, output, status, code):
    item = {
        "type": "command_execution",
        "command": "x",
        "aggregated_output": f"{output}\n",
        "exit_code": code,
    }
    event = {"type": "item.completed", "item": item | {"status": "failed" if code else "completed"}}
    assert play("codex", codex_after([1, json.dumps(event)])).status == status


@pytest.mark.parametrize(("delay", "wait"), [(299 * 1.25, 299), (376, None), (11, 11)])
def test_the_jitter_that_claude_adds_to_a_retry_after_fails_no_run(play, delay, wait):
    event = json.loads(recording("claude", "429")["lines"][-1][1]) | {"retry_delay_ms": delay * 1000}
    outcome = play("claude", {"lines": [[1, json.dumps(event)]], "exit": None})
    assert (outcome.retry, outcome.retry_after) == (bool(wait), wait)


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("", 408, "passing"),
        ("", 529, "passing"),
        ("", 403, "login"),
        ("Request timed out; prompt too long", 413, "other"),
        ("API key not valid. Please pass a valid API key.", 400, "login"),
        ("unexpected status 502 Bad Gateway: unauthorized upstream", None, "passing"),
        ("unexpected status 404 Not Found", None, "other"),
        ("Your refresh token has expired. Please log out and sign in again.", None, "login"),
        ("The file has 500 lines too many", None, "other"),
    ],
)
def test_kinds_of_failure(message, status, kind):
    assert api_failure(message, status).kind == kind
