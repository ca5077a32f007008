"""An agent defined in the config: its output is its answer, and its exit code is all its report."""

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from ys.agents import claude, codex, gemini, opencode
from ys.agents.adapter import Adapter, AgentFailure, Launch, Report, Setting
from ys.agents.task import Task
from ys.errors import BadValue, Refused
from ys.text import did_you_mean, quoted

_KEPT_CHARACTERS = 1 << 20


class _CustomReport(Report):
    def stdout(self, line: str) -> None:
        if len(self.answer) < _KEPT_CHARACTERS:
            self.answer += line + "\n"
        self._log(line)

    def end(self, exit_code: int | None) -> None:
        self.final, self.used_tools = exit_code is not None, True  # what it did is not known
        if exit_code == os.EX_TEMPFAIL:
            self.failure = AgentFailure("passing", " ".join(self.remarks) or f"Exit code {exit_code}")


_CUSTOM = Adapter(lambda task, setting: Launch([]), _CustomReport)


Custom = Mapping[str, Sequence[str]]
"""Each `[agents.NAME]` of the config, with its argv."""

ADAPTERS = {
    "claude": claude.ADAPTER,
    "codex": codex.ADAPTER,
    "gemini": gemini.ADAPTER,
    "opencode": opencode.ADAPTER,
}
BUILT_IN = tuple(ADAPTERS)
LONGEST_PROMPT = 64 * 1024
_FLAGS = {"model": "--model", "effort": "--effort", "tools": "--allow-tool", "max_cost": "--max-cost"}


def adapter(name: str) -> Adapter:
    return ADAPTERS.get(name, _CUSTOM)


def command(name: str, custom: Custom) -> list[str]:
    """The words that start an agent, before its adapter's arguments."""
    if name not in custom and name not in BUILT_IN:
        known = list(dict.fromkeys([*BUILT_IN, *custom]))
        raise BadValue(
            f"There is no agent {quoted(name)}.{did_you_mean(name, known)} "
            f"Use one of {', '.join(known)}, or define it under [agents] in config.toml."
        )
    argv = list(custom.get(name, [name]))
    if not argv or any("\0" in word for word in argv):
        raise BadValue(f"The argv of agent {quoted(name)} in config.toml is not a program and its arguments.")
    return argv


def choose(name: str | None, default: str | None, custom: Custom, path: str) -> str:
    """The agent asked for, else the config's default, else the first one found on `path`."""
    if chosen := name or default:
        command(chosen, custom)
        return chosen
    for candidate in (*BUILT_IN, *custom):
        if shutil.which(command(candidate, custom)[0], path=path):
            return candidate
    raise Refused(
        f"No agent was found on PATH. Install one of {', '.join(BUILT_IN)}, "
        "or define one under [agents] in config.toml."
    )


def check(task: Task, custom: Custom, path: str) -> None:
    """Raise `Refused` unless the agent is on `path` and can enforce all that the task asks."""
    program = command(task.agent, custom)[0]
    _check_values(task)
    agent = adapter(task.agent)
    for name, flag in _FLAGS.items():
        if getattr(task, name) not in (None, ()) and name not in agent.options:
            if task.agent not in BUILT_IN:
                raise Refused(f"ys cannot pass {flag} to {task.agent}. Put it in its argv in config.toml.")
            able = " or ".join(other for other in BUILT_IN if name in ADAPTERS[other].options)
            raise Refused(f"{task.agent} cannot enforce {flag}. Leave it out, or use --agent {able}.")
    agent.launch(task, Setting({}, {}, "/"))
    if not shutil.which(program, path=path):
        raise Refused(
            f"The agent {task.agent} is not installed: {quoted(program)} is not a program on PATH. "
            "Install it, or choose another with --agent."
        )


def _check_values(task: Task) -> None:
    if not task.prompt.strip("\ufeff \t\r\n\f\v\xa0"):
        raise BadValue("The prompt is empty. Say what the agent should do.")
    try:
        size = len(task.prompt.encode())
    except UnicodeEncodeError:
        raise BadValue("The prompt is not UTF-8 text. Save or type it as UTF-8.") from None
    if size > LONGEST_PROMPT:
        raise BadValue("The prompt is longer than the limit of 64 KiB. Have the agent read a file instead.")
    for name, value in ("model", task.model), ("effort", task.effort):
        if value is not None and not (value.isprintable() and re.fullmatch(r"[^\s-].{0,200}", value)):
            raise BadValue(f"{quoted(value)} is not a name for --{name}. Give one that {task.agent} knows.")
    if task.max_cost is not None and not 0 < task.max_cost < math.inf:
        raise BadValue(f"--max-cost {task.max_cost:g} is not an amount. Give US dollars above 0, as in 0.50.")
