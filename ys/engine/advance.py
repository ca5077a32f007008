"""Moving one schedule's cursor, and writing the entries that go with the move."""

from collections.abc import Sequence
from dataclasses import replace

from ys.core.cursor import Cursor, Record, adopt
from ys.core.durations import DAY
from ys.core.plan import Plan, plan
from ys.core.standing import Standing
from ys.core.state import BLOCKED
from ys.engine import hogs
from ys.engine.enter import enter
from ys.engine.settle import cancel, drop_waiting, reconcile
from ys.engine.telling import command, tell_once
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
    result = plan(schedule, _cursor(turn, item, before), going, turn.at, boot)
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


def adopted(turn: Turn, item: Item) -> tuple[Track | None, Track, list[Record]]:
    """The stored track; the track with the schedule's edits taken in; and the entries for that step."""
    before = tracks.load(turn.db, item.id)
    cursor, records = adopt(item.usable(), _cursor(turn, item, before), turn.at)
    return before, Track(cursor, standing_of(item, before, turn.now)), records


def standing_of(item: Item, before: Track | None, now: float) -> Standing:
    revision, digest = item.usable().revision, item.digest
    if before is None:
        return Standing(since=now, revision=revision, digest=digest)
    standing = before.standing
    if standing.digest != digest:
        revision = max(revision, standing.revision + 1)
        standing = replace(standing, revision=revision, digest=digest, problem=None, reason=None)
    return standing if standing.since <= now else replace(standing, since=now)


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


def _cursor(turn: Turn, item: Item, track: Track | None) -> Cursor | None:
    """The stored cursor, which knows of every run whose due time the clock has been set back past."""
    if track and track.cursor.seen <= turn.now:
        return track.cursor
    cursor = track.cursor if track else adopt(item.usable(), None, turn.at)[0]
    spent = {*cursor.spent, *entries.claimed_after(turn.db, item.id, turn.now)}
    if cursor.seen - turn.now > DAY:
        recorded = entries.first_due_after(turn.db, item.id, turn.now)
        resumes = min(cursor.after, recorded - 1) if recorded else cursor.after
        cursor = replace(cursor, high_water=max(cursor.high_water, resumes))
    return replace(cursor, spent=tuple(sorted(spent)))
