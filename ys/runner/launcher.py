"""A small process that starts a runner for each order on its stdin, and ends when that closes.

A line is an order in JSON, or the number of runs to expect within seconds. Forking costs far less than
starting Python, and forking ahead takes even that off the way from a due time to its job. Every module of
ys that a runner needs is imported by now, so a runner survives an upgrade of the package under it.
"""

import gc
import os
import select
import signal
import sys

from ys.runner.forking import Spares, fork_runner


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
