"""Pausing, resuming and removing schedules."""

from collections.abc import Sequence
from dataclasses import replace

from ys.app.saving import check_revision, put, take_in
from ys.app.session import Session
from ys.app.views import View, view_of
from ys.core.cursor import Record, abandon, resumed
from ys.core.errors import BadValue
from ys.core.schedule import Schedule
from ys.core.text import quoted
from ys.core.times.typed import instant, parse_moment
from ys.engine.advance import drop, write
from ys.engine.tracking import adopted
from ys.engine.turn import Turn
from ys.store import entries
from ys.store.book import Book, Item
from ys.store.retention import delete_output
from ys.store.tracks import Track


def chosen(book: Book, references: Sequence[str] | None) -> list[Item]:
    """None stands for all the valid ones."""
    if references is None:
        return [item for item in book.items.values() if item.schedule]
    return list({item.id: item for item in map(book.find, references)}.values())


def pause(
    session: Session,
    references: Sequence[str] | None,
    until: str | None = None,
    if_revision: int | None = None,
) -> list[View]:
    with session.editing() as turn:
        views = []
        for item in chosen(turn.book, references):
            check_revision(turn, item, if_revision)
            schedule = item.usable()
            halted = take_in(turn, item).cursor.halted
            # `pause --all --until` must not later switch on what was off for good.
            for_good = halted or not (schedule.enabled or schedule.paused_until)
            if not (references is None and until and for_good):
                resumes = None if until is None else _resume_time(turn, schedule, until)
                if halted and resumes:
                    _restart(turn, item, catch_up=False)
                item = _switch(turn, item, False, resumes, force=halted and bool(resumes))
            views.append(view_of(turn, item))
        left = [item.name for item in turn.book.items.values() if references is None and item.problem]
        if left:
            session.warn(
                f"Not paused, as their entries are invalid: {', '.join(left)}. They fire once mended."
            )
        return views


def resume(
    session: Session, references: Sequence[str] | None, catch_up: bool = False, if_revision: int | None = None
) -> list[View]:
    with session.editing() as turn:
        views = []
        for item in chosen(turn.book, references):
            check_revision(turn, item, if_revision)
            stopped = _restart(turn, item, catch_up)
            views.append(view_of(turn, _switch(turn, item, True, None, force=stopped)))
        return views


def remove(session: Session, references: Sequence[str], if_revision: int | None = None) -> list[View]:
    with session.editing() as turn:
        views = []
        for item in chosen(turn.book, references):
            check_revision(turn, item, if_revision)
            views.append(view_of(turn, item))
            del turn.book.items[item.id]
        unrun = [entry_id for view in views for entry_id in entries.delete_unrun(turn.db, view.item.id)]
        for view in views:
            drop(turn, view.item.id)
    delete_output(session.home, unrun)
    return views


def _resume_time(turn: Turn, schedule: Schedule, typed: str) -> str:
    zone = schedule.zone(turn.zone)
    moment = parse_moment(typed, turn.now, zone)
    if instant(moment, zone) <= turn.now:
        raise BadValue(f"--until {quoted(typed)} is in the past. Give a later time.")
    return moment


def _switch(turn: Turn, item: Item, enabled: bool, until: str | None, force: bool = False) -> Item:
    schedule = item.usable()
    if (schedule.enabled, schedule.paused_until) == (enabled, until) and not force:
        return item
    standing = adopted(turn, item)[1].standing
    problem = (standing.problem, standing.reason or "") if standing.problem else None
    return put(turn, schedule.model_copy(update={"enabled": enabled, "paused_until": until}), problem)


def _restart(turn: Turn, item: Item, catch_up: bool) -> bool:
    """Set the cursor going, and say whether anything had stopped it."""
    before = take_in(turn, item)
    cursor = before.cursor
    records: list[Record] = []
    if not (cursor.paused or cursor.halted or cursor.blocked):
        return False
    if cursor.blocked:
        cursor, records = abandon(cursor, turn.at, "too many times were overdue to run them all")
    if before.cursor.blocked or not catch_up:
        cursor = resumed(cursor, turn.now, turn.zone)
    standing = replace(before.standing, failures=0)
    write(turn, item, before, Track(replace(cursor, paused=False, halted=False), standing), records)
    return True
