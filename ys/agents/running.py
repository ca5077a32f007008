"""One attempt at an agent task."""

import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from ys.agents import catalog, origin, watching
from ys.agents.adapter import Report, Setting
from ys.agents.catalog import Custom
from ys.agents.task import Task
from ys.agents.verdict import judge
from ys.core.result import RunResult
from ys.errors import Refused
from ys.text import printable, quoted

ATTEMPT_MARK = "YS_AGENT_ID"


def run(
    task: Task,
    custom: Custom,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    write: Callable[[bytes], None],
    stop: threading.Event,
) -> RunResult:
    """Run the agent with `env` as its environment, giving `write` a log for people, a line at a time.

    Raises `Refused` if it cannot be started. However this ends, none of the agent's processes is left.
    """
    catalog.check(task, custom, env.get("PATH", os.defpath))
    agent, command = catalog.adapter(task.agent), catalog.command(task.agent, custom)
    folder = os.path.abspath(cwd)
    report = agent.report(task, lambda line: write(f"{line}\n".encode(errors="replace")))
    exit_code = None if stop.is_set() else _attend(command, folder, env, report, stop)
    report.end(exit_code)
    outcome = judge(report, exit_code, stopped=stop.is_set(), login=agent.login)
    report.note(outcome.status, outcome.reason or "")
    resume = None
    if report.session:  # some agents keep their conversations by folder
        resume = (
            f"cd {shlex.quote(folder)} && {shlex.join([*command, *agent.resume, printable(report.session)])}"
        )
    return outcome._replace(details={**outcome.details, "resume": resume})


def _attend(
    command: list[str], folder: str, env: Mapping[str, str], report: Report, stop: threading.Event
) -> int | None:
    task = report.task
    marks = {origin.NAME: origin.VALUE, ATTEMPT_MARK: os.urandom(12).hex()}
    with tempfile.TemporaryDirectory(prefix="ys-agent-") as scratch, tempfile.TemporaryFile() as prompt:
        launch = catalog.adapter(task.agent).launch(task, Setting(env, marks, scratch))
        for path, text in launch.files.items():
            Path(path).write_text(text, encoding="utf-8")
        prompt.write(task.prompt.encode())
        prompt.seek(0)
        try:
            process = subprocess.Popen(
                [*command, *launch.arguments],
                cwd=folder,
                env={**env, **launch.env, **marks, "PWD": folder},  # OpenCode works in PWD, wherever it is
                stdin=prompt,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # no terminal to ask a question on
            )
        except OSError as error:
            cause = f"{error.strerror}: {quoted(error.filename)}"
            raise Refused(f"The agent {task.agent} could not be started. {cause}.") from error
        with process:
            try:
                return watching.follow(process, report, stop)
            finally:
                watching.end_all(process, f"{ATTEMPT_MARK}={marks[ATTEMPT_MARK]}")
