"""A run's folder, and the journal in which its keeper writes what happened.

- Whoever claims a run first prepares its folder as `runs/ID.new`. A keeper starts the job only if it can
  rename that to `runs/ID`, which succeeds once. So deleting files can prevent a start, and never repeat one.
- The journal is locked before that rename, so from then on a free lock means that the keeper has gone.
- Its keeper also locks a byte of `owners.lock`, which shows who owns a run whose folder was deleted.
- The journal is lines of JSON, only ever appended to. Later keys replace earlier ones.
"""

import fcntl
import json
import os
import signal
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

Facts = dict[str, Any]

PREPARED = ".new"
CANCEL = signal.SIGUSR1
"""Makes a keeper look for those of its runs that are to be cancelled."""


def _line(facts: Facts) -> bytes:
    return json.dumps(facts).encode() + b"\n"


def _open(folder: str, flags: int = 0) -> int:
    return os.open(f"{folder}/journal", os.O_WRONLY | os.O_APPEND | flags, 0o600)


def _make_folder(folder: str) -> None:
    """Make a run's folder and `runs/` above it, but never the home itself."""
    for each in (os.path.dirname(folder), folder):
        with suppress(FileExistsError):
            os.mkdir(each, 0o700)


class Journal:
    """The journal of a run that this process has taken. If it is deleted, the next note writes it anew."""

    def __init__(self, folder: str, descriptor: int, facts: Facts) -> None:
        self._folder, self._descriptor, self._facts = folder, descriptor, facts
        self._size = os.fstat(descriptor).st_size
        self._unwritten = b""
        self._later: Facts = {}
        self.was_deleted = False

    def note(self, facts: Facts) -> bool:
        """Append facts, and say whether all is written. What a full disk refuses goes with the next note."""
        facts, self._later = self._later | facts, {}
        self._facts |= facts
        self._unwritten += _line(facts) if facts else b""
        try:
            self.restore()
            while self._unwritten:
                written = os.write(self._descriptor, self._unwritten)
                self._size += written
                self._unwritten = self._unwritten[written:]
        except FileNotFoundError:  # the whole home has been deleted, so nobody is left to read it
            return True
        except OSError:
            return False
        return True

    def remember(self, facts: Facts) -> None:
        """Have facts written with the next note."""
        self._later |= facts

    def restore(self) -> None:
        """Make the folder and the journal again if they were deleted, emptied or overwritten."""
        found = os.fstat(self._descriptor)
        if found.st_nlink and found.st_size == self._size:
            return
        if not found.st_nlink:
            self.was_deleted = True
            _make_folder(self._folder)
            descriptor = _open(self._folder, os.O_CREAT)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.close(self._descriptor)
            self._descriptor = descriptor
        self._size = os.fstat(self._descriptor).st_size
        self._unwritten = b"\n" + _line(self._facts)

    def conclude(self, facts: Facts) -> None:
        """Write the run's end. This waits out a full disk, since nothing else knows how the run ended."""
        while not self.note(facts):
            facts = {}
            time.sleep(1)

    def close(self) -> None:
        """Close the journal, which frees its lock."""
        os.close(self._descriptor)


def prepare(folder: str, facts: Facts, suffix: str = PREPARED) -> None:
    """Make the folder that lets one keeper take the run. Its first line also reserves room on the disk."""
    _make_folder(folder + suffix)
    with open(_open(folder + suffix, os.O_CREAT | os.O_TRUNC), "wb") as journal:
        journal.write(_line(facts))


def is_prepared(folder: str) -> bool:
    """Say whether the run is known not to have been taken yet."""
    return os.path.exists(f"{folder}{PREPARED}/journal")


def take(folder: str, facts: Facts, suffix: str = PREPARED) -> Journal | None:
    """Take a prepared run, to be described by `facts`. None if it has been taken or deleted."""
    try:
        descriptor = _open(folder + suffix)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.rename(folder + suffix, folder)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError | FileNotFoundError) or os.path.exists(folder):
            return None
        raise
    return Journal(folder, descriptor, facts)


def ask_to_cancel(folder: str) -> None:
    """Leave the file that says which of a keeper's runs a cancel is for."""
    _make_folder(folder)
    os.close(os.open(f"{folder}/cancel", os.O_WRONLY | os.O_CREAT, 0o600))


def is_cancelled(folder: str) -> bool:
    """Say whether a cancel has been asked for."""
    return os.path.exists(f"{folder}/cancel")


def read(folder: str) -> tuple[Facts, bool] | None:
    """Return the facts so far and whether the journal is locked, or None if there is no journal."""
    try:
        with open(f"{folder}/journal", "rb") as journal:
            try:  # before reading, or a keeper that ends in between would seem to have been killed
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                alive = False
            except BlockingIOError:
                alive = True
            lines = journal.readlines()
    except (FileNotFoundError, NotADirectoryError):
        return None
    facts: Facts = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # cut short by a crash, or still being written
            facts.update(json.loads(line))
    return facts, alive


_LINUX = sys.platform == "linux"
_FLOCK = struct.Struct("hhqqi4x" if _LINUX else "qqihh")


_owners: dict[str, int] = {}
"""This process's descriptor of each owners.lock. Closing any would drop all of its locks there."""


@contextmanager
def owning(path: str, run_id: str) -> Iterator[None]:
    """Be the run's owner, by locking the byte of the home's owners.lock at the offset that its id spells."""
    if path not in _owners or not os.fstat(_owners[path]).st_nlink:
        _owners[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    descriptor, offset = _owners[path], int(run_id, 16)
    fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, offset)
    try:
        yield
    finally:
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, offset)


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
