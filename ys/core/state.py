"""The one word that says how a schedule stands, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from ys.core.cursor import Cursor, Moment
from ys.core.durations import HOUR, compact
from ys.core.entry import Entry
from ys.core.plan import BACKLOG_LIMIT, next_start
from ys.core.schedule import Schedule
from ys.core.standing import Standing
from ys.core.times.typed import rfc3339

HELD_TOO_LONG = HOUR
IN_A_ROW = 3
BLOCKED = f"more than {BACKLOG_LIMIT:,} times are overdue, too many to run them all"


class State(NamedTuple):
    word: str
    reason: str | None = None
    attention: bool = False


def state_of(
    schedule: Schedule,
    cursor: Cursor,
    standing: Standing,
    going: Sequence[Entry],
    recent: Sequence[Entry],
    at: Moment,
) -> State:
    """`going` holds its open entries, oldest first; `recent` its last few, newest first."""
    state = _state(schedule, cursor, standing, going, recent, at)
    if state.attention or state.word == "done":
        return state
    if trouble := held_too_long(schedule, cursor, going, at) or silence(schedule, standing, at.now):
        return State(state.word, trouble, True)
    if (run := hog(going, recent)) and (age := at.now - (run.started_at or at.now)) >= HELD_TOO_LONG:
        return State(
            state.word, f"run {run.id} has been going for {compact(age, 2)}, and times are skipped", True
        )
    return state


def hog(going: Sequence[Entry], recent: Sequence[Entry]) -> Entry | None:
    """The running run that has made the last few times be skipped."""
    behind = [entry.details.get("behind") for entry in recent[:IN_A_ROW]]
    return next((run for run in going if run.status == "running" and behind.count(run.id) == IN_A_ROW), None)


def held_too_long(schedule: Schedule, cursor: Cursor, going: Sequence[Entry], at: Moment) -> str | None:
    for entry in going:
        # A backlog of catch-ups is not held while it moves.
        moved = going[0].started_at if any(each.trigger == "catch-up" for each in (going[0], entry)) else None
        if entry.status == "queued" and at.now - max(entry.created_at, moved or 0) >= HELD_TOO_LONG:
            why = entry.reason or f"waits behind run {going[0].id}"
            return f"run {entry.id} has been held for {compact(at.now - entry.created_at, 2)}: it {why}"
    if going and schedule.if_running == "defer" and not (cursor.paused or cursor.halted):
        due = next_start(schedule, cursor, at)
        if due and at.now - due >= HELD_TOO_LONG:
            return f"a time has been held for {compact(at.now - due, 2)}: it waits behind run {going[0].id}"
    return None


def silence(schedule: Schedule, standing: Standing, now: float) -> str | None:
    if schedule.alert_after and now - standing.since >= schedule.alert_after:
        return f"no success for {compact(now - standing.since, 2)}"
    return None


def _state(
    schedule: Schedule,
    cursor: Cursor,
    standing: Standing,
    going: Sequence[Entry],
    recent: Sequence[Entry],
    at: Moment,
) -> State:
    if unread := next((entry for entry in going if entry.awaits_approval), None):
        return State("needs-approval", unread.reason, True)
    if cursor.halted:
        return State("off", "switched off by --pause-after, as it kept failing", True)
    if cursor.blocked:
        return State("blocked", BLOCKED, True)
    if cursor.paused and not cursor.expired:
        resumes = schedule.resumes_at(at.zone)
        return State(
            "off", "paused" + (f" until {rfc3339(resumes, schedule.zone(at.zone))}" if resumes else "")
        )
    if going:
        return State("running", going[0].reason)
    until = cursor.timetable(at.zone).until
    if cursor.expired or (until is not None and int(at.now) > until):
        return State("expired", "its --until time has passed")
    if standing.problem:
        return State(standing.problem, standing.reason, True)
    if schedule.timing.on_start or next_start(schedule, cursor, at) is not None:
        return State("on")
    if not schedule.timing.once:
        return State("done", "it has had all its times")
    if not (cursor.last_wall or cursor.spent):
        return State("missed", "its time passed while it was off, or before it was saved")
    if recent and recent[0].status == "refused":
        return State("refused", recent[0].reason, True)
    if recent and recent[0].status in ("missed", "skipped"):
        return State("missed", recent[0].reason)
    return State("done", "it has had its time")
