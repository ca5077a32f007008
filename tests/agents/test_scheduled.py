"""Agent tasks through the real command and daemon, with agents that replay recordings."""

import json
import shlex
from datetime import datetime

import pytest

from tests.agents.fake import ANSWER, HANG, FakeAgent
from tests.agents.inside import call, document, refusal
from tests.support.waiting import eventually
from ys.agents import EXAMPLES

PROMPT = "--help; $(touch a) `touch b` \"$HOME\" 'it' \\n | * ~ é\n-x second line"


@pytest.fixture
def programs(ys, tmp_path):
    """A folder on a PATH that has no real agent."""
    ys.env["PATH"] = str(tmp_path / "bin")
    return tmp_path / "bin"


@pytest.fixture
def claude(programs):
    return FakeAgent(programs)


def add(ys, name, *flags):
    return document(ys, "schedule", "add", "--name", name, "--daily", "09:00", "--paused", *flags)


def ran(ys, name):
    """Have the daemon run a schedule, and return the whole entry once it is over."""
    run = document(ys, "schedule", "run", name)["id"]
    ys.sync()
    eventually(lambda: document(ys, "run", "show", run)["status"] not in ("queued", "running"), 60)
    return document(ys, "run", "show", run)


def test_a_prompt_arrives_as_typed_and_the_answer_is_there_to_read(ys, claude):
    ys.add("deps", "--daily", "09:00", "--prompt", PROMPT, "--model", "m1", "--max-cost", "0.50")
    run = ys.run("deps")
    assert (run["status"], run["answer"], run["agent"]) == ("succeeded", ANSWER, "claude")
    (called,) = claude.calls()
    assert (called["stdin"], called["cwd"], called["env"]["YS_SCHEDULE"]) == (PROMPT, str(ys.work), "deps")
    assert "--model m1 --max-budget-usd 0.5" in " ".join(called["argv"]) and not list(ys.work.iterdir())

    shown = call(ys, "run", "show", run["id"]).stdout
    assert run["resume"].startswith(f"cd {ys.work} && claude --resume ") and run["cost_usd"] > 0
    assert all(words in shown for words in (*ANSWER.splitlines(), run["resume"], "$0.00"))
    log = call(ys, "schedule", "logs", "deps").stdout
    assert ANSWER in log and '{"' not in log


def test_each_outcome_is_retried_and_notified_as_it_should_be(ys, claude, notified):
    ys.start()
    cases = {
        "denied": (["denied"], "denied", 1, "denied was denied a tool"),
        "login": (["401"], "failed", 1, "login failed: its agent is not logged in"),
        "long": (["429-long"], "failed", 1, "long failed"),
        "passing": (["500", "answer"], "succeeded", 2, None),
        "lasting": (["dropped"], "failed", 2, "lasting failed"),
    }
    for name, (plays, status, attempts, _) in cases.items():
        claude.script(*plays)
        add(ys, name, "--prompt", "Look", "--attempts", 2, "--retry-delay", "1s")
        run = ran(ys, name)
        assert (run["status"], run["attempts"], len(claude.calls())) == (status, attempts, attempts), run
    eventually(lambda: len(notified) == 4)
    assert [title for title, _ in notified] == [case[3] for case in cases.values() if case[3]]
    assert "--allow-tool" in notified[0][1] and "claude auth login" in notified[1][1]


def test_retry_after_is_honoured_by_a_schedule_and_by_the_queue(ys, claude):
    ys.start()
    claude.script("429")
    again = ("--attempts", 2, "--retry-delay", "1s")
    add(ys, "limited", "--prompt", "Look", *again)
    run = document(ys, "schedule", "run", "limited")["id"]
    document(ys, "queue", "add", "Look too", *again)
    eventually(lambda: "the next is in 2m21s" in (document(ys, "run", "show", run)["reason"] or ""))
    item = eventually(lambda: (first := document(ys, "queue", "list")[0])["eligible_at"] and first)
    ended = document(ys, "run", "show", item["run"])["ended_at"]
    wait = datetime.fromisoformat(item["eligible_at"]) - datetime.fromisoformat(ended)
    assert wait.total_seconds() in (140, 141)  # the recording has 140.8: Claude Code adds jitter
    assert sorted(called["stdin"] for called in claude.calls()) == ["Look", "Look too"]


def test_a_timeout_ends_the_agent_and_is_not_retried(ys, claude):
    claude.script(HANG)
    add(ys, "slow", "--prompt", "Look", "--timeout", "1s", "--attempts", 3)
    run = ys.run("slow", code=1)
    assert (run["status"], run["attempts"]) == ("timed_out", 1)
    eventually(lambda: not ys.processes())


def test_ten_tasks_overdue_on_waking_wait_for_slots(clocked, claude):
    ys, names = clocked, [f"task-{number}" for number in range(10)]
    ys.add(names[0], "--daily", "09:00", "--prompt", "Look")
    ys.edit_file(lambda saved: saved.extend(saved[0] | {"id": name, "name": name} for name in names[1:]))
    claude.hold()
    ys.start()
    ys.advance(24 * 3600)
    eventually(lambda: len(claude.calls()) == 2)
    ys.sync()
    entries = [ys.history(name)[0] for name in names]
    assert sorted(entry["status"] for entry in entries) == ["queued"] * 8 + ["running"] * 2
    assert all("max_agents" in entry["reason"] for entry in entries if entry["status"] == "queued")

    claude.release()
    entries = [entry for name in names for entry in ys.settled(name)]
    assert [entry["status"] for entry in entries] == ["succeeded"] * 10 and len(claude.calls()) == 10
    for entry in entries:
        beside = [
            other for other in entries if other["started_at"] <= entry["started_at"] < other["ended_at"]
        ]
        assert len(beside) <= 2


def test_the_prompt_file_is_read_at_each_run_and_the_agent_is_chosen_once(ys, programs):
    codex, file = FakeAgent(programs, agent="codex"), ys.work / "task.md"
    file.write_text("First")
    assert add(ys, "job", "--prompt-file", "task.md")["target"]["agent"] == "codex"
    claude = FakeAgent(programs)
    assert document(ys, "schedule", "edit", "job", "--prompt-file", file)["target"]["agent"] == "codex"
    ys.start()
    file.write_bytes("\ufeffSecond é\r\nline".encode())
    assert ran(ys, "job")["status"] == "succeeded"
    assert [called["stdin"] for called in codex.calls()] == ["Second é\nline"]

    file.unlink()
    assert "task.md" in ran(ys, "job")["reason"] and ys.statuses("job")[-1] == "refused"
    file.write_text("Third")
    ys.edit_file(lambda saved: saved[0]["target"].pop("agent"))
    assert ran(ys, "job")["agent"] == "claude" and claude.calls()[0]["stdin"] == "Third"

    ys.configure('agent = "codex"')
    assert document(ys, "schedule", "edit", "job", "--unset", "agent")["target"]["agent"] == "codex"


def test_an_agent_cannot_change_schedules_or_the_queue_but_a_command_can(ys):
    program = shlex.join(ys.program)
    changes = ["schedule add --name made --every 1h -- true", "queue add -- true", "schedule pause agent"]
    line = "; ".join(f"env -u YS_AGENT {program} {change} 2>&1" for change in changes) + "; exit 0"
    ys.configure(f"[agents.mine]\nargv = {json.dumps(['sh', '-c', line])}")
    add(ys, "agent", "--prompt", "Go", "--agent", "mine")
    assert ys.run("agent")["answer"].count("An agent that ys started cannot change") == 3
    assert (len(document(ys, "schedule", "list")), document(ys, "queue", "list")) == (1, [])
    add(ys, "command", "--command", line)
    ys.run("command")
    assert (len(document(ys, "schedule", "list")), len(document(ys, "queue", "list"))) == (3, 1)


@pytest.mark.parametrize("command", [("schedule", "add", "--daily", "09:00"), ("queue", "add")])
def test_what_could_not_run_is_refused_at_add(ys, programs, command):
    assert "No agent was found" in refusal(ys, *command, "--prompt", "Look")
    FakeAgent(programs, agent="codex")
    (ys.work / "empty").write_text("\ufeff \n")
    (ys.work / "long").write_text("x" * 70_000)
    (ys.work / "latin").write_bytes(b"caf\xe9")
    cases = {
        ("--prompt", " "): "empty",
        ("--prompt", ""): "empty",
        ("--prompt-file", "empty"): "empty",
        ("--prompt-file", "missing"): "missing",
        ("--prompt-file", "long"): "64 KiB",
        ("--prompt-file", "latin"): "not UTF-8",
        ("--prompt-file", "."): "not an ordinary file",
        ("--prompt", "Look", "--agent", "claude"): "claude is not installed",
        ("--prompt", "Look", "--agent", "codx"): "Did you mean 'codex'",
        ("--prompt", "Look", "--max-cost", "1"): "cannot enforce --max-cost",
        ("--prompt", "Look", "--allow-tool", "shell:git log"): "cannot be limited to single commands",
        ("--prompt", "Look", "--allow-tool", "wirte"): "Did you mean 'write'",
        ("--prompt", "Look", "--stdin", "x"): "--stdin goes with a command",
    }
    for flags, message in cases.items():
        assert message in refusal(ys, *command, *flags), flags
    assert document(ys, "schedule", "list") == document(ys, "queue", "list", "--all") == []


def test_each_example_can_be_added_and_flags_override_it(ys, claude, programs):
    listed = document(ys, "schedule", "examples")
    assert len(listed) == len(call(ys, "schedule", "examples").stdout.splitlines()) == 6
    for example in listed:
        saved = document(ys, "schedule", "add", "--example", example["name"])
        assert (saved["name"], saved["when"]) == (example["name"], example["when"])
        assert [saved["target"][key] for key in ("prompt", "allow_tool")] == [
            example["prompt"],
            example["allow_tool"],
        ]
    assert EXAMPLES[0].prompt in call(ys, "schedule", "examples", EXAMPLES[0].name).stdout

    def changed(*flags):
        return document(ys, "schedule", "add", "--example=release-notes", "--name=n", "--dry-run", *flags)

    FakeAgent(programs, agent="codex")
    (ys.work / "mine.md").write_text("Mine")
    assert changed("--every", "2d")["timing"] == {"every": "2d"}
    assert changed("--on-start")["timing"] == {"on_start": True}
    assert changed("--tz", "Asia/Tokyo")["timing"] == {"weekly": "fri 16:00", "tz": "Asia/Tokyo"}
    assert changed("--allow-tool", "web")["target"]["allow_tool"] == ["web"]
    assert changed("--agent", "codex")["target"]["allow_tool"] == []
    assert changed("--prompt-file", "mine.md")["target"]["prompt"] is None
    assert "Did you mean 'release-notes'" in refusal(ys, "schedule", "add", "--example", "release-note")
    assert "Give only one" in refusal(ys, "schedule", "add", "--example", "release-notes", "--", "true")
