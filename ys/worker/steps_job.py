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
from ys.core.masking import secret_values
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
from ys.worker import checkpoint, questions
from ys.worker.checkpoint import Checkpoint
from ys.worker.spec import Progress, WorkerSpec, write
from ys.workspace.checkouts import Workspace
from ys.workspace.environment import env_file_variables
from ys.workspace.git import git

_APPROVAL_TIMEOUT = 30 * 60


def run_steps(
    spec: WorkerSpec,
    workspace: Workspace,
    commit: str | None,
    root: str,
    progress: Progress,
    resumed: Checkpoint | None,
) -> RunResult:
    """Run a job's test or workflow in `root`, the workspace or the run's worktree, or wait for approval."""
    host = _WorkerHost(spec, workspace, commit, root, progress)
    target = spec.job.target
    assert isinstance(target, SmokeTarget | WorkflowTarget)
    if isinstance(target, SmokeTarget):
        file = host.file(target.test)
        definition = file.definition
        if spec.approved != file.sha256 and (reason := host.why_it_waits(file)):
            check(definition, target.inputs, host)  # nobody is asked to read what could not run
            wanted = {"sha256": file.sha256, "project": workspace.project, "test": file.id}
            wanted |= {"workspace": workspace.path, "ref": spec.job.worktree or ""}
            return RunResult(Status.WAITING, reason, details={"approval": wanted})
        progress.update(workspace=workspace.path, test=file.id, sha256=file.sha256)
    else:
        if resumed:
            if (resumed.workflow, resumed.workspace) != (target.workflow, workspace.path):
                why = "Its schedule now runs something else, or in another place."
                raise checkpoint.cannot_resume(resumed.run, why)
            host.versions = resumed.load_versions(spec.home)
        version = host.version(target.workflow)
        definition = version.definition
        pin = {"version": version.number, "sha256": version.sha256}
        progress.update(workspace=workspace.path, workflow=version.id, **pin)
        progress.update(tests=progress.earlier.get("tests", []))
    try:
        if isinstance(target, SmokeTarget):
            result = engine.run_definition(definition, target.inputs, host)
        else:
            result = _run_workflow(definition, spec, host, resumed)
    finally:
        shutil.rmtree(host.run_facts.scratch, ignore_errors=True)
        if host.run_facts.scratch.exists():
            host.write(os.fsencode(f"[ys: run.dir could not be removed: {host.run_facts.scratch}]\n"))
    return result._replace(retry=result.retry and result.status == Status.FAILED)


def _run_workflow(
    definition: Definition, spec: WorkerSpec, host: "_WorkerHost", resumed: Checkpoint | None
) -> RunResult:
    """Run or resume a workflow, and leave a checkpoint unless it succeeds."""
    scratch = host.run_facts.scratch

    def save(steps: dict[str, Any]) -> None:
        try:
            ignored = host.commit and git(host.root, "ls-files", "-oi", "--exclude-standard", "--directory")
            state = Checkpoint(
                run=spec.id,
                workflow=definition.id,
                versions=host.pins,
                workspace=host.workspace.path,
                root=host.root,
                scratch=str(scratch),
                steps=steps,
                commit=host.commit,
                has_ignored_files=bool(ignored),
            )
            checkpoint.write(spec.folder, state)
        except (OSError, Refused) as error:
            line = f"[ys: the run cannot be resumed, as its state was not stored: {error}]\n"
            host.write(os.fsencode(line))

    checkpoint.discard(spec.folder)
    if resumed:
        checkpoint.restore_scratch(spec.home, resumed, scratch)
    earlier = resumed.saved(host.root, str(scratch)) if resumed else None
    return engine.run_definition(definition, spec.job.inputs, host, earlier, save)


class _WorkerHost(Resolver):
    """The `RunHost` of a real run."""

    def __init__(
        self, spec: WorkerSpec, workspace: Workspace, commit: str | None, root: str, progress: Progress
    ) -> None:
        super().__init__(spec.home, spec.config, spec.job, workspace, commit, spec.env, spec.person)
        self.root, self._spec, self._progress = root, spec, progress
        locks = (spec.folder if spec.job.worktree else spec.home.state) / "locks"
        scratch, screenshots = spec.folder / "scratch", spec.folder / "screenshots"
        secrets = tuple(secret_values(self.job.env, env_file_variables(spec.job)))
        self.run_facts = RunFacts(spec.id, scratch, screenshots, locks, bool(spec.job.timeout), secrets)

    @property
    def pins(self) -> dict[str, dict[str, Any]]:
        """The `version` and `sha256` of each workflow that the run uses."""
        return {id: {"version": each.number, "sha256": each.sha256} for id, each in self.versions.items()}

    def write(self, output: bytes) -> None:
        write(output)

    def progress(self, steps: list[dict[str, Any]]) -> None:
        has_children = len(self.versions) > 1
        self._progress.update(steps=steps, **({"workflows": self.pins} if has_children else {}))

    def tests_started(self, ids: list[str]) -> None:
        self._progress.update(tests=list(dict.fromkeys([*self._progress.details["tests"], *ids])))

    def test(self, id: str) -> Definition:
        if not self.attended:
            return super().test(id)
        file = self.file(id)
        definition = file.definition
        if why := self.why_approval_is_needed(file):
            question = {"workspace": self.workspace.path, "source": file.source}
            question["content"] = file.content.hex()
            deadline = time.monotonic() + _APPROVAL_TIMEOUT
            answer = questions.ask(self._spec.folder, question, lambda: time.monotonic() > deadline)
            if not (answer and answer["passed"]):
                reply = "the answer was no" if answer else "nobody answered"
                raise Refused(f"{quoted(id)} {why}, and {reply}.")
        return definition

    def ask(self, prompt: str, stop: threading.Event) -> Answer:
        answer = questions.ask(self._spec.folder, {"prompt": prompt}, stop.is_set)
        return Answer(**answer) if answer else Answer(False)

    def notify(self, title: str, body: str) -> None:
        channels, warning = route(self.job.notify_to, self.config)
        topic = f"{self._spec.id}-{os.urandom(4).hex()}"  # its own, so that it is never folded into another
        message = outbox.Message(topic, title, "\n".join(filter(None, [warning, body])), False, self._spec.id)
        with closing(open_for_writing(self.home)) as db, transaction(db):
            outbox.post(db, message, channels, time.time())
        wake_daemon(self.home, 0)

    def agent_slot(self) -> AgentSlot:
        return AgentSlot(self.home.state, self.config.max_agents)

    def agent(
        self, choice: AgentChoice, prompt: str, write: Callable[[bytes], None], stop: threading.Event
    ) -> RunResult:
        return run_choice(choice, prompt, self.config, self.root, self._spec.env, write, stop)
