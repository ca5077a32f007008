"""What follows a commit: starting the runs that it claimed and stopping those that it cancelled."""

import threading
import time
from contextlib import suppress

from ys.core.entry import Entry
from ys.engine.observe import sight
from ys.engine.orders import order_for
from ys.engine.turn import Turn
from ys.runner import journal
from ys.runner.attempt import CANCEL
from ys.runner.starter import Starter
from ys.store.home import Home
from ys.system import processes

_stopping: set[str] = set()


def carry_out(turn: Turn, starter: Starter) -> None:
    for entry in turn.stops:
        stop(turn.home, entry)
    for entry, job in turn.starts:
        starter.send(order_for(turn, entry, job, starter.env))


def stop(home: Home, entry: Entry) -> None:
    """Begin to stop a claimed run. Doing so again does no harm."""
    cancelled = {"end": {"status": "cancelled", "reason": "cancelled"}, "ended_at": time.time()}
    taken = journal.take(f"{home.runs}/{entry.id}", cancelled)
    if taken is not None:  # no runner had taken it, and now none can
        taken.close()
        with suppress(OSError):
            (home.wake / entry.id).touch()
        return
    seen = sight(home, entry)
    if seen.orphaned and entry.id not in _stopping:
        _stopping.add(entry.id)
        threading.Thread(target=_stop_orphans, args=(entry.id, seen.facts.get("process"))).start()
    elif seen.entry.status == "running" and "runner" in seen.facts:
        processes.send(seen.facts["runner"], CANCEL)


def _stop_orphans(entry_id: str, process: str | None) -> None:
    processes.stop([process], f"YS_RUN_ID={entry_id}")
    _stopping.discard(entry_id)
