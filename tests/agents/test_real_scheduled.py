"""The real CLIs under the real command and daemon, against stand-ins for their APIs."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.agents.island import AGENTS, TRIES, open_island
from tests.support.waiting import eventually, need

pytestmark = pytest.mark.real_agent

DONE = {"say": "Done."}
REGISTER = {
    "claude": "claude mcp add --scope user ys -- ys mcp",
    "codex": "codex mcp add ys -- ys mcp",
    "gemini": "gemini mcp add --scope user ys ys mcp",
    "opencode": "opencode mcp add ys -- ys mcp",
}


def agents(*in_ci):
    marked = [pytest.param(name, marks=[] if name in in_ci else pytest.mark.exhaustive) for name in AGENTS]
    return pytest.mark.parametrize("agent", marked)


@pytest.fixture
def island(ys, tmp_path, agent):
    """`ys` and all that it starts live on the island."""
    with open_island(tmp_path / "island", agent) as island:
        island.env["PATH"] += f":{Path(sys.executable).parent}"
        ys.env |= island.env
        ys.program, ys.work = [*island.enter, *ys.program], island.work
        yield island


@agents("claude", "codex")
def test_an_attempt_that_meets_a_500_is_followed_by_one_that_succeeds(ys, island, agent):
    need("git")
    island.run("sh", "-c", "git init && git -c user.name=t -c user.email=t@t commit --allow-empty -m t")
    island.script(*[{"status": 500}] * TRIES[agent], DONE)
    ys.start()
    flags = ("--agent", agent, "--attempts", 2, "--retry-delay", "1s", "--worktree")
    ys.add("job", "--in", "3s", "--prompt", "Look at the marmots.", *flags)
    eventually(lambda: ys.statuses("job") not in ([], ["queued"], ["running"]), 150)
    run = ys.json("run", "show", ys.history("job")[0]["id"])
    assert (run["status"], run["attempts"], run["answer"]) == ("succeeded", 2, "Done."), run
    assert "attempt 1 failed" in ys("schedule", "logs", "job").stdout

    if agent == "claude":  # the one that can be reopened with no terminal, by adding a prompt
        island.script(DONE)
        assert island.run("sh", "-c", f"{run['resume']} -p More", input="").returncode == 0
        assert "Look at the marmots." in json.dumps(island.requests()[-1])


@agents("claude", "codex")
def test_a_timeout_leaves_no_process(ys, island, agent):
    ys.start()
    before = set(island.processes())
    for timeout in "5s", "20s", "80s":  # on a busy machine the agent takes longer to reach its command
        island.script({"shell": "setsid sleep 601 & touch reached; sleep 602"}, {**DONE, "delay": 600})
        flags = ("--agent", agent, "--allow-tool", "shell", "--timeout", timeout)
        ys.add(timeout, "--daily", "09:00", "--paused", "--prompt", "Wait.", *flags)
        run = ys.run(timeout, code=1)
        assert run["status"] == "timed_out"
        if (island.work / "reached").exists():
            break
    assert (island.work / "reached").exists()
    assert f"&& {agent} " in run["resume"]
    eventually(lambda: set(island.processes()) <= before)


@agents("claude")
def test_the_documented_line_registers_the_server_and_it_knows_who_started_the_agent(ys, island, agent):
    assert REGISTER[agent] in (Path(__file__).parents[2] / "docs" / "mcp.md").read_text()
    assert island.run(*shlex.split(REGISTER[agent]), input="").returncode == 0
    name = {"gemini": "mcp_ys_", "opencode": "ys_"}.get(agent, "mcp__ys__") + "create_schedule"
    arguments = {"command": "true", "every": "1h"}
    island.script({"tool": name, "input": arguments}, DONE)
    if agent == "codex":
        config = (island.home / ".codex/config.toml").read_text()
        approved = '[mcp_servers.ys]\ndefault_tools_approval_mode = "approve"\nrequired = true'
        island.configure(".codex/config.toml", config.replace("[mcp_servers.ys]", approved))
        island.script({"code": f"text(await tools.{name}({json.dumps(arguments)}))"}, DONE)
    allow = () if agent == "codex" else ("--allow-tool", name)
    ys.add("job", "--daily", "09:00", "--paused", "--prompt", "Schedule it.", "--agent", agent, *allow)
    ys("schedule", "run", "job", "--wait", code=None)
    assert "An agent that ys started cannot change" in json.dumps(island.requests()[-1])
