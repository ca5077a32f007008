"""Bringing state.db in line with the runs' folders, after it was lost or restored from a backup."""

import logging
import os
from dataclasses import replace

from ys.core.cursor import Record, abandon
from ys.core.entry import Entry
from ys.core.text import plural
from ys.engine import queueing
from ys.engine.advance import write
from ys.engine.observe import current
from ys.engine.telling import tell
from ys.engine.turn import Turn
from ys.runner import journal
from ys.store import entries, queue, retention, tracks
from ys.store.database import fact, set_fact
from ys.store.outbox import Message
from ys.system import processes
from ys.system.boot import boot_id

log = logging.getLogger("ys")


def salvage(turn: Turn) -> None:
    """Record the runs whose journals the database lacks, so that none is repeated or overlapped."""
    unknown = set(_folders(turn)) - retention.accounted_for(turn.db)
    found = [entry for name in unknown if "." not in name and (entry := _from_journal(turn, name))]
    due: dict[str, set[int]] = {}
    for entry in sorted(found, key=lambda entry: entry.created_at):
        _take_in(turn, entry)
        if entry.schedule_id and entry.due_at and entry.trigger in ("schedule", "catch-up"):
            due.setdefault(entry.schedule_id, set()).add(entry.due_at)
    for schedule_id, times in due.items():
        _move_past(turn, schedule_id, times)
    recovered = f"Recovered from their folders: {plural(len(found), 'run')}."
    if not fact(turn.db, "salvaged"):
        set_fact(turn.db, "salvaged", "yes")
        if aside := fact(turn.db, "set_aside"):
            _tell_of_loss(turn, f"state.db was damaged, and has been set aside as {aside}", recovered)
        elif found:
            _tell_of_loss(turn, "state.db has vanished", recovered)
    elif found:
        log.warning("state.db is older than runs/, as after a restore. %s", recovered)


def _tell_of_loss(turn: Turn, what: str, recovered: str) -> None:
    body = (
        f"{what}.\n{recovered} Schedules go on from now. The queue and the approvals start empty.\nys doctor"
    )
    tell(turn, Message("state.db", "ys has lost its history", body))


def _folders(turn: Turn) -> list[str]:
    return os.listdir(turn.home.runs) if turn.home.runs.is_dir() else []


def _from_journal(turn: Turn, run_id: str) -> Entry | None:
    """The run in this folder as if it were still claimed, unless it never got as far as its job."""
    try:
        facts, _ = journal.read(f"{turn.home.runs}/{run_id}") or ({}, False)
        if "entry" not in facts or facts.get("end", {}).get("status") in ("waiting", "queued"):
            return None
        entry = entries.get(turn.db, run_id) or Entry(id=run_id, status="running", **facts["entry"])
        if not entry.is_open:
            return None
        claim = {"boot": boot_id()} | facts.get("claim", {})
        entry = replace(entry, status="running", reason=None, memo=entry.memo | claim)
        current(turn.home, entry)  # fails here, if it ever will
    except (OSError, TypeError, ValueError, LookupError) as error:
        log.warning("cannot read the journal of run %s: %r", run_id, error)
        return None
    return entry


def _take_in(turn: Turn, entry: Entry) -> None:
    """One that is over is recorded quietly, as the user has been notified of it at the time."""
    if not entries.get(turn.db, entry.id):
        entries.add(turn.db, entry)
    entries.update(turn.db, entry)
    if item := queue.get(turn.db, entry.details.get("item", "")):
        attempts = item.attempts + (item.entry_id != entry.id)
        queue.update(turn.db, item._replace(state="running", entry_id=entry.id, attempts=attempts))
    if not (now := current(turn.home, entry)).is_open:
        entries.update(turn.db, now)
        queueing.run_ended(turn, now)


def _move_past(turn: Turn, schedule_id: str, ran: set[int]) -> None:
    """Move a cursor past the newest time that ran. An earlier one with no journal may have run too."""
    item, before = turn.book.items.get(schedule_id), tracks.load(turn.db, schedule_id)
    if not before:
        return
    cursor = replace(before.cursor, spent=tuple(sorted({*before.cursor.spent, *ran})))
    records: list[Record] = []
    if item and item.schedule and before.cursor.after < max(ran) <= turn.now:
        reason = "state.db was restored from before this time, and no journal of it is left"
        cursor, records = abandon(cursor, replace(turn.at, now=max(ran)), reason)
        cursor = cursor.past(max(ran), cursor.timetable(turn.zone))
    if item:
        write(turn, item, before, before._replace(cursor=cursor), records)
    else:
        tracks.save(turn.db, schedule_id, before._replace(cursor=cursor))


def sweep(turn: Turn) -> None:
    """Delete the folders that were prepared for a claim that was never committed, or is over."""
    for name in _folders(turn):
        run_id, dot, suffix = name.partition(".")
        if not dot or not (suffix.isdigit() or dot + suffix == journal.PREPARED):
            continue
        entry = entries.get(turn.db, run_id)
        in_use = processes.identity(int(suffix)) if suffix.isdigit() else entry and entry.status == "running"
        if not in_use:
            retention.delete_output(turn.home, [name])
