"""Agent tasks as jobs and as workflow steps: from ys's settings to one run of an agent."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ys import agents
from ys.agents.slots import POLL, AgentSlot
from ys.agents.task import AgentChoice
from ys.core.fields import TEXT_LIMIT
from ys.core.job import Job, PromptTarget
from ys.core.result import RunResult
from ys.errors import Refused
from ys.store.config import Config
from ys.text import quoted
from ys.workspace.environment import full_path, read_text

Write = Callable[[bytes], None]


def choose_agent(name: str | None, config: Config, path: str) -> str:
    return agents.choose(name, config.agent, _custom_agents(config), path)


def resolve_agent(changes: dict[str, Any], base: Job | None, config: Config, path: str) -> dict[str, Any]:
    """With the agent named where the changes leave it open, so that a later install does not change it."""
    old = base.target if base and isinstance(base.target, PromptTarget) else None
    if any(changes.get(key) is not None for key in ("argv", "command", "workflow", "test", "agent")):
        return changes
    new_prompt = changes.get("prompt") is not None or changes.get("prompt_file") is not None
    left_open = "agent" in changes if old else new_prompt
    return changes | {"agent": choose_agent(None, config, path)} if left_open else changes


def check_prompt(target: PromptTarget, config: Config, env: Mapping[str, str]) -> None:
    agents.check(_task_of_target(target, config, env), _custom_agents(config), _path(env))


def run_prompt(
    target: PromptTarget,
    config: Config,
    state: Path,
    cwd: str,
    env: Mapping[str, str],
    write: Write,
    stop: threading.Event,
) -> RunResult:
    """Wait for an agent slot in the home's `state` folder, then run a job's prompt."""
    task = _task_of_target(target, config, env)
    with AgentSlot(state, config.max_agents) as slot:
        if not slot.take():
            write(f"[ys: {slot.waiting}]\n".encode())
            while not (stop.is_set() or slot.take()):
                time.sleep(POLL)  # stop.wait() could deadlock with the signal handler that sets it
        return agents.run(task, _custom_agents(config), cwd, env, write, stop)


def check_choice(choice: AgentChoice, config: Config, env: Mapping[str, str]) -> None:
    """All but the prompt, which a step has only once its variables are filled in."""
    agents.check(_task_of_choice(choice, "…", config, env), _custom_agents(config), _path(env))


def run_choice(
    choice: AgentChoice,
    prompt: str,
    config: Config,
    cwd: str,
    env: Mapping[str, str],
    write: Write,
    stop: threading.Event,
) -> RunResult:
    return agents.run(
        _task_of_choice(choice, prompt, config, env), _custom_agents(config), cwd, env, write, stop
    )


def _task_of_target(target: PromptTarget, config: Config, env: Mapping[str, str]) -> agents.Task:
    agent = choose_agent(target.agent, config, _path(env))
    task = agents.Task(
        target.prompt or "", agent, target.model, target.effort, target.allow_tool, target.max_cost
    )
    return replace(task, prompt=_read_prompt(full_path(target.prompt_file))) if target.prompt_file else task


def _task_of_choice(choice: AgentChoice, prompt: str, config: Config, env: Mapping[str, str]) -> agents.Task:
    agent = choose_agent(choice.agent, config, _path(env))
    return agents.Task(prompt, agent, choice.model, choice.effort, choice.tools)


def _read_prompt(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe could be read only once
        raise Refused(f"the prompt file {quoted(path)} is not an ordinary file")
    if os.path.exists(path) and os.path.getsize(path) > 2 * TEXT_LIMIT:  # CRLF may double it
        raise Refused(f"the prompt file {quoted(path)} is longer than the limit of 64 KiB")
    if not (prompt := read_text(path, "the prompt file")).strip():
        raise Refused(f"the prompt file {quoted(path)} is empty")
    return prompt


def _custom_agents(config: Config) -> agents.Custom:
    """No shell reads config.toml, so a program's ~ is expanded here."""
    return {name: (os.path.expanduser(each.argv[0]), *each.argv[1:]) for name, each in config.agents.items()}


def _path(env: Mapping[str, str]) -> str:
    return env.get("PATH", os.defpath)
