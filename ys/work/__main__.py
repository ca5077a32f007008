"""The worker: the program that a runner starts for anything more than a plain command.

It reads its assignment as JSON on stdin, and leaves its Outcome in the run's `report.json`.
"""

import json
import os
import signal
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import asdict, replace

from ys.core.errors import Refused
from ys.core.fields import validated
from ys.core.job import CommandTarget, Job, PromptTarget
from ys.core.outcome import Outcome
from ys.core.text import printable, quoted, shorten
from ys.store.config import load_config
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.store.workspaces import archived
from ys.system.programs import CannotStart
from ys.work import command, workspaces
from ys.work.assignment import Assignment
from ys.work.place import with_env_file
from ys.work.progress import Progress, write
from ys.work.refusals import Blocked, Deleted


def perform(task: Assignment, progress: Progress) -> Outcome:
    job, target = task.job, task.job.target
    if not (job.worktree or job.subject):
        if isinstance(target, CommandTarget):
            command.become(target, task)
        return _prompt(task)
    # git, and the filters that it starts, may be on the job's PATH or only on the daemon's.
    os.environ["PATH"] = os.pathsep.join([task.env["PATH"], os.environ.get("PATH", os.defpath)])
    workspace = workspaces.of_job(job, task.config)
    with closing(open_for_reading(task.home)) as db:
        if workspace.path in archived(db):
            raise Refused(f"the workspace {quoted(workspace.path)} is archived")
    with ExitStack() as stack:
        commit, root = None, workspace.path
        if job.worktree:
            from ys.work.worktree import in_worktree

            commit = progress.earlier.get("commit") or workspace.commit_of(job.worktree)
            task, root = stack.enter_context(in_worktree(task, workspace, commit, progress))
        if isinstance(target, CommandTarget):
            return command.run(target, task)
        if isinstance(target, PromptTarget):
            return _prompt(task)
        from ys.work.hosting import run_steps

        return run_steps(task, workspace, commit, root, progress)


def _prompt(task: Assignment) -> Outcome:
    from ys.work.prompting import run_prompt

    stop = threading.Event()  # rather than an interrupt, so that its cost and its conversation are still told
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    return run_prompt(task, write, stop)


def _interrupt(_number: int, _frame: object) -> None:
    """Once, so that nothing cuts the tidying up short."""
    _go_on_regardless()
    raise KeyboardInterrupt


def _go_on_regardless() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # children would inherit SIG_IGN


def main() -> None:
    order = json.load(sys.stdin)
    home = Home(order["home"])
    progress = Progress(home.runs / order["id"])
    try:
        signal.signal(signal.SIGTERM, _interrupt)
        job = validated(Job, order["job"])
        env = with_env_file(job, order["env"])
        config = load_config(home).config
        given = (order["cwd"], env, order["person"], order["approved"])
        outcome = perform(Assignment(order["id"], order["name"], job, home, config, *given), progress)
    except (Refused, CannotStart) as error:
        details = {"state": error.state} if isinstance(error, Blocked | Deleted) else {}
        outcome = Outcome("refused", shorten(printable(str(error)), 2000), details=details)
    except KeyboardInterrupt:
        outcome = Outcome("failed", "interrupted")
    _go_on_regardless()
    if outcome.status != "waiting":
        outcome = replace(outcome, details=progress.details | outcome.details)
    (home.runs / order["id"] / "report.json").write_text(json.dumps(asdict(outcome)))
    sys.exit(outcome.status != "succeeded")


main()
