"""Running a smoke test or a workflow in the worker: the step engine's host."""

import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from ys.agents.prompts import run_choice
from ys.agents.slots import AgentSlot
from ys.agents.task import AgentChoice
from ys.core.enums import Status
from ys.core.job import SmokeTarget, WorkflowTarget
from ys.core.masking import SHORTEST_IN_MESSAGES
from ys.core.result import RunResult
from ys.errors import Refused
from ys.notify.routes import route
from ys.steps.format.definition import Definition
from ys.steps.resolver import Resolver
from ys.steps.runtime import engine
from ys.steps.runtime.checks import check
from ys.steps.runtime.host import Answer, RunFacts
from ys.store import outbox
from ys.store.daemon_lock import wake_daemon
from ys.store.database import open_for_writing, transaction
from ys.text import quoted
from ys.worker import questions
from ys.worker.spec import Progress, WorkerSpec, write
from ys.workspace.checkouts import Workspace
from ys.workspace.environment import full_path, read_env_file

_APPROVAL_WITHIN = 30 * 60


def run_steps(
    task: WorkerSpec, workspace: Workspace, commit: str | None, root: str, told: Progress
) -> RunResult:
    """`root` is the workspace's folder, or the run's own worktree."""
    host, target = _Host(task, workspace, commit, root, told), task.job.target
    assert isinstance(target, SmokeTarget | WorkflowTarget)
    if isinstance(target, SmokeTarget):
        file = host.file(target.test)
        definition = file.definition
        if task.approved != file.sha256 and (reason := host.why_it_waits(file)):
            check(definition, target.inputs, host)  # nobody is asked to read what could not run
            wanted = {"sha256": file.sha256, "project": workspace.project, "test": file.id}
            wanted |= {"workspace": workspace.path, "ref": task.job.worktree or ""}
            return RunResult(Status.WAITING, reason, details={"approval": wanted})
        told.update(workspace=workspace.path, test=file.id, sha256=file.sha256)
    else:
        version = host.version(target.workflow)
        definition = version.definition
        told.update(
            workspace=workspace.path, workflow=version.id, version=version.number, sha256=version.sha256
        )
    try:
        outcome = engine.run(definition, target.inputs, host)
    finally:
        shutil.rmtree(host.run.scratch, ignore_errors=True)
        if host.run.scratch.exists():
            host.write(os.fsencode(f"[ys: run.dir could not be removed: {host.run.scratch}]\n"))
    return outcome._replace(retry=outcome.retry and outcome.status == Status.FAILED)


class _Host(Resolver):
    def __init__(
        self, task: WorkerSpec, workspace: Workspace, commit: str | None, root: str, told: Progress
    ) -> None:
        super().__init__(task.home, task.config, task.job, workspace, commit, task.env, task.person)
        self.root, self._task, self._told = root, task, told
        locks = (task.folder if task.job.worktree else task.home.state) / "locks"
        scratch, screenshots = task.folder / "scratch", task.folder / "screenshots"
        values = read_env_file(full_path(task.job.env_file)).values() if task.job.env_file else ()
        secrets = tuple(value for value in values if len(value) >= SHORTEST_IN_MESSAGES)
        self.run = RunFacts(task.id, scratch, screenshots, locks, bool(task.job.timeout), secrets)

    def write(self, output: bytes) -> None:
        write(output)

    def progress(self, steps: list[dict[str, Any]]) -> None:
        self._told.update(steps=steps)

    def test(self, id: str) -> Definition:
        if not self.attended:
            return super().test(id)
        file = self.file(id)
        definition = file.definition
        if why := self.hindrance(file):
            stop = threading.Event()
            timer = threading.Timer(_APPROVAL_WITHIN, stop.set)
            timer.daemon = True
            timer.start()
            question = {"workspace": self.workspace.path, "source": file.source}
            answer = questions.ask(self._task.folder, question | {"content": file.content.hex()}, stop)
            if not (answer and answer["passed"]):
                raise Refused(
                    f"{quoted(id)} {why}, and {'the answer was no' if answer else 'nobody answered'}."
                )
        return definition

    def ask(self, prompt: str, stop: threading.Event) -> Answer:
        answer = questions.ask(self._task.folder, {"prompt": prompt}, stop)
        return Answer(**answer) if answer else Answer(False)

    def notify(self, title: str, body: str) -> None:
        channels, warning = route(self.job.notify_to, self.config)
        topic = f"{self._task.id}-{os.urandom(4).hex()}"  # its own, so that it is never folded into another
        message = outbox.Message(topic, title, "\n".join(filter(None, [warning, body])), False, self._task.id)
        with closing(open_for_writing(self.home)) as db, transaction(db):
            outbox.post(db, message, channels, time.time())
        wake_daemon(self.home, 0)

    def agent_slot(self) -> AgentSlot:
        return AgentSlot(self.home.state, self.config.max_agents)

    def agent(
        self, choice: AgentChoice, prompt: str, write: Callable[[bytes], None], stop: threading.Event
    ) -> RunResult:
        return run_choice(choice, prompt, self.config, self.root, self._task.env, write, stop)
