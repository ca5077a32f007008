"""Moving one schedule's cursor, and writing the entries that go with the move."""

from collections.abc import Sequence
from dataclasses import replace

from ys.core.cursor import Cursor, Record
from ys.core.entry import Entry
from ys.core.plan import Plan, next_start, plan
from ys.core.schedule import Schedule
from ys.core.state import BLOCKED
from ys.engine import hogs
from ys.engine.enter import enter
from ys.engine.settle import cancel, drop_waiting, finish, reconcile
from ys.engine.telling import command, tell_if_never_ran, tell_once
from ys.engine.tracking import cursor_of, standing_of
from ys.engine.turn import Turn
from ys.store import entries, outbox, tracks
from ys.store.book import Item
from ys.store.outbox import Message
from ys.store.retention import prune_schedule
from ys.store.tracks import Track


def advance(turn: Turn, item: Item, boot: str | None = None) -> Plan:
    """Deal with what is due."""
    schedule = item.usable()
    if going := entries.going(turn.db, item.id, schedule.work):
        reconcile(turn, going)  # a run that has just ended must not make a time be skipped
        going = entries.going(turn.db, item.id, schedule.work)
    before = tracks.load(turn.db, item.id)
    cursor = cursor_of(turn, item, before)
    if cursor and any(entry.is_stalled_time for entry in going):
        going = _supersede_stalled(turn, schedule, cursor, going)
    result = plan(schedule, cursor, going, turn.at, boot)
    for entry in going:
        if entry.id in result.cancel:
            cancel(turn, entry, hogs.REPLACED)
    track = Track(result.cursor, standing_of(item, before, turn.now))
    lost = write(turn, item, before, track, result.records)
    if lost and schedule.timing.once and result.cursor.last_wall and not result.cursor.paused:
        tell_if_never_ran(turn, lost[-1])
    if result.cursor.blocked:
        body = f"{BLOCKED.capitalize()}. To go on from now:\n{command('resume', item.name)}"
        tell_once(turn, "blocked", Message(item.id, f"{item.name} is blocked", body), schedule)
    if result.records and result.records[-1].behind:
        hogs.tell_of_skips(turn, schedule, going)
    if result.cancel:
        hogs.tell_of_replacements(turn, schedule)
    return result


def _supersede_stalled(turn: Turn, schedule: Schedule, cursor: Cursor, going: list[Entry]) -> list[Entry]:
    """Once a later time is due, one that could not be started is missed. Returns the entries still open."""
    due = next_start(schedule, cursor, turn.at)
    if schedule.if_missed == "all" or due is None or due > turn.now:
        return going
    stalled = [entry for entry in going if entry.is_stalled_time and entry.schedule_id == schedule.id]
    for entry in stalled:
        finish(turn, replace(entry, status="missed", reason=f"{entry.reason}, until a later time was due"))
    return [entry for entry in going if entry not in stalled]


def write(
    turn: Turn, item: Item, before: Track | None, track: Track, records: Sequence[Record]
) -> list[Entry]:
    """Store a schedule's track with the entries for its move, and return the missed and skipped ones."""
    written = []
    if track != before:
        tracks.save(turn.db, item.id, track)
    if before and track.cursor.expired and not before.cursor.expired:
        written += drop_waiting(turn, item.id, "its --until time passed before it could start")
    if before and track.cursor.paused and not before.cursor.paused:
        drop_waiting(turn, item.id, "the schedule was paused before it could start")
    if before and before.cursor.blocked and not track.cursor.blocked:
        outbox.forget(turn.db, item.id, "blocked")
    for record in records:
        facts = {name: getattr(record, name) for name in ("reason", "due_at", "count", "serial")}
        details = {"behind": record.behind} if record.behind else {}
        written.append(
            enter(turn, item.usable(), item.name, record.trigger, record.status, details=details, **facts)
        )
    if any(record.status != "queued" for record in records):
        prune_schedule(turn.db, item.id, turn.config.history)
    return [entry for entry in written if entry.status in ("missed", "skipped")]


def drop(turn: Turn, schedule_id: str) -> None:
    """Forget a schedule that was removed, or has long been absent. A run that is going goes on."""
    drop_waiting(turn, schedule_id, "the schedule was removed before it could start", manual_too=True)
    tracks.delete(turn.db, schedule_id)
    outbox.forget(turn.db, schedule_id)
    outbox.withdraw_held(turn.db, schedule_id, turn.now)
