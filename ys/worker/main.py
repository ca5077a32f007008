"""The worker: the program that a runner starts for anything more than a plain command.

It reads its assignment as JSON on stdin, and leaves its Outcome in the run's `report.json`. Before it starts
anything it greets its runner with one line on a pipe, so a worker that ends without that has done nothing.
"""

import importlib
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any

from ys.core.enums import Status
from ys.core.fields import validated
from ys.core.job import CommandTarget, Job, PromptTarget
from ys.core.masking import SHORTEST_IN_MESSAGES
from ys.core.result import RunResult
from ys.errors import Refused
from ys.store.approvals import archived
from ys.store.config import load_config
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.system.programs import CannotStart
from ys.text import printable, quoted, shorten
from ys.worker import command
from ys.worker.assignment import WorkerSpec
from ys.worker.progress import Progress, leave, write
from ys.workspace import checkouts
from ys.workspace.checkouts import Blocked, Deleted
from ys.workspace.environment import full_path, read_env_file, with_env_file


def perform(task: WorkerSpec, progress: Progress) -> RunResult:
    job, target = task.job, task.job.target
    if not (job.worktree or job.subject):
        if isinstance(target, CommandTarget):
            command.become(target, task)
        return _prompt(task)
    # git, and the filters that it starts, may be on the job's PATH or only on the daemon's.
    os.environ["PATH"] = os.pathsep.join([task.env["PATH"], os.environ.get("PATH", os.defpath)])
    workspace = checkouts.of_job(job, task.config)
    with closing(open_for_reading(task.home)) as db:
        if workspace.path in archived(db):
            raise Refused(f"the workspace {quoted(workspace.path)} is archived")
    with ExitStack() as stack:
        commit, root = None, workspace.path
        if job.worktree:
            from ys.worker.worktree import in_worktree

            commit = progress.earlier.get("commit") or workspace.commit_of(job.worktree)
            task, root = stack.enter_context(in_worktree(task, workspace, commit, progress))
        if isinstance(target, CommandTarget):
            return command.run(target, task)
        if isinstance(target, PromptTarget):
            return _prompt(task)
        from ys.worker.steps_job import run_steps

        return run_steps(task, workspace, commit, root, progress)


def _prompt(task: WorkerSpec) -> RunResult:
    from ys.worker.prompt_job import run_prompt

    stop = threading.Event()  # rather than an interrupt, so that its cost and its conversation are still told
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    return run_prompt(task, write, stop)


def _interrupt(_number: int, _frame: object) -> None:
    """Once, so that nothing cuts the tidying up short."""
    _go_on_regardless()
    raise KeyboardInterrupt


def _go_on_regardless() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # children would inherit SIG_IGN


def _load(job: Job) -> None:
    """Import what the job will need, while an import that fails can still do no harm."""
    needs = {"steps_job": job.subject, "prompt_job": job.target.kind == "prompt", "worktree": job.worktree}
    for module in (name for name, needed in needs.items() if needed):
        importlib.import_module(f"ys.worker.{module}")
    if job.env_file:
        importlib.import_module("ys.system.env_file")


def _greet(order: dict[str, Any], values: Iterable[str]) -> None:
    """Tell the runner, once, that ys has loaded, and which values it must mask."""
    if descriptor := order.pop("greeting", None):
        with open(descriptor, "w", encoding="ascii") as pipe:
            print(json.dumps([value for value in values if len(value) >= SHORTEST_IN_MESSAGES]), file=pipe)


def main() -> None:
    order = json.load(sys.stdin)
    home = Home(order["home"])
    folder = home.runs / order["id"]
    progress = Progress(folder)
    job = validated(Job, order["job"])
    _load(job)
    try:
        signal.signal(signal.SIGTERM, _interrupt)
        from_file = read_env_file(full_path(job.env_file)) if job.env_file else {}
        _greet(order, from_file.values())
        env = with_env_file(job, order["env"], from_file)
        config = load_config(home).config
        given = (order["cwd"], env, order["person"], order["approved"])
        outcome = perform(WorkerSpec(order["id"], order["name"], job, home, config, *given), progress)
    except (Refused, CannotStart) as error:
        details = {"state": error.state} if isinstance(error, Blocked | Deleted) else {}
        outcome = RunResult(Status.REFUSED, shorten(printable(str(error)), 2000), details=details)
    except KeyboardInterrupt:
        outcome = RunResult(Status.FAILED, "interrupted")
    except Exception as error:
        traceback.print_exc()
        outcome = RunResult(Status.FAILED, shorten(f"ys met a fault of its own: {error!r}", 2000))
    _go_on_regardless()
    with suppress(BrokenPipeError):  # the runner stops listening when it ends the run
        _greet(order, ())
    if outcome.status != Status.WAITING:
        outcome = outcome._replace(details=progress.details | outcome.details)
    try:
        if home.state.is_dir():  # the run's folder may have been tidied away
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        leave(folder / "report.json", outcome._asdict())
    except OSError as error:  # the exit code still says whether it succeeded
        write(
            f"[ys: {outcome.reason or outcome.status}; no report could be left: {error.strerror}]\n".encode()
        )
    sys.exit(outcome.status != Status.SUCCEEDED)


if __name__ == "__main__":
    main()
