"""Adding and editing schedules."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ys.app.changes import Changes, build_job, build_schedule, name_from_target
from ys.app.checks import Findings, check_job, resolve, secret_warnings
from ys.app.saving import check_revision, free_name, new_id, put
from ys.app.session import Session, refuse_agent
from ys.app.shell_line import bad_syntax
from ys.app.shell_zone import with_shell_zone
from ys.app.views import View, view_of
from ys.core.errors import BadValue, Refused
from ys.core.job import CommandTarget, Job
from ys.core.schedule import Schedule
from ys.core.text import quoted
from ys.core.times.flags import TIMING_FLAGS, timing_from_flags
from ys.engine.turn import Turn
from ys.store.book import Item, folded
from ys.work.refusals import Blocked

_OF_THE_SCHEDULE = TIMING_FLAGS | (Schedule.model_fields.keys() - Job.model_fields.keys())


class Saved(NamedTuple):
    view: View
    changed: bool
    new: bool


def add(session: Session, given: Changes, here: str, replace: bool = False, dry_run: bool = False) -> Saved:
    """`given` may also hold `enabled`. Without `cwd` the schedule has no folder of its own."""
    _permit(session, dry_run)
    changes = resolve(session, with_shell_zone(session, given, None), None, here)
    # Checks may be slow, so they are made on a draft, before any lock is taken.
    draft, _ = _added(session.reading(), changes, replace)
    findings = check_job(session, draft)
    with _turn(session, dry_run) as turn:
        schedule, existing = _added(turn, changes, replace)
        old = existing.schedule if existing else None
        same = old and (not replace or (old.path, old.enabled) == (schedule.path, schedule.enabled))
        if existing and old and same and old.definition() == schedule.definition():
            return Saved(view_of(turn, existing), False, False)
        saved = Saved(_save(turn, schedule, findings, dry_run), True, existing is None)
    _warn(session, schedule, changes, findings)
    return saved


def edit(
    session: Session,
    reference: str,
    given: Changes,
    here: str,
    if_revision: int | None = None,
    dry_run: bool = False,
) -> Saved:
    if not given:
        raise BadValue("Say what to change, as in: ys schedule edit backup --daily 03:00")
    _permit(session, dry_run)
    base = session.book.find(reference).usable()
    changes = resolve(session, with_shell_zone(session, given, base), base, here)
    findings = check_edit(session, base, build_schedule(base, changes, time.time(), session.zone))
    with _turn(session, dry_run) as turn:
        item = turn.book.find(base.id if base.id in turn.book.items else reference)
        check_revision(turn, item, if_revision)
        schedule = build_schedule(item.usable(), changes, turn.now, turn.zone)
        if (other := turn.book.named(schedule.name)) and other.id != item.id:
            raise Refused(f"There is already a schedule named {quoted(other.name)}. Choose another name.")
        view = view_of(turn, item)
        mended = view.standing is not None and view.standing.problem is not None and not findings.problem
        if schedule == item.schedule and not mended:
            return Saved(view, False, False)
        saved = Saved(_save(turn, schedule, findings, dry_run), True, False)
    _warn(session, schedule, changes, findings)
    return saved


def _permit(session: Session, dry_run: bool) -> None:
    if not dry_run:
        refuse_agent()
    session.require_sound_config()
    session.require_sound_book()


@contextmanager
def _turn(session: Session, dry_run: bool) -> Iterator[Turn]:
    if dry_run:
        yield session.reading()
    else:
        with session.editing() as turn:
            yield turn


def _save(turn: Turn, schedule: Schedule, findings: Findings, dry_run: bool) -> View:
    return view_of(turn, Item.of(schedule) if dry_run else put(turn, schedule, findings.problem))


def _added(turn: Turn, changes: Changes, replace: bool) -> tuple[Schedule, Item | None]:
    """The schedule to add, and the entry that already has its name."""
    name = changes.get("name")
    existing = turn.book.named(name) if name else None
    turn.book.require_room(0 if existing else 1)
    if name is None:
        job = build_job({key: value for key, value in changes.items() if key not in _OF_THE_SCHEDULE})
        name = free_name(name_from_target(job), {folded(item.name) for item in turn.book.items.values()})
    old = existing.schedule if existing else None
    # Measured against the old timing, so that a set-up script is not refused over a time that has passed.
    flags = dict.fromkeys(TIMING_FLAGS) | {key: changes[key] for key in changes.keys() & TIMING_FLAGS}
    timing = timing_from_flags(flags, turn.now, turn.zone, old.timing if old else None)
    identity = {"id": existing.id if existing else new_id(turn.book), "name": name}
    schedule = build_schedule(None, {**changes, **identity}, turn.now, turn.zone, timing)
    if existing and not replace:
        if not old or old.definition() != schedule.definition() | {"name": old.name}:
            raise Refused(
                f"There is already a different schedule named {quoted(existing.name)}. "
                "Choose another name, change it with `ys schedule edit`, or give --replace."
            )
        return old, existing
    return schedule, existing


def check_edit(session: Session, base: Schedule, draft: Schedule) -> Findings:
    """A fault that the schedule already had does not stand in the way of changing something else."""
    try:
        return check_job(session, draft)
    except Refused as refusal:
        try:
            check_job(session, base)
        except Refused as earlier:
            if str(earlier) == str(refusal):
                state = refusal.state if isinstance(refusal, Blocked) else "refused"
                return Findings([f"It still cannot run. {refusal}"], (state, str(refusal)))
        raise refusal from None


def _warn(session: Session, schedule: Schedule, changes: Changes, findings: Findings) -> None:
    notes = schedule.timing.notes() if changes.keys() & TIMING_FLAGS else []
    if changes.get("command") and isinstance(schedule.target, CommandTarget):
        notes += filter(None, [bad_syntax(schedule.target)])
    names = [name for name, value in (changes.get("env") or {}).items() if value is not None]
    for warning in (*notes, *findings.warnings, *secret_warnings(names)):
        session.warn(warning)
