"""Giving running jobs time to clean up before the user's service manager ends and kills them."""

import signal
import time
from contextlib import closing

from ys.core.errors import Refused
from ys.engine.observe import sight
from ys.store import entries
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.system import processes

_LIMIT = 2 * processes.KILL_AFTER + 5


def stop_runs(home: Home) -> list[str]:
    """Send TERM to the runner of each running entry, wait for their ends, and return the entries' ids."""
    with closing(open_for_reading(home)) as db:
        running = [entry for entry in entries.with_status(db, "running") if sight(home, entry).runner]
    for runner in filter(None, {sight(home, entry).runner for entry in running}):
        processes.send(runner, signal.SIGTERM)
    deadline = time.monotonic() + _LIMIT
    while left := [entry.id for entry in running if sight(home, entry).runner]:
        if time.monotonic() > deadline:
            raise Refused(f"These runs have not ended: {', '.join(left)}.")
        time.sleep(0.05)
    return [entry.id for entry in running]
