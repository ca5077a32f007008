"""The one function that decides what becomes of due times.

Start-up, waking, a reload and the timer all go through `plan`. Its caller writes the records and the
cursor in one transaction, which keeps these true:

- The cursor passes a due time only together with a record of it. Times in a pause have none.
- A due time that ran is behind the cursor or among its `spent` times, so it is never planned again.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ys.core.cursor import Cursor, Moment, Record, abandon, adopt, missed
from ys.core.durations import compact
from ys.core.entry import Entry, Trigger
from ys.core.overlap import overlap
from ys.core.schedule import Schedule
from ys.core.times.timetable import Span, Timetable
from ys.core.times.typed import instant

BACKLOG_LIMIT = 10_000


@dataclass
class Plan:
    cursor: Cursor
    records: list[Record] = field(default_factory=list)
    cancel: list[str] = field(default_factory=list)
    held_behind: Entry | None = None
    """The run whose end a deferred time waits for."""
    wake_at: float | None = None
    """When to plan again."""


def plan(
    schedule: Schedule, cursor: Cursor | None, going: Sequence[Entry], at: Moment, boot: str | None = None
) -> Plan:
    """`boot` names the current boot in the daemon's first pass, and is None in later ones."""
    result = Plan(*adopt(schedule, cursor, at))
    table = result.cursor.timetable(at.zone)
    if table.until is not None and int(at.now) > table.until:
        _expire(result, table.until, at)
        return result
    wakes: list[int | None] = [None if table.until is None else table.until + 1]
    if result.cursor.paused:
        wakes.append(schedule.resumes_at(at.zone))
    elif not (result.cursor.halted or result.cursor.blocked or result.cursor.expired):
        _fire(result, schedule, table, going, at)
        if boot and schedule.timing.on_start:
            _fire_on_start(result, schedule, table, going, at, boot)
        if not (result.held_behind or result.cursor.blocked):
            wakes.append(next_start(schedule, result.cursor, at))
    result.wake_at = min((wake for wake in wakes if wake is not None), default=None)
    return result


def next_start(schedule: Schedule, cursor: Cursor, at: Moment) -> int | None:
    """When the first due time not yet dealt with starts, jitter included. It may be in the past."""
    table = cursor.timetable(at.zone)
    due = cursor.first_due(table, at.now)
    return None if due is None else delayed(schedule, table, due)


def delayed(schedule: Schedule, table: Timetable, due: int) -> int:
    """A due time with its jitter, which never reaches the next due time or passes --until."""
    room = schedule.timing.jitter
    if not room:
        return due
    if following := table.next(due):
        room = min(room, following - due)
    if table.until is not None:
        room = min(room, table.until - due)
    return due + zlib.crc32(f"{schedule.id} {due}".encode()) % max(room, 1)


def _expire(result: Plan, until: int, at: Moment) -> None:
    if not result.cursor.expired:
        cursor, lost = abandon(result.cursor, at, "the schedule had ended before this time was seen")
        result.cursor = replace(cursor, expired=True, seen=max(cursor.seen, at.now))
        result.records += [*lost, Record("expired", until, "its --until time has passed")]


def _fire(result: Plan, schedule: Schedule, table: Timetable, going: Sequence[Entry], at: Moment) -> None:
    cursor = result.cursor
    first_start = next_start(schedule, cursor, at)
    if first_start is None or first_start > at.now:
        return
    keep = BACKLOG_LIMIT + 1 if schedule.if_missed == "all" else at.missed_entries + 1
    span = cursor.overdue(table, at.now, at.now, keep)
    if delayed(schedule, table, span.newest[-1]) > at.now:
        span = cursor.overdue(table, at.now, span.newest[-1] - 1, keep)
    seen = max(cursor.seen, at.now)
    if schedule.if_missed == "all" and span.count > BACKLOG_LIMIT:
        result.cursor = replace(cursor, blocked=True, seen=seen)
        return
    _decide(result, schedule, table, span, going, at)
    if not result.held_behind:
        regrid = schedule.timing.every and int(at.now - first_start) > schedule.grace
        anchor = int(at.now) if regrid else cursor.anchor
        result.cursor = replace(cursor.past(span.newest[-1], table), seen=seen, anchor=anchor)


def _decide(
    result: Plan, schedule: Schedule, table: Timetable, span: Span, going: Sequence[Entry], at: Moment
) -> None:
    """The missed rule first, the overlap rule second."""

    def lateness(due: int) -> int:
        return int(at.now - delayed(schedule, table, due))

    def trigger(due: int) -> Trigger:
        return "catch-up" if lateness(due) > schedule.grace else "schedule"

    newest = span.newest[-1]
    if schedule.if_missed == "all":
        behind = any(e.is_stalled_time or (e.trigger, e.status) == ("catch-up", "queued") for e in going)
        if span.count > 1 or trigger(newest) == "catch-up" or (behind and len(going) < BACKLOG_LIMIT):
            result.records += [Record("queued", due, None, trigger(due), serial=True) for due in span.newest]
            return
    verdict = overlap(schedule, going)
    if verdict.action == "hold":
        result.held_behind = verdict.behind
        return
    result.records += missed(span, "a later time was also due when it was seen", at.missed_entries, spare=1)
    if schedule.if_missed == "skip" and trigger(newest) == "catch-up":
        late = f"seen {compact(lateness(newest), 2)} late, past the grace of {compact(schedule.grace)}"
        result.records.append(Record("missed", newest, late))
    else:
        _start(result, schedule, going, newest, trigger(newest))


def _start(result: Plan, schedule: Schedule, going: Sequence[Entry], due: int, trigger: Trigger) -> bool:
    verdict = overlap(schedule, going)
    if verdict.behind and verdict.action == "skip":
        result.records.append(Record("skipped", due, verdict.reason, trigger, behind=verdict.behind.id))
        return False
    result.cancel += verdict.cancel
    result.records.append(Record("queued", due, None, trigger, serial=schedule.if_running != "allow"))
    return True


def _fire_on_start(
    result: Plan, schedule: Schedule, table: Timetable, going: Sequence[Entry], at: Moment, boot: str
) -> None:
    cursor, timing = result.cursor, schedule.timing
    if timing.start and at.now < instant(timing.start, table.zone):
        return
    if timing.cooldown == "boot":
        if cursor.started_boot == boot:
            return
    elif cursor.started_at and max(at.now - cursor.started_at, 0) < timing.cooldown:
        return
    if any(record.status == "queued" for record in result.records):
        result.records.append(Record("skipped", int(at.now), "a due time started a run as well", "start"))
    elif _start(result, schedule, going, int(at.now), "start"):
        result.cursor = replace(cursor, started_at=at.now, started_boot=boot, seen=max(cursor.seen, at.now))
