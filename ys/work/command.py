"""A command that needs more than the runner can give it, such as an --env-file."""

import os
import signal
import tempfile
from typing import NoReturn

from ys.core.job import CommandTarget
from ys.system.programs import CannotStart, locate
from ys.work.assignment import Assignment


def become(target: CommandTarget, task: Assignment) -> NoReturn:
    """Turn this process into the command."""
    argv = target.words()
    program = locate(argv[0], task.cwd, task.env["PATH"])
    with tempfile.TemporaryFile(dir=task.folder) as feed:
        feed.write((task.job.stdin or "").encode())
        feed.seek(0)
        os.dup2(feed.fileno(), 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, argv, task.env)
    except OSError as error:
        raise CannotStart(f"'{argv[0]}' cannot be started: {error.strerror}") from None
