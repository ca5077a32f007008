"""A command that needs more than the runner can give it: an --env-file or a --worktree."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import NoReturn

from ys.core.job import CommandTarget
from ys.core.result import RunResult, judge_exit
from ys.system.programs import CannotStart, locate
from ys.worker.assignment import WorkerSpec


def _prepare(argv: list[str], task: WorkerSpec) -> str:
    """Put the job's input on stdin, and find its program."""
    with tempfile.TemporaryFile(dir=task.folder) as feed:
        feed.write((task.job.stdin or "").encode())
        feed.seek(0)
        os.dup2(feed.fileno(), 0)
    return locate(argv[0], task.cwd, task.env["PATH"])


def become(target: CommandTarget, task: WorkerSpec) -> NoReturn:
    """Turn this process into the command."""
    argv = target.words()
    program = _prepare(argv, task)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, argv, task.env)
    except OSError as error:
        raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}") from None


def run(target: CommandTarget, task: WorkerSpec) -> RunResult:
    """Run the command and stay, for there is tidying up to do after it."""
    argv = target.words()
    program = _prepare(argv, task)
    try:
        process = subprocess.Popen(
            argv, executable=program, cwd=task.cwd, env=task.env, start_new_session=True
        )
    except OSError as error:
        raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}") from None
    while process.returncode is None:
        with suppress(KeyboardInterrupt):  # the runner has told the command to end, too
            process.wait()
    return judge_exit(process.returncode, task.job.retry_on)
