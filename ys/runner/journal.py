"""A run's folder, and the journal in which its runner writes what happened.

- A run is taken by renaming a prepared folder to the run's own name. That succeeds once, so a claim can be
  sent to any number of runners and start one job.
- The journal is locked before that rename, so from then on a free lock means that the runner has gone.
- The journal is lines of JSON, only ever appended to. Later keys replace earlier ones.
"""

import fcntl
import json
import os
import time
from contextlib import suppress

Facts = dict[str, object]


def _line(facts: Facts) -> bytes:
    return json.dumps(facts).encode() + b"\n"


class Journal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unwritten = b""

    def note(self, facts: Facts) -> bool:
        """Say whether all is written. What a full disk refuses goes with the next note."""
        self._unwritten += _line(facts) if facts else b""
        with suppress(OSError):
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]
        return not self._unwritten

    def conclude(self, facts: Facts) -> None:
        """Waits out a full disk, since nothing else knows how the run ended."""
        while not self.note(facts):
            facts = {}
            time.sleep(1)

    def close(self) -> None:
        os.close(self._descriptor)


def take(folder: str, facts: Facts) -> Journal | None:
    """Take the run. None if it is taken already, or cannot be recorded."""
    prepared = f"{folder}.{os.getpid()}"
    journal = None
    with suppress(OSError):
        os.mkdir(prepared, 0o700)
        descriptor = os.open(f"{prepared}/journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        journal = Journal(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if journal.note(facts):
            os.rename(prepared, folder)
            return journal
    if journal:
        journal.close()
    with suppress(OSError):
        os.unlink(f"{prepared}/journal")
    with suppress(OSError):
        os.rmdir(prepared)
    return None


def read(folder: str) -> tuple[Facts, bool] | None:
    """The facts so far and whether the runner lives, or None if no runner has taken the run."""
    try:
        with open(f"{folder}/journal", "rb") as journal:
            try:  # before reading, or a runner that ends in between would seem to have been killed
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                alive = False
            except BlockingIOError:
                alive = True
            lines = journal.readlines()
    except FileNotFoundError:
        return None
    facts: Facts = {}
    for line in lines:
        with suppress(ValueError):  # cut short by a crash, or still being written
            facts.update(json.loads(line))
    return facts, alive
