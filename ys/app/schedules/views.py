"""Schedules as they stand now: their state, next times and last entries."""

import os
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from zoneinfo import ZoneInfo

from ys.core.cursor import Cursor, resumed_at
from ys.core.entry import Entry
from ys.core.enums import State
from ys.core.health import Health, StateInfo, state_of
from ys.core.job import WorkflowTarget
from ys.core.plan import delayed
from ys.engine.advance import state_with_edits
from ys.engine.context import Context
from ys.engine.inspection import current
from ys.store import entries, schedule_state, timeline
from ys.store.database import snapshot
from ys.store.home import Home
from ys.store.schedule_file import StoredSchedule
from ys.workspace.environment import full_path

RECENT = 5


@dataclass(frozen=True)
class View:
    """A schedule with its state and recent history."""

    item: StoredSchedule
    state: StateInfo
    zone: ZoneInfo
    recent: list[Entry]
    """Newest first. In a listing, an idle schedule has only its newest."""
    outcomes: list[str]
    """The statuses of the last few entries, newest first."""
    cursor: Cursor | None = None
    health: Health | None = None
    """Both are None for an entry that is invalid, or whose state cannot be read."""
    now: float = 0

    @property
    def when(self) -> str | None:
        return self.cursor.timing.in_words(self.zone) if self.cursor else None

    @property
    def enabled(self) -> bool:
        return bool(self.cursor and not self.cursor.paused and not self.cursor.halted)

    def upcoming(self, count: int) -> list[int]:
        """List the next due times. One that is overdue is listed only if no other is to come."""
        schedule, cursor = self.item.schedule, self.cursor
        if not schedule or not cursor or cursor.halted or cursor.blocked or cursor.expired:
            return []
        if cursor.paused:
            resumes = schedule.resumes_at(self.zone)
            if resumes is None:
                return []
            cursor = resumed_at(cursor, resumes, self.zone)
        table = cursor.timetable(self.zone)
        first = cursor.first_due(table, self.now)
        if first is None:
            return []
        if delayed(schedule, table, first) > self.now:
            return [first, *islice(cursor.upcoming(table, first), count - 1)]
        later = list(islice(cursor.upcoming(table, self.now), count))
        return later or ([] if self.state.word == State.EXPIRED else [first])

    @cached_property
    def next_at(self) -> int | None:
        return next(iter(self.upcoming(1)), None)


def view_of(ctx: Context, item: StoredSchedule, idle: bool = False) -> View:
    """Work out how a schedule stands. `idle` says that it is known to have no open entry."""
    if idle:
        recent, outcomes = entries.last_of(ctx.db, item.id, RECENT)
    else:
        recent = [current(ctx.home, entry) for entry in entries.of_schedule(ctx.db, item.id, RECENT)]
        outcomes = [entry.status for entry in recent]
    schedule = item.schedule
    if schedule is None:
        return View(item, StateInfo(State.REFUSED, item.problem, True), ctx.zone, recent, outcomes)
    before, (cursor, health), _ = state_with_edits(ctx, item)
    if not before and (problem := schedule_state.problem(ctx.db, item.id)):
        return View(item, StateInfo(State.REFUSED, problem, True), ctx.zone, recent, outcomes)
    stored = [] if idle else entries.open_entries(ctx.db, item.id)
    open_entries = [now for entry in stored if (now := current(ctx.home, entry)).is_open]
    state = state_of(schedule, cursor, health, open_entries, recent, ctx.at)
    if state.word in (State.ON, State.REFUSED) and schedule.workspace and not schedule.wait_for:
        state = _workspace_trouble(full_path(schedule.workspace)) or state
    if state.word in (State.ON, State.REFUSED) and isinstance(schedule.target, WorkflowTarget):
        state = _pin_trouble(ctx.home, schedule.target) or state
    return View(item, state, schedule.zone(ctx.zone), recent, outcomes, cursor, health, ctx.now)


def _workspace_trouble(path: str) -> StateInfo | None:
    return (
        None
        if os.path.isdir(path)
        else StateInfo(State.NO_WORKSPACE, f"the workspace '{path}' has been deleted", True)
    )


def _pin_trouble(home: Home, target: WorkflowTarget) -> StateInfo | None:
    if target.version:
        from ys.steps.library import pinned
        from ys.workspace.checkouts import Blocked

        try:
            pinned(home, target)
        except Blocked as refusal:
            return StateInfo(State.BLOCKED, str(refusal), True)
    return None


def all_views(ctx: Context) -> list[View]:
    """List how each schedule stands, soonest first."""
    for item in ctx.schedules.items.values():
        _ = item.schedule  # quicker in a loop of its own, and outside the database's lock
    with snapshot(ctx.db):
        busy = timeline.open_counts(ctx.db)
        views = (view_of(ctx, item, idle=item.id not in busy) for item in ctx.schedules.items.values())
        pairs = [(view.next_at or float("inf"), view) for view in views]
    return [view for _, view in sorted(pairs, key=lambda pair: pair[0])]
