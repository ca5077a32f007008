"""Finding and stopping a job's processes.

A process is known by its identity, `PID:START`, because an id alone may have passed to another process.
The runner imports this module, so it uses the standard library only.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

KILL_AFTER = 10.0


class Process:
    __slots__ = ("group", "identity", "parent", "pid")

    def __init__(self, pid: int, parent: int, group: int, start: str) -> None:
        self.pid, self.parent, self.group = pid, parent, group
        self.identity = f"{pid}:{start}"


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # the process has gone, or is another user's
        return b""


class ProcTable:
    """The live processes, as Linux shows them."""

    def processes(self, pid: int | None = None) -> list[Process]:
        found = []
        for number in [pid] if pid else self._pids():
            fields = _read(f"/proc/{number}/stat").rpartition(b")")[2].split()
            if fields and fields[0] != b"Z":
                found.append(Process(number, int(fields[1]), int(fields[2]), fields[19].decode()))
        return found

    def marked(self, mark: str) -> set[int]:
        return {pid for pid in self._pids() if mark.encode() in _read(f"/proc/{pid}/environ").split(b"\0")}

    def _pids(self) -> list[int]:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]


class PsTable:
    """The live processes, as `ps` shows them on systems without Linux's /proc."""

    def processes(self, pid: int | None = None) -> list[Process]:
        rows = self._ps(*(["-p", str(pid)] if pid else ["-A"]), "-opid=,ppid=,pgid=,stat=,lstart=")
        return [
            Process(int(number), int(parent), int(group), "-".join(start))
            for number, parent, group, state, *start in rows
            if not state.startswith("Z")
        ]

    def marked(self, mark: str) -> set[int]:
        return {int(row[0]) for row in self._ps("axeww", "-o", "pid=,command=") if mark in row}

    def _ps(self, *arguments: str) -> list[list[str]]:
        import subprocess

        steady = {"TZ": "UTC", "LC_ALL": "C"}  # start times must read the same at every call
        output = subprocess.run(["/bin/ps", *arguments], capture_output=True, env=steady).stdout
        return [line.split() for line in output.decode(errors="replace").split("\n") if line[:10].strip()]


TABLE = ProcTable() if sys.platform == "linux" else PsTable()


def identity(pid: int) -> str | None:
    """The identity of the live process with this id."""
    return next((process.identity for process in TABLE.processes(pid)), None)


def send(known: str, number: int) -> bool:
    """Signal the process with this identity, and say whether there was one."""
    pid = int(known.partition(":")[0])
    with suppress(ProcessLookupError, PermissionError):
        if identity(pid) == known:
            os.kill(pid, number)
            return True
    return False


def family(roots: Iterable[str | None], mark: str | None = None, spare: Iterable[int] = ()) -> list[Process]:
    """The processes with these identities or with `mark` (NAME=VALUE) in their environment, and all below.

    The caller is never listed, nor are the processes in `spare` and what is below them.
    """
    identities, spared = set(roots), set(spare)
    marked = TABLE.marked(mark) if mark else set()
    everyone = [process for process in TABLE.processes() if process.pid not in spared]
    below: dict[int, list[Process]] = {}
    for process in everyone:
        below.setdefault(process.parent, []).append(process)
        below.setdefault(process.group, []).append(process)
    found: dict[int, Process] = {}
    pending = [process for process in everyone if process.identity in identities or process.pid in marked]
    while pending:
        process = pending.pop()
        if process.pid not in found:
            found[process.pid] = process
            pending += below.get(process.pid, [])
    found.pop(os.getpid(), None)
    return list(found.values())


def _signal_all(members: list[Process], number: int) -> bool:
    """Signal each member once, and say whether any could be reached.

    A group is signalled as a whole, which also reaches a child forked since the members were listed.
    """
    pids = {member.pid for member in members}
    reached = False
    for target in {-member.group if member.group in pids else member.pid for member in members}:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
            reached = True
    return reached


def stop(
    roots: Iterable[str | None],
    mark: str | None = None,
    *,
    spare: Iterable[int] = (),
    grace: float = KILL_AFTER,
    pause: Callable[[float], object] = time.sleep,
) -> None:
    """Send TERM to a `family`, and KILL to what is left of it after `grace` seconds."""
    known, spared = set(roots), set(spare)

    def alive() -> list[Process]:
        members = family(known, mark, spared)
        known.update(member.identity for member in members)  # an orphan stays a member
        return members

    members = alive()
    _signal_all(members, signal.SIGTERM)
    _signal_all(members, signal.SIGCONT)
    kill_at = time.monotonic() + grace
    wait = 0.01
    # A process stuck in the kernel, as on a dead mount, outlives KILL and is not waited for.
    while members and time.monotonic() < kill_at + KILL_AFTER:
        pause(wait)
        wait = min(wait * 2, 0.25)
        members = alive()
        if time.monotonic() >= kill_at and not _signal_all(members, signal.SIGKILL):
            return
