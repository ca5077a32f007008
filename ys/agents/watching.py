"""Following an agent's process to its end, and leaving nothing of it behind."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable

from ys.agents.adapter import Report
from ys.system import processes

LINGER = 30.0
GRACE = 5.0  # less than the runner gives this process
LONGEST_LINE = 16 << 20


class _Lines:
    """Cuts a pipe's bytes into lines of text."""

    def __init__(self, take: Callable[[str], None]) -> None:
        self._take, self._rest = take, bytearray()

    def add(self, chunk: bytes) -> None:
        first, *others = chunk.split(b"\n")
        self._rest += first
        for piece in others:
            self._give()
            self._rest += piece
        if len(self._rest) > LONGEST_LINE:
            self._give()

    def close(self) -> None:
        if self._rest:
            self._give()

    def _give(self) -> None:
        self._take(self._rest.decode("utf-8-sig", "replace").removesuffix("\r"))
        self._rest.clear()


def follow(process: subprocess.Popen[bytes], report: Report, stop: threading.Event) -> int | None:
    """Feed `report` until the agent exits, and give its exit code; None if it is to be stopped."""
    assert process.stdout and process.stderr

    def reader(take: Callable[[str], None]) -> _Lines:
        return _Lines(lambda line: None if report.abandoned else take(line))

    pipes = {process.stdout.fileno(): reader(report.stdout), process.stderr.fileno(): reader(report.stderr)}
    with selectors.DefaultSelector() as selector:
        for descriptor in pipes:
            selector.register(descriptor, selectors.EVENT_READ)

        def read(timeout: float) -> bool:
            ready = selector.select(timeout)
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    pipes[key.fd].add(chunk)
                else:
                    selector.unregister(key.fd)
            return bool(ready)

        working_at = time.monotonic()
        while process.poll() is None and not (stop.is_set() or report.abandoned):
            if not report.final:
                working_at = time.monotonic()
            elif time.monotonic() - working_at > LINGER:
                report.note("stopping", "It is still alive after its final report.")
                break
            read(0.1 if selector.get_map() else 0.01)
        exit_code = process.returncode
        for _ in range(16):  # all that a pipe can hold; a child left behind may write for ever
            if not read(0):
                break
    for lines in pipes.values():
        lines.close()
    return None if report.abandoned else exit_code


def end_all(process: subprocess.Popen[bytes], mark: str) -> None:
    """Stop the agent and all that it started, also what left its process group or its family."""
    group = [member.identity for member in processes.TABLE.processes() if member.group == process.pid]
    try:
        processes.stop(group, mark, grace=GRACE)
    except KeyboardInterrupt:
        processes.stop(group, mark, grace=0)
        raise
