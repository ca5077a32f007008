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


def take(folder: str, facts: Facts) -> int | None:
    """Take the run, and return the journal's descriptor. None if it is taken, or cannot be recorded."""
    prepared = f"{folder}.{os.getpid()}"
    journal = None
    try:
        os.mkdir(prepared, 0o700)
        journal = os.open(f"{prepared}/journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        fcntl.flock(journal, fcntl.LOCK_EX)
        line = _line(facts)
        while line:
            line = line[os.write(journal, line) :]
        os.rename(prepared, folder)
    except OSError:
        if journal is not None:
            os.close(journal)
        with suppress(OSError):
            os.unlink(f"{prepared}/journal")
        with suppress(OSError):
            os.rmdir(prepared)
        return None
    return journal


def append(journal: int, facts: Facts) -> None:
    """Waits out a full disk, since nothing else knows these facts."""
    line = _line(facts)
    while line:
        try:
            line = line[os.write(journal, line) :]
        except OSError:
            time.sleep(1)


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
