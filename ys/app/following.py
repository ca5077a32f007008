"""Staying with a run until it is over."""

import time
from collections.abc import Callable

from ys.app.session import Session
from ys.core.entry import Entry
from ys.core.errors import Refused
from ys.engine.observe import current
from ys.engine.settle import reconcile
from ys.runner.output import Reader
from ys.store import entries, tracks
from ys.store.presence import running_daemon

_POLL = 0.05


def look_up(session: Session, reference: str) -> Entry:
    return current(session.home, entries.find(session.db, reference))


def follow(
    session: Session,
    run_id: str,
    write: Callable[[bytes], object] | None = None,
    watch: Callable[[Entry], object] | None = None,
    settle: bool = True,
) -> Entry:
    """Give `write` the output as it comes and `watch` the entry at each look. Return it as it ended.

    With `settle`, the end and all that follows from it are in the store by then, daemon or no daemon.
    """
    reader = Reader(f"{session.home.runs}/{run_id}")
    while True:
        stored = entries.get(session.db, run_id)
        if stored is None:
            raise Refused(f"Run {run_id} was removed before it started.")
        entry = current(session.home, stored)
        if write and entry.status not in ("queued", "waiting"):
            for chunk in reader.fresh():
                write(chunk)
        if settle and stored.status == "running" != entry.status:
            with session.writing(wait_for_daemon=False) as turn:
                reconcile(turn, filter(None, [entries.get(turn.db, run_id)]))
            continue  # the stored end may differ, if the run was stopped since `stored` was read
        if not entry.is_open:
            return entry
        if entry.status != "running":
            reader = Reader(f"{session.home.runs}/{run_id}")  # its output starts afresh once it is released
        if watch:
            watch(entry)
        time.sleep(_POLL)


def first_run(session: Session, schedule_id: str, known: set[str]) -> Entry:
    """Wait for a schedule's first entry that is not among `known`, a run rather than a missed time."""
    absent = 0.0
    while True:
        recent = entries.of_schedule(session.db, schedule_id, 1)
        if recent and recent[0].id not in known:
            fresh = [
                entry for entry in entries.of_schedule(session.db, schedule_id, 20) if entry.id not in known
            ]
            return next((entry for entry in reversed(fresh) if entry.status != "missed"), fresh[0])
        track = tracks.load(session.db, schedule_id)
        if track is None:
            raise Refused("The schedule was removed before its first run.")
        absent = 0 if running_daemon(session.home) else absent + _POLL
        if absent > 30:  # longer than a restart takes
            raise Refused("The daemon has stopped, so the run will not come. Start it: ys daemon start")
        time.sleep(_POLL)
