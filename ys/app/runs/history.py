"""Reading past runs and their output."""

from collections.abc import Callable

from ys.app.runs.follow import follow, look_up
from ys.app.session import Session
from ys.core.entry import Entry
from ys.core.enums import Status
from ys.engine.alerts import command
from ys.engine.inspection import current
from ys.errors import BadValue, NotFound, option_name
from ys.keeper.output import Reader
from ys.store import entries
from ys.text import did_you_mean, quoted


def schedule_history(session: Session, schedule: str, limit: int) -> list[Entry]:
    """List a schedule's entries, newest first. A `limit` of 0 is all."""
    stored = entries.of_schedule(session.db, session.schedules.find(schedule).id, limit)
    return [current(session.home, entry) for entry in stored]


def last_run(session: Session, schedule: str) -> Entry:
    """Return a schedule's newest run, or raise NotFound if it has had none."""
    item = session.schedules.find(schedule)
    if entry := entries.newest_run(session.db, item.id):
        return current(session.home, entry)
    raise NotFound(f"{quoted(item.name)} has not run yet.", f"To run it now: {command('run', item.name)}")


def list_runs(
    session: Session,
    schedule: str | None,
    workflow: str | None,
    test: str | None,
    statuses: tuple[str, ...],
    limit: int,
) -> list[Entry]:
    """List the runs that pass each filter that is given, newest first. A `limit` of 0 is all."""
    for status in set(statuses) - set(Status):
        cause = f"{option_name('status')}: {quoted(status)} is not a status."
        raise BadValue(
            cause, did_you_mean(status, Status).strip() or f"Use {', '.join(Status)}.", option="status"
        )
    equal = {"schedule_id": session.schedules.find(schedule).id} if schedule else {}
    if subject := workflow or test:
        equal |= {"kind": "workflow" if workflow else "test", "subject": subject.partition("@")[0]}
    # One stored as running may have ended since, if no daemon is there to record it.
    margin = len(entries.with_status(session.db, Status.RUNNING)) if limit else 0
    stored = entries.runs(session.db, limit + margin, statuses and (*statuses, Status.RUNNING), **equal)
    seen = (current(session.home, entry) for entry in stored)
    return [entry for entry in seen if not statuses or entry.status in statuses][: limit or None]


def read_output(session: Session, run: str, write: Callable[[bytes], object], to_the_end: bool) -> Entry:
    """Give `write` a run's output, so far or until it is over, and return its entry."""
    entry = look_up(session, run)
    folder = session.home.runs / entry.id
    if not entry.is_open and not folder.exists():
        never_ran = f"It did not run ({entry.status}: {entry.reason})"
        why = "Its output has been pruned" if entry.attempts else never_ran
        raise NotFound(f"Run {entry.id} has no output. {why}.")
    if to_the_end:
        return follow(session, entry.id, write, settle=False)
    for chunk in Reader(str(folder)).fresh():
        write(chunk)
    return entry
