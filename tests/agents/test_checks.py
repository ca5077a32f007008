"""Choosing an agent, refusing what it cannot enforce, and the examples."""

import json
import re
from dataclasses import replace

import pytest

from tests.agents.fake import FakeAgent
from ys.agents import BUILT_IN, EXAMPLES, Task, check, choose, example, opencode
from ys.agents.adapter import LaunchContext
from ys.agents.task import grants
from ys.errors import BadValue, Refused

CUSTOM = {"mine": ["/bin/sh", "-c", "cat"], "empty": []}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for agent in BUILT_IN:
        FakeAgent(folder, agent=agent)
    return str(folder)


def test_the_agent_is_the_named_one_else_the_default_else_the_first_found(tmp_path):
    path, mine = str(tmp_path), {"mine": CUSTOM["mine"]}
    with pytest.raises(Refused, match="No agent was found"):
        choose(None, None, {}, path)
    assert choose(None, None, mine, path) == "mine"
    FakeAgent(tmp_path, agent="opencode")
    FakeAgent(tmp_path, agent="codex")
    assert choose(None, None, mine, path) == "codex"
    assert choose(None, "gemini", mine, path) == "gemini"
    assert choose("mine", "gemini", mine, path) == "mine"
    with pytest.raises(BadValue, match="Did you mean 'claude'"):
        choose(None, "Claude", mine, path)
    with pytest.raises(Refused, match="gemini is not installed"):
        check(Task("Go.", "gemini"), mine, path)


@pytest.mark.parametrize(
    ("agent", "fields", "words"),
    [
        ("claude", {"prompt": "\ufeff \r\n"}, "prompt is empty"),
        ("claude", {"prompt": "é" * 40000}, "64 KiB"),
        ("claude", {"prompt": "caf\udce9"}, "not UTF-8"),
        ("claude", {"model": "--dangerously-skip-permissions"}, "not a name for --model"),
        ("claude", {"model": ""}, "not a name for --model"),
        ("claude", {"effort": "huge"}, "Use one of low, medium"),
        ("claude", {"max_cost": 0}, "above 0"),
        ("claude", {"max_cost": float("nan")}, "above 0"),
        ("claude", {"tools": ("wrte",)}, "Did you mean 'write'"),
        ("claude", {"tools": ("write,web",)}, "repeat it"),
        ("claude", {"tools": ("shell:",)}, "does not name a command"),
        ("claude", {"tools": ("shell:*",)}, "does not name a command"),
        ("claude", {"tools": ("shell:ls) Bash(rm",)}, "does not name a command"),
        ("codex", {"max_cost": 1}, "codex cannot enforce --max-cost. Leave it out, or use --agent claude."),
        ("codex", {"tools": ("shell:git log",)}, "cannot be limited to single commands"),
        ("codex", {"tools": ("Bash",)}, "not a tool that codex"),
        ("gemini", {"effort": "high"}, "cannot enforce --effort"),
        ("opencode", {"model": "large"}, "PROVIDER/MODEL"),
        ("mine", {"tools": ("write",)}, "cannot pass --allow-tool"),
        ("mine", {"model": "large"}, "cannot pass --model"),
        ("empty", {}, "argv of agent 'empty'"),
        ("codx", {}, "Did you mean 'codex'"),
    ],
)
def test_refusals(path, agent, fields, words):
    with pytest.raises(Refused, match=re.escape(words)):
        check(replace(Task("Go.", agent), **fields), CUSTOM, path)


@pytest.mark.parametrize("typed", ["git log", " git  log ", "git log *", "git log*", "git log:*"])
def test_spellings_of_a_command(typed):
    assert grants(Task("Go.", "claude", tools=(f"shell:{typed}",))).commands == ("git log",)


def test_the_users_own_inline_config_for_opencode_is_kept():
    def config(text):
        launch = opencode.launch(
            Task("Go.", "opencode"), LaunchContext({opencode.CONFIG: text}, {}, "/scratch")
        )
        return json.loads(launch.env[opencode.CONFIG])

    merged = config('{"model": "a/b", "agent": {"mine": {}}, "plugin": ["own"]}')
    assert (merged["model"], list(merged["agent"]), merged["plugin"][0]) == (
        "a/b",
        ["mine", "ys-task"],
        "own",
    )
    with pytest.raises(Refused, match="not a plain JSON object"):
        config("{broken")


@pytest.mark.parametrize("agent", [*BUILT_IN, "mine"])
def test_examples_fit_each_agent_or_are_refused_but_never_widened(path, agent):
    refused = []
    for known in EXAMPLES:
        assert set(known.tools_for(agent)) <= set(known.tools) - {"write", "shell"}
        try:
            check(Task(known.prompt, agent, tools=known.tools_for(agent)), CUSTOM, path)
        except Refused:
            refused.append(known.name)
    assert refused == (["outdated-dependencies", "new-vulnerabilities"] if agent == "codex" else [])


@pytest.mark.parametrize("known", EXAMPLES, ids=lambda known: known.name)
def test_an_example_may_run_each_command_that_its_prompt_names(known):
    allowed = grants(Task(known.prompt, "claude", tools=known.tools)).commands
    assert [line for line in re.findall("`(.+?)`", known.prompt) if not line.startswith(allowed)] == []


def test_finding_an_example():
    assert example("release-notes").timing == {"weekly": "fri 16:00"}
    with pytest.raises(BadValue, match="Did you mean 'repository-health'"):
        example("repo-health")
