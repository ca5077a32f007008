"""Making a schedule fit to be shared, and moving one into or out of the fleet."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from zoneinfo import ZoneInfo

from ys.app.session import Session
from ys.core.job import WorkflowTarget
from ys.core.schedule import Schedule
from ys.core.times.parse import parse_zone
from ys.engine.alerts import command
from ys.engine.context import Context
from ys.errors import BadValue, Conflict, NotFound, Refused, option_name
from ys.fleet import membership
from ys.fleet.signing import body_of
from ys.store import entries, schedule_state, shared
from ys.store.database import Db
from ys.store.home import Home
from ys.store.schedule_file import StoredSchedule
from ys.system.home_paths import without_tildes
from ys.system.zone import zone_name
from ys.text import did_you_mean, quoted
from ys.workspace import clones


def for_fleet(ctx: Context, schedule: Schedule) -> Schedule:
    """Return a shared schedule with its zone and its workflow pinned. A local one is returned as it is."""
    if not schedule.on:
        return schedule
    if not ctx.home.membership.exists():
        raise Refused(
            f"{option_name('on')} needs a fleet, and this device is in none.",
            "See: ys fleet --help",
            option="on",
        )
    old = item.schedule if (item := ctx.schedules.items.get(schedule.id)) else None
    if not old or old.on != schedule.on:
        _check_target(ctx, schedule)
    if not schedule.timing.tz:
        schedule = schedule.replace(timing=replace(schedule.timing, tz=_pinned_zone(ctx.zone)))
    if isinstance(target := schedule.target, WorkflowTarget) and not target.pins:
        from ys.steps import library

        version = library.load(ctx.home, target.workflow, target.version).number
        pins = library.pins_for(ctx.home, target.workflow, version)
        schedule = schedule.replace(target=target.replace(version=version, pins=pins))
    if schedule.repo:  # where this device has its clone is no part of the schedule
        same = old if old and old.repo == schedule.repo else None
        schedule = schedule.replace(
            workspace=same and same.workspace, cwd=same and same.cwd, worktree=schedule.worktree or "HEAD"
        )
    elif old and old.on and old.workspace and schedule.workspace == _signed_workspace(ctx, old):
        schedule = moved_to(schedule, old.workspace)
    return schedule


def as_signed(ctx: Context, schedule: Schedule) -> Schedule:
    """Return a schedule with the fleet's paths in place of those of the clone that this device has found."""
    if schedule.repo:
        return schedule.replace(workspace=None, cwd=None)
    if _row_with_same_workspace(ctx.db, schedule):
        return moved_to(schedule, _signed_workspace(ctx, schedule) or schedule.workspace or "")
    return schedule


def _signed_workspace(ctx: Context, schedule: Schedule) -> str | None:
    signed = shared.definition(ctx.db, schedule.id)
    return without_tildes((signed and body_of(signed)["settings"]) or {}).get("workspace")


def moved_to(schedule: Schedule, workspace: str) -> Schedule:
    """Return a schedule that runs in the same folder of another clone."""
    if not schedule.workspace or schedule.workspace == workspace:
        return schedule
    inside = schedule.cwd and os.path.relpath(schedule.cwd, schedule.workspace)
    return schedule.replace(workspace=workspace, cwd=inside and os.path.normpath(f"{workspace}/{inside}"))


def in_own_clone(session: Session, schedule: Schedule) -> Schedule:
    """Return a shared schedule with the paths of this device's clone, or raise Refused if it has none."""
    row = _row_with_same_workspace(session.db, schedule)
    if not (row and row.remote and schedule.workspace):
        return schedule
    try:
        return moved_to(schedule, clones.find(row.remote, schedule.workspace, session.config.fleet.roots))
    except Refused as error:
        fix = f"Clone it there, or add its clone's folder to fleet.roots in {session.home.settings}."
        raise Refused(f"The workspace is missing: {error}.", fix, option="workspace") from None


def _row_with_same_workspace(db: Db, schedule: Schedule) -> shared.Shared | None:
    """Return the stored row of a shared schedule, if it has a workspace and that is unchanged."""
    row = shared.get(db, schedule.id) if schedule.on and schedule.workspace else None
    is_same = row and row.settings and json.loads(row.settings).get("workspace") == schedule.workspace
    return row if is_same else None


def _pinned_zone(zone: ZoneInfo) -> str:
    try:
        return str(parse_zone(zone_name(zone)).key)
    except BadValue:
        raise Refused(
            "This computer's zone has no name that other devices know.",
            f"Give {option_name('tz')}.",
            option="tz",
        ) from None


def _check_target(ctx: Context, schedule: Schedule) -> None:
    names = [device.name for device in shared.devices(ctx.db) if not device.revocation]
    if schedule.runs_on not in ("any", *names) and not (schedule.runs_on or "").startswith("tag:"):
        fix = did_you_mean(schedule.on or "", names).strip() or f"There are: {', '.join(names[:10])}."
        raise NotFound(f"{option_name('on')}: There is no device {quoted(schedule.on)}.", fix, option="on")


def require_scope(ctx: Context, item: StoredSchedule, scope: str) -> None:
    """Refuse a change to a shared schedule that needs a scope, where the server could not tell."""
    me = membership.load(ctx.home) if item.is_shared else None
    if me and not any(device.id == me.id and scope in device.scopes for device in ctx.devices):
        raise Refused(f"That needs the scope {scope}, which {me.name} does not have.")


def warning_of(ctx: Context, schedule: Schedule) -> str | None:
    """Say so if no device may run a shared schedule."""
    if not schedule.on or any(device.may_run(schedule.runs_on) for device in shared.devices(ctx.db)):
        return None
    return f"No device with the scope run answers to {schedule.runs_on}, so it will not run until one does."


def is_for_this_device_alone(home: Home, schedule: Schedule) -> bool:
    """Say whether a schedule can run nowhere else, so that what stops it here stops it."""
    return not schedule.on or (home.membership.exists() and schedule.on == membership.load(home).name)


def move(ctx: Context, old: StoredSchedule, schedule: Schedule) -> list[Schedule]:
    """Get a schedule ready to go into or out of the fleet, and return its followers, which go with it."""
    if not schedule.on and (open_entries := entries.open_entries(ctx.db, old.id, limit=1)):
        run = open_entries[0]
        cause = f"{quoted(old.name)} cannot leave the fleet while its run {run.id} is {run.status}."
        raise Conflict(cause, f"Wait for it, or: ys run cancel {run.id}", option="on")
    if schedule.on and (row := shared.get(ctx.db, old.id)) and row.refusal == shared.ID_IN_USE:
        raise Conflict(
            f"The shared schedule {quoted(row.name)} has the same id.", "See: ys status", option="on"
        )
    saved, before = schedule_state.load(ctx.db, old.id), old.usable().timing
    pins_its_zone = not before.tz and schedule.timing.tz == zone_name(ctx.zone)
    if saved and saved.cursor.timing == before and pins_its_zone:
        # Naming the zone that it has followed moves no time, so the cursor goes on.
        cursor = replace(saved.cursor, timing=replace(before, tz=schedule.timing.tz))
        schedule_state.save(ctx.db, old.id, saved._replace(cursor=cursor))
    me = membership.load(ctx.home)
    followers = [each for each in _followers(ctx, old) if bool(each.on) != bool(schedule.on)]
    for each in followers:
        if each.on and not any(device.id == me.id and device.may_run(each.runs_on) for device in ctx.devices):
            cause = f"{quoted(each.name)} runs after it on {each.on}, and would have to move here too."
            raise Conflict(cause, f"If it may: {command('edit', each.name)} --on {me.name}", option="on")
    return [each.replace(on=me.name if schedule.on else None, repo=None) for each in followers]


def _followers(ctx: Context, leader: StoredSchedule) -> Iterator[Schedule]:
    for item in ctx.schedules.items.values():
        if item.after and item.schedule:
            leaders = filter(None, map(ctx.schedules.leader, item.after))
            if any(each.id == leader.id for each in leaders):
                yield item.usable()


def require_whole_chains(ctx: Context, changed: list[StoredSchedule]) -> None:
    """Refuse a schedule that is shared while one that it follows is not, or the other way round."""
    for item in changed:
        for leader in filter(None, map(ctx.schedules.leader, item.after)):
            if leader.is_shared != item.is_shared:
                ours, theirs = (item, leader) if item.is_shared else (leader, item)
                chain = f"{quoted(item.name)} runs after {quoted(leader.name)}"
                here = f"{option_name('on')} {membership.load(ctx.home).name}"
                fix = f"Give {quoted(theirs.name)} {here}, to keep it on this device."
                raise Refused(f"{chain}, and only {quoted(ours.name)} would be shared.", fix, option="on")
