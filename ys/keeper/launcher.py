"""A small process that starts a runner for each order on its stdin, and ends when that closes.

A line is an order in JSON, or the number of runs to expect within seconds. Forking costs far less than
starting Python, and forking ahead takes even that off the way from a due time to its job. Every module of
ys that a runner needs is imported by now, so a runner survives an upgrade of the package under it.
"""

import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
import time
import traceback

from ys.keeper.attempt import Signals
from ys.keeper.run import run
from ys.system import processes
from ys.system.programs import locate

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_LONGEST_ORDER = 65536
_SPARES_WAIT = 15.0
_LULL = 0.05
"""Forking waits this long after an order, so as not to compete with the start of its job."""


class Spares:
    """Runners that wait on one socket, which gives each message to one of them. Linux has such sockets.

    An order that is lost with its spare leaves its run prepared, and that is queued again.
    """

    def __init__(self) -> None:
        self.ends: tuple[socket.socket, ...] = ()
        self._idle = self._to_fork = 0
        self._fork_at = self._dismiss_at = 0.0

    def expect(self, count: int) -> None:
        if count > self._idle + self._to_fork and sys.platform == "linux":
            self.dismiss()
            self.ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self.ends[0].settimeout(1)
            self._to_fork = count
        self._dismiss_at = time.monotonic() + _SPARES_WAIT

    def patience(self) -> float | None:
        """How long until there is something to `tend`."""
        moment = self._fork_at if self._to_fork else self._dismiss_at
        return max(moment - time.monotonic(), 0) if self.ends else None

    def tend(self) -> None:
        if not self._to_fork:
            self.dismiss()
            return
        fork_runner(self, None)
        self._idle += 1
        self._to_fork -= 1
        if not self._to_fork:
            self.ends[1].close()  # so that sending fails once no spare is left alive

    def hand(self, spec: bytes) -> bool:
        """Say whether a spare has been given the order."""
        self._fork_at = time.monotonic() + _LULL
        if not self._idle or len(spec) > _LONGEST_ORDER:
            return False
        try:
            self.ends[0].send(spec)
        except OSError:
            self.dismiss()
            return False
        self._idle -= 1
        return True

    def dismiss(self) -> None:
        for end in self.ends:
            end.close()
        self.ends, self._idle, self._to_fork = (), 0, 0


def fork_runner(spares: Spares, spec: bytes | None) -> None:
    """Without an order, the runner is a spare."""
    if os.fork():
        return
    try:
        os.setsid()
        os.close(0)  # or an order for a launcher that has died would seem to have been delivered
        os.open(os.devnull, os.O_RDONLY)
        if _prctl:  # orphans of the job stay below the runner, where a cancel finds them
            _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        signals = Signals()
        if spec is None:
            spares.ends[0].close()
            _warm_up()
            spec = spares.ends[1].recv(_LONGEST_ORDER)
        spares.dismiss()
        if spec:
            parsed = json.loads(spec)
            nothing = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):
                os.dup2(nothing, stream)
            run(parsed, signals)
    except Exception:  # until it has a run, its stderr is the daemon's log
        traceback.print_exc()
    finally:
        os._exit(0)


def _warm_up() -> None:
    """Most of a new runner's time goes on page faults, and these calls take many of them in advance."""
    facts = {
        "runner": processes.identity(os.getpid()),
        "at": time.time(),
        "env": dict(os.environ),
        "list": [1],
    }
    json.loads(json.dumps(facts).encode())
    locate(sys.executable, "/", "")


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    gc.freeze()  # so that runners go on sharing these pages
    spares, unread = Spares(), b""
    while True:
        try:
            if not select.select([0], [], [], spares.patience())[0]:
                spares.tend()
                continue
            if not (data := os.read(0, 65536)):
                spares.dismiss()
                return
            *lines, unread = (unread + data).split(b"\n")
            for line in lines:
                if line.isdigit():
                    spares.expect(int(line))
                elif not spares.hand(line):
                    fork_runner(spares, line)
        except OSError as error:  # the runs stay prepared, and are queued again
            spares.dismiss()
            print(f"ys: cannot start a runner: {error.strerror}", file=sys.stderr, flush=True)
