"""Running a schedule's past times: choosing them, queueing them, and following them to their end."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ys.app.fleet.sharing import require_scope
from ys.app.runs.follow import refuse_deadlock
from ys.app.schedules.save import sync_state
from ys.app.session import Session, refuse_agent, retried
from ys.core.entry import Entry
from ys.core.enums import Status, Trigger
from ys.core.schedule import Schedule
from ys.core.times.parse import rfc3339
from ys.core.times.period import parse_past
from ys.engine.advance import state_with_edits
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.inspection import current
from ys.engine.requests import request_run
from ys.engine.settle import cancel_backfill, reconcile
from ys.errors import BadValue, Refused, option_name
from ys.options import prefixed
from ys.store import entries, seen, shared
from ys.store.daemon_lock import running_daemon
from ys.store.schedule_file import StoredSchedule
from ys.text import quoted

LIMIT = 10_000
_REMEMBERED = 100_000
_POLL = 0.05


class Selection(NamedTuple):
    """The times of a range that a backfill runs, and those that it leaves out."""

    schedule: Schedule
    times: list[int]
    left_out: list[int]
    runs: Sequence[Entry] = ()
    """One for each of `times`, once they are queued."""


@retried
def backfill(session: Session, reference: str, start: str, end: str, again: bool, dry_run: bool) -> Selection:
    """Queue a run for each of a schedule's times from `start` to `end`, oldest first."""
    ctx = session.reading()
    item = ctx.schedules.find(reference)
    chosen = _select(ctx, item, start, end, again)
    history = entries.of_schedule(ctx.db, item.id, 0)
    oldest = next((entry.created_at for entry in reversed(history) if not entry.is_open), 0)
    pruned = sum(not entry.is_open for entry in history) >= ctx.config.history.entries
    if pruned and not again and chosen.times and chosen.times[0] < oldest:
        since = rfc3339(oldest, chosen.schedule.zone(ctx.zone))
        session.warn(f"The history goes back only to {since}, so an earlier time may have succeeded already.")
    if dry_run or not chosen.times:
        return chosen
    refuse_agent()
    session.connect_for(item.id)
    with session.writing() as ctx:
        require_scope(ctx, item, "run")
        item = ctx.schedules.find(item.id)
        sync_state(ctx, item)
        chosen = _select(ctx, item, start, end, again)
        seen.forget(ctx.db, item.id, seen.Kind.BACKFILLED, map(str, chosen.times))
        seen.trim(ctx.db, item.id, seen.Kind.BACKFILLED, _REMEMBERED)
        runs = [
            request_run(ctx, chosen.schedule, item.name, Trigger.BACKFILL, due_at=due, serial=True)
            for due in chosen.times
        ]
    return chosen._replace(runs=runs)


def _select(ctx: Context, item: StoredSchedule, start: str, end: str, again: bool) -> Selection:
    schedule = item.usable()
    times = _times_in(ctx, item, start, end)
    exact = set(times)
    known = [current(ctx.home, entry) for entry in entries.of_schedule(ctx.db, item.id, 0)]
    covered = {
        entry.due_at
        for entry in known
        if entry.due_at
        and entry.event is None
        and (entry.trigger != Trigger.MANUAL or entry.due_at in exact)
        and (entry.is_open or (entry.status == Status.SUCCEEDED and not again))
    }
    if not again:
        covered.update(map(int, seen.all_of(ctx.db, item.id, seen.Kind.BACKFILLED)))
    near = sorted(covered)
    reach = (schedule.timing.every or 0) // 2  # sleep moves an interval's grid

    def is_covered(due: int) -> bool:
        place = bisect_left(near, due - reach)
        return place < len(near) and near[place] <= due + max(reach - 1, 0)

    return Selection(schedule, [due for due in times if not is_covered(due)], list(filter(is_covered, times)))


def _times_in(ctx: Context, item: StoredSchedule, start: str, end: str) -> list[int]:
    """List the timetable's times in a range, less those that the daemon has yet to deal with."""
    schedule, cursor = item.usable(), state_with_edits(ctx, item)[1].cursor
    timing, zone = schedule.timing, schedule.zone(ctx.zone)
    if timing.polls or not timing.has_timetable:
        why = "polls, and the past cannot be polled" if timing.polls else "has no timetable"
        raise Refused(f"{quoted(item.name)} {why}.", "To repeat one of its runs: ys run rerun RUN")

    def moment(key: str, typed: str, end_of_day: bool) -> int:
        try:
            return parse_past(typed, ctx.now, zone, end_of_day)
        except BadValue as error:
            raise prefixed(option_name(key), error, key) from None

    first, last = moment("from", start, False), moment("to", end, True)
    for key, typed in (("from", start), ("to", end)):
        if moment(key, typed, False) > ctx.now + 1:
            now = rfc3339(ctx.now, zone)
            cause = f"{option_name(key)} {quoted(typed)} is in the future: it is now {now}."
            raise BadValue(cause, "Only past times can be backfilled.", option=key)
    if last < first:
        raise BadValue(f"{option_name('to')} is before {option_name('from')}.", "Swap them.", option="to")
    owed = None if cursor.stopped or cursor.blocked else cursor.first_due(cursor.timetable(ctx.zone), ctx.now)
    last = min(last, int(ctx.now), owed - 1 if owed else last)
    table = cursor.timetable(ctx.zone).reaching_back(first)
    times = list(islice(takewhile(lambda due: due <= last, table.after(first - 1)), LIMIT + 1))
    if len(times) > LIMIT:
        cause = f"That range has more than the limit of {LIMIT:,} times."
        raise BadValue(
            cause, f"Do it in parts: the first can end at {rfc3339(times[-2], zone)}.", option="to"
        )
    return times


@retried
def cancel(session: Session, reference: str) -> list[Entry]:
    """Cancel the times of a schedule's backfill that have not started."""
    session.connect_for(reference)
    with session.writing() as ctx:
        return cancel_backfill(ctx, ctx.schedules.find(reference).id, "cancelled by the user")


def follow_backfill(session: Session, schedule_id: str, queued: Sequence[str] = ()) -> Iterator[Entry]:
    """Yield each run of a schedule's backfill as it ends. With no daemon, start them from here.

    `queued` are runs of it to yield even if they have ended by now.
    """
    open_entries = entries.open_entries(session.db, schedule_id)
    own = set(queued)
    earlier = [
        entry.id for entry in open_entries if entry.trigger == Trigger.BACKFILL and entry.id not in own
    ]
    for run_id in (*earlier, *queued):
        while (entry := entries.get(session.db, run_id)) and entry.is_open:
            refuse_deadlock(session.db, session.config, entry)
            if shared.holds(session.db, schedule_id):
                time.sleep(_POLL * 5)
                session.catch_up()
            elif running_daemon(session.home):
                time.sleep(_POLL)
            else:
                _start_alone(session, entry)
        if entry:
            yield entry


def _start_alone(session: Session, entry: Entry) -> None:
    if current(session.home, entry).status == Status.RUNNING:
        time.sleep(_POLL / 5)
        return
    with session.writing() as ctx:
        reconcile(ctx, entries.with_status(ctx.db, Status.RUNNING))
        claim_admitted(ctx, only=entry.id)
        now = entries.get(ctx.db, entry.id)
    if now and now.status in (Status.QUEUED, Status.WAITING):
        raise Refused(
            f"The backfill is queued, but run {now.id} {now.reason or 'waits behind another'}.",
            "\nOnly the daemon can keep a run waiting. Start it: ys daemon start",
        )
