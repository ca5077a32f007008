"""A schedule's track as it stands now, with its edits and the clock's steps taken in. Writes nothing."""

from dataclasses import replace

from ys.core.cursor import Cursor, Record, adopt
from ys.core.durations import DAY
from ys.core.standing import Standing
from ys.engine.turn import Turn
from ys.store import entries, tracks
from ys.store.book import Item
from ys.store.tracks import Track


def adopted(turn: Turn, item: Item) -> tuple[Track | None, Track, list[Record]]:
    """The stored track; the track with the schedule's edits taken in; and the entries for that step."""
    before = tracks.load(turn.db, item.id)
    cursor, records = adopt(item.usable(), cursor_of(turn, item, before), turn.at)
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


def cursor_of(turn: Turn, item: Item, track: Track | None) -> Cursor | None:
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
