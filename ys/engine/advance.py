"""Moving one schedule's cursor, and writing the entries that go with the move."""

from collections.abc import Sequence

from ys.core.cursor import Record
from ys.core.plan import Plan, plan
from ys.core.state import BLOCKED
from ys.engine import hogs
from ys.engine.enter import enter
from ys.engine.settle import cancel, drop_waiting, reconcile
from ys.engine.telling import command, tell_once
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
    result = plan(schedule, cursor_of(turn, item, before), going, turn.at, boot)
    for entry in going:
        if entry.id in result.cancel:
            cancel(turn, entry, hogs.REPLACED)
    write(turn, item, before, Track(result.cursor, standing_of(item, before, turn.now)), result.records)
    if result.cursor.blocked:
        body = f"{BLOCKED.capitalize()}. To go on from now:\n{command('resume', item.name)}"
        tell_once(turn, "blocked", Message(item.id, f"{item.name} is blocked", body), schedule)
    if result.records and result.records[-1].behind:
        hogs.tell_of_skips(turn, schedule, going)
    if result.cancel:
        hogs.tell_of_replacements(turn, schedule)
    return result


def write(turn: Turn, item: Item, before: Track | None, track: Track, records: Sequence[Record]) -> None:
    if track != before:
        tracks.save(turn.db, item.id, track)
    if before and track.cursor.expired and not before.cursor.expired:
        drop_waiting(turn, item.id, "its --until time passed before it could start")
    if before and track.cursor.paused and not before.cursor.paused:
        drop_waiting(turn, item.id, "the schedule was paused before it could start")
    if before and before.cursor.blocked and not track.cursor.blocked:
        outbox.forget(turn.db, item.id, "blocked")
    for record in records:
        facts = {name: getattr(record, name) for name in ("reason", "due_at", "count", "serial")}
        details = {"behind": record.behind} if record.behind else {}
        enter(turn, item.usable(), item.name, record.trigger, record.status, details=details, **facts)
    if any(record.status != "queued" for record in records):
        prune_schedule(turn.db, item.id, turn.config.history)


def drop(turn: Turn, schedule_id: str) -> None:
    """Forget a schedule that is no longer in the file. A run that is going goes on."""
    drop_waiting(turn, schedule_id, "the schedule was removed before it could start", manual_too=True)
    tracks.delete(turn.db, schedule_id)
    outbox.forget(turn.db, schedule_id)
    outbox.withdraw_held(turn.db, schedule_id, turn.now)
