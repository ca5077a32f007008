"""What every import does with a schedule: check it quickly, save it if it is new, and tell of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, NamedTuple

from ys.app.checks import check_job, secret_warnings
from ys.app.saving import put
from ys.app.session import Session
from ys.app.views import View, view_of
from ys.core.errors import BadValue, Refused
from ys.core.schedule import Schedule
from ys.core.text import printable, quoted
from ys.core.times.timetable import Timetable
from ys.engine.telling import command
from ys.engine.turn import Turn
from ys.store.book import Book, Item
from ys.work.place import folder_of, full_path

_ERRORS_SHOWN = 20


class Arrival(NamedTuple):
    view: View
    outcome: Literal["added", "changed", "unchanged"]
    obstacle: str | None = None
    """Why it cannot run here."""


def switched(schedule: Schedule, enabled: bool) -> Schedule:
    return schedule.model_copy(update={"enabled": enabled, "paused_until": None})


@contextmanager
def importing(session: Session, dry_run: bool) -> Iterator[Turn]:
    """One write for all of an import. A dry run changes a copy of the book."""
    session.require_sound_config()
    session.require_sound_book()
    if dry_run:
        turn = replace(session.reading(), book=Book(dict(session.book.items)))
        yield turn
        turn.book.render()  # refuses what would pass a limit
    else:
        with session.editing() as turn:
            yield turn


def refuse_all(source: str, errors: list[str]) -> None:
    if errors:
        more = [f"and {len(errors) - _ERRORS_SHOWN:,} more."] if len(errors) > _ERRORS_SHOWN else []
        raise BadValue(
            "\n  ".join([f"{printable(source)} cannot be imported:", *errors[:_ERRORS_SHOWN], *more])
        )


def receive(session: Session, turn: Turn, schedule: Schedule, dry_run: bool) -> Arrival:
    """Save a schedule under its id: switched off if it cannot run here, and not at all if nothing is new."""
    old = turn.book.items.get(schedule.id)
    note = None
    if not (old and old.schedule == schedule) and (note := _obstacle(session, turn, schedule)):
        schedule = switched(schedule, False)
    if old and old.schedule == schedule:
        return Arrival(view_of(turn, old), "unchanged", note)
    if dry_run:
        turn.book.items[schedule.id] = Item.of(schedule)
    else:
        put(turn, schedule)
    return Arrival(view_of(turn, turn.book.items[schedule.id]), "changed" if old else "added", note)


def tell_of_arrivals(session: Session, arrivals: list[Arrival]) -> None:
    variables: dict[str, str] = {}
    for view, outcome, obstacle in arrivals:
        name = view.item.name
        if obstacle:
            session.warn(f"{quoted(name)} is off, as it cannot run here. {obstacle}")
        elif view.cursor and view.cursor.halted:
            session.warn(f"{quoted(name)} stays {view.state.reason}. To go on: {command('resume', name)}")
        if outcome != "unchanged":
            variables |= view.item.usable().env
    for warning in secret_warnings(variables):
        session.warn(warning)


def _obstacle(session: Session, turn: Turn, schedule: Schedule) -> str | None:
    """Only quick checks, as there may be thousands of entries. Each run makes all of them."""
    timing, now = schedule.timing, turn.now
    if timing.once or timing.until or timing.rrule:
        table = Timetable(timing, turn.zone, int(now))
        starts = timing.on_start and (table.until is None or table.until > now)
        if not starts and table.next(now) is None:
            return "Its time has passed." if timing.once else "It has no time to come."
    if schedule.target.kind == "command" and not schedule.workspace:
        try:
            check_job(session, schedule)
        except Refused as error:
            return str(error)
        return None
    for channel in set(schedule.notify_to) - set(turn.config.channel_names):
        return f"{'A URL' if '://' in channel else quoted(channel)} is not a configured channel."
    if any(condition.startswith("path:") for condition in schedule.wait_for):
        return None
    files = (schedule.workspace, schedule.env_file, getattr(schedule.target, "prompt_file", None))
    for path in (folder_of(schedule, turn.config), *map(full_path, filter(None, files))):
        if not os.path.exists(path):
            return f"{quoted(path)} does not exist."
    return None
