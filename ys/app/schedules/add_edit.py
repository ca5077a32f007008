"""Adding and editing schedules."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ys.agents import example
from ys.agents.prompts import choose_agent
from ys.app.schedules.changes import Changes, build_job, build_schedule, name_from_target
from ys.app.schedules.checks import Findings, check_job, resolve, secret_warnings
from ys.app.schedules.save import check_revision, free_name, new_id, put
from ys.app.schedules.views import View, view_of
from ys.app.schedules.warnings import bad_syntax
from ys.app.session import Session, refuse_agent
from ys.core.enums import State
from ys.core.job import CommandTarget, Job
from ys.core.schedule import Schedule
from ys.core.times.flags import TIMING_FLAGS, timing_from_flags
from ys.core.times.timing import TIMED_KEYS
from ys.engine.context import Context
from ys.errors import BadValue, Refused, option_name
from ys.store.daemon_lock import running_daemon
from ys.store.schedule_file import StoredSchedule, folded
from ys.system.zone import zone_mark, zone_name, zone_under
from ys.text import quoted
from ys.workspace.checkouts import Blocked

_BY_THE_WALL_CLOCK = ("at", "hourly", "daily", "weekly", "monthly", "cron", "rrule", "start", "until")


def with_shell_zone(session: Session, given: Changes, base: Schedule | None) -> Changes:
    """Give the schedule the shell's zone if the daemon has another, so that the times shown are true."""
    if "tz" in given or (base and base.timing.tz) or not any(given.get(key) for key in _BY_THE_WALL_CLOCK):
        return given
    daemon = running_daemon(session.home)
    if not daemon or daemon.tz == os.environ.get("TZ"):
        return given
    theirs = zone_under(daemon.tz)
    if zone_mark(theirs) == zone_mark(session.zone):
        return given
    name = zone_name(session.zone)
    difference = f"This shell's zone is {name} and the daemon's is {zone_name(theirs)}"
    if "/" not in name and name != "UTC":
        raise Refused(f"{difference}. Say which you mean with --tz.")
    session.warn(f"{difference}, so the schedule gets --tz {name}.")
    return {**given, "tz": name}


def with_example(session: Session, name: str, changes: Changes) -> dict[str, Any]:
    """The example's settings, less those that `changes` has its own for."""
    chosen = example(name)
    for key in ("argv", "command", "workflow", "test"):
        if changes.get(key) is not None:
            raise BadValue(f"--example and {option_name(key)} each say what to run. Give only one.")
    path = (changes.get("env") or {}).get("PATH") or os.environ.get("PATH", os.defpath)
    agent = choose_agent(changes.get("agent"), session.config, path)
    settings: dict[str, Any] = {"name": chosen.name, "agent": agent, "allow_tool": chosen.tools_for(agent)}
    if changes.get("prompt_file") is None:
        settings["prompt"] = chosen.prompt
    if all(changes.get(key) is None for key in (*TIMED_KEYS, "in", "on_start")):
        settings |= chosen.timing
    return {**settings, **changes}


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
    with _turn(session, dry_run) as ctx:
        schedule, existing = _added(ctx, changes, replace)
        old = existing.schedule if existing else None
        same = old and (not replace or (old.path, old.enabled) == (schedule.path, schedule.enabled))
        if existing and old and same and old.definition() == schedule.definition():
            return Saved(view_of(ctx, existing), False, False)
        saved = Saved(_save(ctx, schedule, findings, dry_run), True, existing is None)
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
    base = session.schedules.find(reference).usable()
    changes = resolve(session, with_shell_zone(session, given, base), base, here)
    findings = check_edit(session, base, build_schedule(base, changes, time.time(), session.zone))
    with _turn(session, dry_run) as ctx:
        item = ctx.schedules.find(base.id if base.id in ctx.schedules.items else reference)
        check_revision(ctx, item, if_revision)
        schedule = build_schedule(item.usable(), changes, ctx.now, ctx.zone)
        if (other := ctx.schedules.named(schedule.name)) and other.id != item.id:
            raise Refused(f"There is already a schedule named {quoted(other.name)}. Choose another name.")
        view = view_of(ctx, item)
        mended = view.health is not None and view.health.problem is not None and not findings.problem
        if schedule == item.schedule and not mended:
            return Saved(view, False, False)
        saved = Saved(_save(ctx, schedule, findings, dry_run), True, False)
    _warn(session, schedule, changes, findings)
    return saved


def _permit(session: Session, dry_run: bool) -> None:
    if not dry_run:
        refuse_agent()
    session.require_valid_config()
    session.require_valid_schedules()


@contextmanager
def _turn(session: Session, dry_run: bool) -> Iterator[Context]:
    if dry_run:
        yield session.reading()
    else:
        with session.editing() as ctx:
            yield ctx


def _save(ctx: Context, schedule: Schedule, findings: Findings, dry_run: bool) -> View:
    return view_of(ctx, StoredSchedule.of(schedule) if dry_run else put(ctx, schedule, findings.problem))


def _added(ctx: Context, changes: Changes, replace: bool) -> tuple[Schedule, StoredSchedule | None]:
    """The schedule to add, and the entry that already has its name."""
    name = changes.get("name")
    existing = ctx.schedules.named(name) if name else None
    ctx.schedules.require_room(0 if existing else 1)
    if name is None:
        job = build_job({key: value for key, value in changes.items() if key not in _OF_THE_SCHEDULE})
        name = free_name(name_from_target(job), {folded(item.name) for item in ctx.schedules.items.values()})
    old = existing.schedule if existing else None
    # Measured against the old timing, so that a set-up script is not refused over a time that has passed.
    flags = dict.fromkeys(TIMING_FLAGS) | {key: changes[key] for key in changes.keys() & TIMING_FLAGS}
    timing = timing_from_flags(flags, ctx.now, ctx.zone, old.timing if old else None)
    identity = {"id": existing.id if existing else new_id(ctx.schedules), "name": name}
    schedule = build_schedule(None, {**changes, **identity}, ctx.now, ctx.zone, timing)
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
                state = refusal.state if isinstance(refusal, Blocked) else State.REFUSED
                return Findings([f"It still cannot run. {refusal}"], (state, str(refusal)))
        raise refusal from None


def _warn(session: Session, schedule: Schedule, changes: Changes, findings: Findings) -> None:
    notes = schedule.timing.notes() if changes.keys() & TIMING_FLAGS else []
    if changes.get("command") and isinstance(schedule.target, CommandTarget):
        notes += filter(None, [bad_syntax(schedule.target)])
    names = [name for name, value in (changes.get("env") or {}).items() if value is not None]
    for warning in (*notes, *findings.warnings, *secret_warnings(names)):
        session.warn(warning)
