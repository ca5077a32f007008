"""Exporting schedules, and importing an export or a schedules.json."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time

from ys.app.fleet.sharing import as_signed
from ys.app.schedules.save import new_id
from ys.app.session import Session
from ys.app.transfer.importer import (
    ImportedSchedule,
    ambiguous_durations,
    importing,
    read_source,
    refuse_all,
    switched,
)
from ys.core.fields import validated
from ys.core.schedule import Schedule
from ys.engine.advance import state_with_edits
from ys.engine.chains import with_names
from ys.engine.context import Context
from ys.errors import BadValue, Refused, option_name
from ys.store.schedule_file import (
    SIZE_LIMIT,
    ScheduleFile,
    StoredSchedule,
    folded,
    parse_schedules,
    spell_key,
)
from ys.system.home_paths import without_tildes
from ys.text import printable, quoted

_MOST_ERRORS = 100


def export(session: Session, references: Sequence[str] = ()) -> bytes:
    """Return a schedules.json that needs nothing from state.db, of these schedules or else of all."""
    ctx = session.reading()
    items = {
        item.id: StoredSchedule.of(self_contained(ctx, item)) if item.schedule else item
        for item in chosen(session, references)
    }
    return ScheduleFile(items).render()


def chosen(session: Session, references: Sequence[str]) -> list[StoredSchedule]:
    """Find the schedules to export, and warn of those that are invalid or lack their leaders."""
    schedules = session.schedules
    items = {item.id: item for item in map(schedules.find, references)} or schedules.items
    for item in items.values():
        if not item.schedule:
            session.warn(f"{quoted(item.name)} is exported as it is written, though {item.problem}")
        for leader in filter(None, map(schedules.leader, item.after)):
            if leader.id not in items:
                session.warn(f"{quoted(item.name)} runs after {quoted(leader.name)}, which is not exported.")
    return list(items.values())


def self_contained(ctx: Context, item: StoredSchedule) -> Schedule:
    """Return a schedule with what state.db and its leaders' ids add to its meaning written into it."""
    schedule, cursor = as_signed(ctx, item.usable()), state_with_edits(ctx, item)[1].cursor
    # Another home has other ids.
    schedule = schedule.replace(timing=with_names(ctx.schedules, schedule.timing))
    if cursor.halted:
        schedule = switched(schedule, False)
    if schedule.timing.rrule and not schedule.timing.start:
        day = datetime.fromtimestamp(cursor.anchor, schedule.zone(ctx.zone)).date()
        timing = replace(schedule.timing, start=datetime.combine(day, time()).isoformat())
        if not timing.until or str(day) < timing.until[:10]:  # an end before the start would be invalid
            schedule = schedule.replace(timing=timing)
    return schedule


def import_schedules(session: Session, path: str, dry_run: bool = False) -> list[ImportedSchedule]:
    """Add each entry of a file, or let it replace the schedule of its name."""
    content, source = read_source(path, SIZE_LIMIT)
    entries = _entries(content, source)
    with importing(session, dry_run) as importer:
        ctx = importer.ctx
        by_name = {folded(item.name): item for item in reversed(ctx.schedules.items.values())}
        errors, names = [], set()
        for number, entry in enumerate(entries, 1):
            old = by_name.get(folded(entry.name))
            try:
                if folded(entry.name) in names:
                    raise BadValue("An earlier entry has the same name.")
                names.add(folded(entry.name))
                if old and old.raw == entry.raw:
                    importer.keep(old)
                else:
                    importer.save(_wanted(ctx, entry, old))
                    # No refusal, as the file may be a copy of a schedules.json, in which M is minutes.
                    for doubt in ambiguous_durations(entry.raw):
                        importer.notes.append(f"{quoted(entry.name)}: {doubt.message} It is read as minutes.")
            except BadValue as error:
                errors.append(f"entry {number}, {quoted(entry.name)}: {error}")
            if len(errors) == _MOST_ERRORS:
                break
        refuse_all(source, errors, complete=len(errors) < _MOST_ERRORS)
    return importer.imported


def _entries(content: bytes, source: str) -> list[StoredSchedule]:
    try:
        file = parse_schedules(content, printable(source))
    except Refused as error:
        is_json = content.decode("utf-8-sig", "replace").lstrip().startswith(("{", "["))
        flags = f"{option_name('crontab')}, {option_name('systemd')} or {option_name('launchd')}"
        fix = None if is_json else f"For a crontab, a timer or a plist, give {flags}."
        raise BadValue(str(error), fix) from None
    if file.extras.get("workflows"):
        raise BadValue(
            f"{printable(source)} has workflows, which an import would lose.", "Use: ys schedule apply"
        )
    return list(file.items.values())


def _wanted(ctx: Context, entry: StoredSchedule, old: StoredSchedule | None) -> Schedule:
    """Build the schedule to save. It keeps its own id where that is free, as a cron job is known by it."""
    if old:
        id = old.id
    elif entry.id in ctx.schedules.items:
        id = new_id(ctx.schedules)
    else:
        id = entry.id
    settings = entry.raw | {"id": id} if isinstance(entry.raw, dict) else entry.raw
    schedule = validated(Schedule, settings, spell_key)
    if "id" not in entry.raw:  # as in a portable export
        schedule = validated(Schedule, without_tildes(schedule.to_json()), spell_key)
    if not old or not old.schedule:
        return schedule
    schedule = schedule.replace(revision=old.schedule.revision)
    exported = self_contained(ctx, old)
    if schedule == exported:
        return old.schedule
    if schedule.timing == exported.timing:
        return schedule.replace(timing=old.schedule.timing)
    return schedule
