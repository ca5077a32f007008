"""Which process owns a run, known from a lock outside `runs/`, where tidying up does not reach.

A runner locks one byte of the home's `runs.lock`, at the offset that the run's id spells. The system names
the holder of such a lock and frees it when that process ends. A copy of the home has no holders.
"""

import fcntl
import os
import struct
import sys

_LINUX = sys.platform == "linux"
_FLOCK = struct.Struct("hhqqi4x" if _LINUX else "qqihh")


def own(path: str, run_id: str) -> None:
    """Own the run for the life of this process."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, int(run_id, 16))


def owner(path: str | os.PathLike[str], run_id: str) -> int | None:
    """Return the id of the process that owns the run. An owner must not ask: closing drops its lock."""
    kind, start = fcntl.F_WRLCK, int(run_id, 16)
    question = (kind, os.SEEK_SET, start, 1, 0) if _LINUX else (start, 1, 0, kind, os.SEEK_SET)
    try:
        with open(path, "rb", buffering=0) as file:
            answer = _FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(*question)))
    except FileNotFoundError:
        return None
    kind, pid = (answer[0], answer[4]) if _LINUX else (answer[3], answer[2])
    return int(pid) if kind != fcntl.F_UNLCK and pid > 0 else None
