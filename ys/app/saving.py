"""Putting a schedule in the book, with its revision raised and its cursor moved."""

import os
from collections.abc import Callable
from dataclasses import replace

from ys.core.errors import Refused
from ys.core.schedule import Schedule
from ys.core.text import quoted
from ys.engine.advance import write
from ys.engine.claims import release
from ys.engine.tracking import adopted
from ys.engine.turn import Turn
from ys.store import entries
from ys.store.book import Book, Item, folded
from ys.store.tracks import Track


def new_id(book: Book) -> str:
    while (candidate := os.urandom(4).hex()) in book.items:
        pass
    return candidate


def free_name(wanted: str, taken: set[str]) -> str:
    """`taken` holds folded names."""
    name, number = wanted, 1
    while folded(name) in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def take_in(turn: Turn, item: Item, adjust: Callable[[Track], Track] = lambda track: track) -> Track:
    """Store the track of an entry as it is now written, which may be before any daemon has seen it."""
    before, track, records = adopted(turn, item)
    track = adjust(track)
    write(turn, item, before, track, records)
    return track


def revision_of(turn: Turn, item: Item) -> int:
    if item.schedule:
        return adopted(turn, item)[1].standing.revision
    written = item.raw.get("revision") if isinstance(item.raw, dict) else None
    return written if isinstance(written, int) else 1


def check_revision(turn: Turn, item: Item, expected: int | None) -> None:
    if expected is not None and (revision := revision_of(turn, item)) != expected:
        raise Refused(
            f"{quoted(item.name)} is at revision {revision}, not {expected}, so nothing was changed. "
            f"To see it as it is now: ys schedule show {item.id}"
        )


def put(turn: Turn, schedule: Schedule, problem: tuple[str, str] | None = None) -> Item:
    """`problem` is the state and reason that need attention from now on, if any."""
    old = turn.book.items.get(schedule.id)
    revision = revision_of(turn, old) + 1 if old else 1
    item = turn.book.items[schedule.id] = Item.of(schedule.model_copy(update={"revision": revision}))
    recheck = not problem and old and old.schedule and old.schedule.snapshot() != schedule.snapshot()
    state, reason = problem or (None, None)
    take_in(
        turn, item, lambda track: Track(track.cursor, replace(track.standing, problem=state, reason=reason))
    )
    for entry in entries.going(turn.db, item.id) if recheck else ():
        if entry.awaits_approval:  # its worker checks again, as the schedule may now run something else
            release(turn, entry)
    return item
