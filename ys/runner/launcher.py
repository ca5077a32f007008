"""A small process that forks a runner for each line of JSON on its stdin, and ends when that closes.

Forking it costs far less than starting Python. Every module of ys that a runner needs is imported by now,
so a runner survives an upgrade of the package under it.
"""

import ctypes
import gc
import json
import os
import signal
import sys

from ys.runner.run import run

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    nothing = os.open(os.devnull, os.O_RDWR)
    gc.freeze()  # so that runners go on sharing these pages
    for line in sys.stdin.buffer:
        try:
            if line.endswith(b"\n") and os.fork() == 0:
                _become_runner(line, nothing)
        except OSError as error:  # the claim is sent again at the next heartbeat
            print(f"ys: cannot start a runner: {error.strerror}", file=sys.stderr, flush=True)


def _become_runner(line: bytes, nothing: int) -> None:
    try:
        os.setsid()
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        if _prctl:  # orphans of the job stay below the runner, where a cancel finds them
            _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        run(json.loads(line))
    finally:
        os._exit(0)
