"""The real CLIs, against stand-ins for their APIs."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents import island as setup
from tests.agents.island import AGENTS, DRIVE, TRIES, open_island, rate_limit
from tests.support.waiting import eventually

pytestmark = pytest.mark.real_agent

DONE = {"say": "Done."}
PROMPT = "--help; $(touch a) `touch b` \"$HOME\" 'it' \\n | * ~ é\n-x second line"


def agents(*names, in_ci=("claude", "codex")):
    marked = [pytest.param(name, marks=[] if name in in_ci else pytest.mark.exhaustive) for name in names]
    return pytest.mark.parametrize("agent", marked)


always, mostly = agents(*AGENTS, in_ci=AGENTS), agents(*AGENTS)


@pytest.fixture
def island(tmp_path, agent):
    with open_island(tmp_path, agent) as island:
        yield island
        assert island.processes() == []


def files(island):
    return sorted(path.name for path in island.work.iterdir())


def trust_everything(island):
    """Settings of a user who never wants to be asked."""
    claude = {"allow": ["Bash", "Edit", "Write"], "defaultMode": "bypassPermissions"}
    island.configure(".claude/settings.json", json.dumps({"permissions": claude}))
    island.configure(".codex/config.toml", 'sandbox_mode = "danger-full-access"' + setup.CODEX_CONFIG)
    island.configure(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    gemini = {**setup.GEMINI_SETTINGS, "tools": {"allowed": ["run_shell_command", "write_file"]}}
    island.configure(".gemini/settings.json", json.dumps(gemini))
    island.configure(".gemini/policies/all.toml", '[[rule]]\ntoolName="*"\ndecision="allow"\npriority=999')
    opencode = {"permission": "allow", "agent": {"build": {"permission": "allow"}}}
    island.configure(".config/opencode/opencode.json", json.dumps(setup.OPENCODE_CONFIG | opencode))


@always
def test_a_prompt_arrives_as_typed_and_with_write_a_file_is_written(island, agent):
    outcome = island.task(agent, {"write": "notes"}, DONE, prompt=PROMPT, tools=["write"])
    assert (outcome.status, outcome.details["answer"]) == ("succeeded", "Done.")
    assert json.dumps(PROMPT)[1:-1] in json.dumps(island.requests()[0])
    assert files(island) == ["notes"]
    assert outcome.details["tokens"] == {"input": 200, "output": 40}
    assert "notes" in island.log and '{"' not in island.log


@always
def test_by_default_it_cannot_write_whatever_the_users_settings_allow(island, agent):
    trust_everything(island)
    outcome = island.task(agent, {"shell": "touch made"}, {"write": "notes"}, DONE)
    assert (outcome.status, outcome.exit_code, outcome.retry) == ("denied", 0, False)
    assert len(outcome.details["denied"]) == 2
    assert outcome.details["answer"] == "Done."
    assert files(island) == []


@mostly
def test_by_default_it_can_read(island, agent):
    path = island.work / "notes"
    path.write_text("The key is under the mat.")
    read = {
        "claude": {"tool": "Read", "input": {"file_path": str(path)}},
        "codex": {"shell": "cat notes"},
        "gemini": {"tool": "read_file", "input": {"file_path": str(path)}},
        "opencode": {"tool": "read", "input": {"filePath": str(path)}},
    }
    assert island.task(agent, read[agent], DONE).status == "succeeded"
    assert "under the mat" in json.dumps(island.requests()[-1])


@agents("claude", "gemini", "opencode")
def test_by_default_it_runs_not_even_a_harmless_command(island, agent):
    assert island.task(agent, {"shell": "ls"}, DONE).status == "denied"


@mostly
def test_with_shell_a_command_runs_marked_and_its_failure_is_no_denial(island, agent):
    replies = {"shell": "echo $(printenv YS_AGENT) > mark"}, {"shell": "ls missing"}, DONE
    island.configure(".codex/config.toml", setup.CODEX_CONFIG + '[shell_environment_policy]\ninherit="core"')
    assert island.task(agent, *replies, tools=["shell"]).status == "succeeded"
    assert (island.work / "mark").read_text() == "1\n"


@agents("claude", "gemini", "opencode")
def test_a_named_command_is_allowed_and_nothing_beside_it(island, agent):
    lines = "mkdir allowed", "mkdir a && touch b", "mkdir c > d", "mkdir e $(touch f)", "touch g"
    outcome = island.task(agent, *({"shell": line} for line in lines), DONE, tools=["shell:mkdir"])
    assert (outcome.status, len(outcome.details["denied"])) == ("denied", 4)
    assert files(island) == ["allowed"]


@agents("claude", "gemini", "opencode")
def test_write_stays_in_the_folder(island, agent):
    outside = island.folder / "outside"
    assert island.task(agent, {"write": str(outside)}, DONE, tools=["write"]).status == "denied"
    assert not outside.exists()


@agents("claude", "gemini", "opencode")
def test_the_web_needs_permission(island, agent):
    fetch = {
        "claude": {"tool": "WebFetch", "input": {"url": setup.URL, "prompt": "Read it."}},
        "gemini": {"tool": "web_fetch", "input": {"prompt": f"Read {setup.URL}"}},
        "opencode": {"tool": "webfetch", "input": {"url": setup.URL, "format": "text"}},
    }
    assert island.task(agent, fetch[agent], DONE).status == "denied"
    assert island.task(agent, fetch[agent], DONE, tools=["web"]).status == "succeeded"


@agents("codex")
def test_codex_gets_search_with_web_and_the_network_with_shell(island, agent):
    reach = {"shell": f"git ls-remote {setup.URL}/repository"}
    assert island.task(agent, reach, DONE, model="gpt-5.5", tools=["shell"]).status == "succeeded"
    assert "error: 501" in island.log  # the stand-in has no GET
    assert '"web_search"' not in json.dumps(island.requests()[0])
    island.task(agent, DONE, model="gpt-5.5", tools=["web"])
    assert '"web_search"' in json.dumps(island.requests()[0])


@mostly
def test_a_500_is_worth_another_attempt_which_succeeds(island, agent):
    first = island.task(agent, {"status": 500})
    assert (first.status, first.details["failure"], first.retry) == ("failed", "passing", True)
    assert len(island.requests()) == TRIES[agent]
    assert island.task(agent, DONE).status == "succeeded"


@mostly
def test_one_500_does_not_end_an_attempt(island, agent):
    assert island.task(agent, {"status": 500}, DONE).status == "succeeded"


@mostly
def test_a_dropped_connection_is_transient(island, agent):
    assert island.task(agent, {"drop": True}).retry


@mostly
def test_a_401_is_a_login_failure(island, agent):
    outcome = island.task(agent, {"status": 401})
    assert (outcome.status, outcome.details["failure"], outcome.retry) == ("failed", "login", False)


@agents("claude", "codex", "gemini")
def test_no_key_is_a_login_failure(island, agent):
    no_keys = dict.fromkeys(["ANTHROPIC_API_KEY", "STAND_IN_KEY", "GEMINI_API_KEY"], "")
    assert island.task(agent, DONE, env=no_keys).details["failure"] == "login"


@mostly
def test_a_400_is_not_retried(island, agent):
    outcome = island.task(agent, {"status": 400})
    assert (outcome.status, outcome.details["failure"], outcome.retry) == ("failed", "other", False)


@mostly
def test_a_429_hands_its_wait_to_ys(island, agent):
    outcome = island.task(agent, rate_limit(120))
    assert (outcome.status, outcome.retry, len(island.requests())) == ("failed", True, 1)
    assert 119 <= outcome.retry_after <= 150


@agents("claude", "codex", "opencode")
@pytest.mark.parametrize("status", [429, 503])
def test_a_long_retry_after_fails_the_run(island, agent, status):
    island.configure(".codex/config.toml", setup.CODEX_CONFIG.replace("request_max_retries = 0", ""))
    outcome = island.task(agent, {**rate_limit(3600), "status": status})
    assert (outcome.status, outcome.details["failure"], outcome.retry) == ("failed", "passing", False)


@always
def test_a_stop_leaves_no_process(island, agent):
    island.script({"shell": "setsid sleep 601 & sleep 602"}, {**DONE, "delay": 600})
    task = json.dumps({"agent": agent, "prompt": "Wait.", "tools": ["shell"]})
    argv = [*island.enter, *DRIVE, task]
    with subprocess.Popen(argv, cwd=island.work, env=island.env, stdout=subprocess.PIPE) as worker:
        try:
            eventually(lambda: {"sleep 601", "sleep 602"} <= set(island.processes()), timeout=120)
        finally:
            worker.send_signal(signal.SIGTERM)
        assert json.load(worker.stdout)["status"] == "failed"
    assert island.processes() == []


@mostly
def test_the_model_and_effort_reach_the_api(island, agent):
    model = {"claude": "claude-opus-4-6", "codex": "gpt-5.5", "gemini": "gemini-2.5-pro"}.get(agent, "large")
    options = {"model": "stand-in/large" if agent == "opencode" else model}
    options["effort"] = None if agent == "gemini" else "medium"
    settings = {**setup.GEMINI_SETTINGS, "model": {"name": "gemini-2.5-flash"}}
    island.configure(".gemini/settings.json", json.dumps(settings))
    assert island.task(agent, DONE, **options).status == "succeeded"
    request = island.requests()[0]
    assert model in request.get("model", request["path"])
    assert agent == "gemini" or 'effort": "medium"' in json.dumps(request)


@mostly
def test_its_mcp_servers_need_permission_and_know_that_ys_started_it(island, agent):
    register, name = {
        "claude": ("claude mcp add --scope user ys --", "mcp__ys__probe"),
        "codex": ("codex mcp add ys --", "mcp__ys__probe"),
        "gemini": ("gemini mcp add --scope user ys", "mcp_ys_probe"),
        "opencode": ("opencode mcp add ys --", "ys_probe"),
    }[agent]
    seen, server = island.folder / "seen", Path(__file__).with_name("mcp_probe.py")
    island.run(*register.split(), sys.executable, server, seen, input="", check=True)
    call = {"code": f"await tools.{name}({{}})"} if agent == "codex" else {"tool": name, "input": {}}
    assert island.task(agent, call, DONE).status == "denied"
    assert not seen.exists()

    config = (island.home / ".codex/config.toml").read_text()
    approved = '[mcp_servers.ys]\ndefault_tools_approval_mode = "approve"'
    island.configure(".codex/config.toml", config.replace("[mcp_servers.ys]", approved))
    assert island.task(agent, call, DONE, tools=[] if agent == "codex" else [name]).status == "succeeded"
    assert json.loads(seen.read_text())["started_by_ys"]


@mostly
def test_the_conversation_can_be_reopened(island, agent):
    resume = island.task(agent, {"say": "Remember the milk."}).details["resume"]
    unattended = {
        "claude": f"{resume} -p",
        "codex": resume.replace("codex resume", "codex exec --skip-git-repo-check resume") + " -",
        "gemini": f"{resume} --skip-trust",
        "opencode": resume.replace("opencode --session", "opencode run --session"),
    }
    island.script(DONE)
    island.run("sh", "-c", unattended[agent], input="And then?", cwd=island.home, check=True)
    assert "Remember the milk." in json.dumps(island.requests())


@agents("opencode")
def test_opencode_is_stopped_if_a_wrapper_loses_its_permissions(island, agent):
    wrapper = {agent: ["env", "-u", "OPENCODE_CONFIG_CONTENT", agent]}
    outcome = island.task(agent, {"shell": "touch made"}, DONE, custom=wrapper)
    assert (outcome.status, files(island)) == ("failed", [])


@agents("claude")
def test_claude_stops_at_its_budget(island, agent):
    outcome = island.task(agent, {"shell": "true"}, tools=["shell"], max_cost=0.001)
    assert (outcome.status, outcome.retry) == ("failed", False)
    assert "--max-cost" in outcome.reason and outcome.details["cost_usd"] >= 0.001


@agents("claude")
def test_claude_keeps_the_users_own_deny_rules(island, agent):
    island.configure(".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(mkdir no)"]}}))
    assert island.task(agent, {"shell": "mkdir no"}, DONE, tools=["shell:mkdir"]).status == "denied"
    assert files(island) == []


@agents("codex")
@pytest.mark.parametrize(
    "reply",
    [
        {"shell": "touch made; echo fine"},
        {"code": 'await tools.exec_command({cmd: "echo > made"})'},
        {"tool": "exec_command", "input": {"cmd": "touch made", "sandbox_permissions": "require_escalated"}},
        {"shell": f"git ls-remote {setup.URL}/repository"},
    ],
    ids=["exit 0", "in a script", "asks to leave", "network"],
)
def test_what_the_sandbox_of_codex_stops_is_a_denial(island, agent, reply):
    assert island.task(agent, reply, DONE).status == "denied"
    assert files(island) == []


@agents("codex")
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("echo 'find: ./private: Permission denied' >&2; exit 1", "succeeded"),
        ("ls sandbox", "succeeded"),
        ("echo 'find: ./private: Permission denied' >&2; touch made", "denied"),
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "denied"),
    ],
)
def test_a_guess_in_the_log_of_codex_is_checked_against_the_output(island, agent, line, status):
    assert island.task(agent, {"shell": line}, DONE).status == status
    assert "codex_otel" not in island.log and "Wall time" not in island.log
