"""The worker: the program that a keeper starts for anything more than a plain command.

It reads a JSON request on stdin, and writes a `RunResult` to the run's `report.json`. Before it starts
anything it greets its keeper with one line on a pipe, so a worker that ends without that has done nothing.
"""

import importlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

from ys.core.enums import Status
from ys.core.fields import from_stored
from ys.core.job import CommandTarget, Job, PromptTarget
from ys.core.masking import secret_values
from ys.core.result import RunResult, judge_exit
from ys.errors import Refused
from ys.store.approvals import archived
from ys.store.config import load_config
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.system.programs import CannotStart, locate
from ys.text import printable, quoted, shorten
from ys.worker.spec import Progress, WorkerSpec, write, write_json
from ys.workspace import checkouts
from ys.workspace.checkouts import Blocked, Deleted
from ys.workspace.environment import env_file_variables, with_env_file
from ys.workspace.git import without_checkout_variables


def _perform(spec: WorkerSpec, progress: Progress) -> RunResult:
    job, target = spec.job, spec.job.target
    if not (job.worktree or job.subject):
        if isinstance(target, CommandTarget):
            _exec_command(target, spec)
        return _run_prompt(spec)
    # git, and the filters that it starts, may be on the job's PATH or only on the daemon's.
    os.environ["PATH"] = os.pathsep.join([spec.env["PATH"], os.environ.get("PATH", os.defpath)])
    workspace = checkouts.of_job(job, spec.config)
    with closing(open_for_reading(spec.home)) as db:
        if workspace.path in archived(db):
            raise Refused(f"the workspace {quoted(workspace.path)} is archived")
    with ExitStack() as stack:
        commit, root, resumed = None, workspace.path, None
        if spec.resume:
            from ys.worker import checkpoint

            resumed = checkpoint.read(spec.home, spec.resume)
        if job.worktree:
            from ys.workspace.worktree import fresh_worktree

            commit = resumed.commit if resumed else progress.earlier.get("commit")
            commit = commit or workspace.commit_of(job.worktree)
            owner = (resumed and resumed.worktree_owner) or spec.id
            worktree = fresh_worktree(workspace, commit, spec.home.state, owner, progress.update, write)
            root = stack.enter_context(worktree)
            spec = _moved_into(root, workspace.subfolder(spec.cwd) or ".", spec)
        if isinstance(target, CommandTarget):
            return _run_command(target, spec)
        if isinstance(target, PromptTarget):
            return _run_prompt(spec)
        from ys.worker.steps_job import run_steps

        return run_steps(spec, workspace, commit, root, progress, resumed)


def _moved_into(worktree: str, subfolder: str, spec: WorkerSpec) -> WorkerSpec:
    cwd = os.path.normpath(os.path.join(worktree, subfolder))
    if not os.path.isdir(cwd):
        raise Refused(f"the folder {quoted(subfolder)} is not in {quoted(spec.job.worktree)}")
    return replace(spec, cwd=cwd, env=without_checkout_variables(spec.env) | {"PWD": cwd})


@contextmanager
def _starting(argv: list[str], spec: WorkerSpec) -> Iterator[str]:
    """Put the job's input on stdin and give its program. An OSError in the block becomes CannotStart."""
    with tempfile.TemporaryFile(dir=spec.folder) as stdin:
        stdin.write((spec.job.stdin or "").encode())
        stdin.seek(0)
        os.dup2(stdin.fileno(), 0)
    program = locate(argv[0], spec.cwd, spec.env["PATH"])
    try:
        yield program
    except OSError as error:
        raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}") from None


def _exec_command(target: CommandTarget, spec: WorkerSpec) -> NoReturn:
    """Replace this process with the command."""
    with _starting(argv := target.words(), spec) as program:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, argv, spec.env)


def _run_command(target: CommandTarget, spec: WorkerSpec) -> RunResult:
    """Run the command as a child, so that its worktree can be cleaned up after it."""
    with _starting(argv := target.words(), spec) as program:
        child = subprocess.Popen(argv, executable=program, cwd=spec.cwd, env=spec.env, start_new_session=True)
    while child.returncode is None:
        with suppress(KeyboardInterrupt):  # the keeper has signalled the command, too
            child.wait()
    return judge_exit(child.returncode, spec.job.retry_on, spec.job.ok_exit)


def _run_prompt(spec: WorkerSpec) -> RunResult:
    from ys.agents.prompts import run_prompt

    assert isinstance(spec.job.target, PromptTarget)
    stop = threading.Event()  # rather than an interrupt, so that its cost and conversation are still reported
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    result = run_prompt(spec.job.target, spec.config, spec.home.state, spec.cwd, spec.env, write, stop)
    if spec.job.worktree and (resume := result.details["resume"]):
        # A clean worktree is removed, and some agents find a conversation only from its folder.
        resume = f"mkdir -p {shlex.quote(spec.cwd)} && {resume}"
        return result._replace(details=result.details | {"resume": resume})
    return result


def _interrupt(_number: int, _frame: object) -> None:
    """Turn the first TERM into a KeyboardInterrupt, and ignore later ones so that the cleanup can finish."""
    _ignore_term()
    raise KeyboardInterrupt


def _ignore_term() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # children would inherit SIG_IGN


def _preload(job: Job) -> None:
    """Import what the job will need, while an import that fails can still do no harm."""
    if job.subject:
        importlib.import_module("ys.worker.steps_job")
    if job.target.kind == "prompt":
        importlib.import_module("ys.agents.prompts")
    if job.worktree:
        importlib.import_module("ys.workspace.worktree")
    if job.env_file:
        importlib.import_module("ys.system.env_file")


def _greet(request: dict[str, Any], secrets: list[str]) -> None:
    """Write to the keeper, once, that ys has loaded and which values it must mask."""
    if descriptor := request.pop("greeting", None):
        with open(descriptor, "w", encoding="ascii") as pipe:
            print(json.dumps(secrets), file=pipe)


def main() -> None:
    """Do the run that stdin describes, and exit 0 only if it succeeded."""
    request = json.load(sys.stdin)
    home = Home(request["home"])
    folder = home.runs / request["id"]
    progress = Progress(folder)
    job = from_stored(Job, request["job"])
    _preload(job)
    try:
        signal.signal(signal.SIGTERM, _interrupt)
        from_file = env_file_variables(job)
        _greet(request, secret_values({}, from_file))
        env = with_env_file(job, request["env"], from_file)
        config = load_config(home).config
        spec = WorkerSpec(
            id=request["id"],
            job=job,
            home=home,
            config=config,
            cwd=request["cwd"],
            env=env,
            person=request["person"],
            approved=request["approved"],
            resume=request.get("resume"),  # an older daemon sends none
        )
        result = _perform(spec, progress)
    except (Refused, CannotStart) as error:
        details = {"state": error.state} if isinstance(error, Blocked | Deleted) else {}
        result = RunResult(Status.REFUSED, shorten(printable(str(error)), 2000), details=details)
    except KeyboardInterrupt:
        result = RunResult(Status.FAILED, "interrupted")
    except Exception as error:
        traceback.print_exc()
        result = RunResult(Status.FAILED, shorten(f"ys met a fault of its own: {error!r}", 2000))
    _ignore_term()
    with suppress(BrokenPipeError):  # the keeper stops listening when it ends the run
        _greet(request, [])
    if result.status != Status.WAITING:
        result = result._replace(details=progress.details | result.details)
    try:
        if home.state.is_dir():  # the run's folder may have been deleted
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_json(folder / "report.json", result._asdict())
    except OSError as error:  # the exit code still says whether it succeeded
        write(f"[ys: {result.reason or result.status}; no report could be left: {error.strerror}]\n".encode())
    sys.exit(result.status != Status.SUCCEEDED)


if __name__ == "__main__":
    main()
