"""Building the client's results from entries and views."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

from ys.app.fleet.reading import absence
from ys.app.schedules.views import View
from ys.app.session import Session
from ys.client.results import (
    Backfill,
    Concern,
    DaemonSummary,
    Failure,
    Notification,
    OpenRun,
    Overview,
    Run,
    RunReport,
    Schedule,
    Switched,
    TimelineRow,
)
from ys.core.entry import Entry
from ys.core.enums import Status
from ys.core.job import CommandTarget
from ys.core.reports import cost_of
from ys.core.times.parse import rfc3339
from ys.engine.chains import chain_of, with_names
from ys.errors import Refused
from ys.options import OPTIONS
from ys.store import outbox, schedule_state, shared
from ys.system.zone import zone_name
from ys.text import DAY
from ys.workspace.environment import folder_of

if TYPE_CHECKING:
    from ys.app.runs.backfill import Selection
    from ys.app.status.overview import Survey
    from ys.engine.context import Context
    from ys.store.schedule_file import StoredSchedule

S = TypeVar("S", bound=Switched)


def _time(moment: float | None, zone: ZoneInfo) -> str | None:
    return None if moment is None else rfc3339(moment, zone)


def zone_of(session: Session, entry: Entry) -> ZoneInfo:
    """Return the zone of an entry's schedule, or the computer's if that schedule cannot be read."""
    with suppress(Refused):
        item = session.schedules.items.get(entry.schedule_id or "")
        if item and item.schedule:
            return item.schedule.zone(session.zone)
    return session.zone


def _duration(entry: Entry) -> float | None:
    end = time.time() if entry.status == Status.RUNNING else entry.ended_at
    if entry.started_at is None or end is None:
        return None
    return round(max(end - entry.started_at, 0), 3)


def describe_run(entry: Entry, zone: ZoneInfo) -> Run:
    """Describe an entry as listings do, with its times in `zone`."""
    return Run(
        id=entry.id,
        schedule=entry.name if entry.schedule_id else None,
        schedule_id=entry.schedule_id,
        name=entry.name,
        trigger=entry.trigger,
        status=entry.status,
        reason=entry.reason,
        reason_code=entry.reason_code,
        due_at=_time(entry.due_at, zone),
        count=entry.count,
        started_at=_time(entry.started_at, zone),
        ended_at=_time(entry.ended_at, zone),
        exit_code=entry.exit_code,
        attempts=entry.attempts,
        kind=entry.kind,
        key=entry.key,
        event=entry.event,
        device=entry.device,
        created_at=rfc3339(entry.created_at, zone),
        duration=_duration(entry),
        ran=entry.details.get("ran"),
        cpu_seconds=entry.details.get("cpu_seconds"),
        peak_memory=entry.details.get("peak_memory"),
        last_line=entry.details.get("last_line"),
        workspace=entry.details.get("workspace"),
        worktree=entry.details.get("worktree"),
        cost=cost_of(entry.details),
        interactive=entry.memo.person,
        details=entry.details,
    )


def describe_runs(session: Session, entries: list[Entry]) -> list[Run]:
    """Describe entries, each with its times in its schedule's zone."""
    return [describe_run(entry, zone_of(session, entry)) for entry in entries]


def report_run(session: Session, entry: Entry) -> RunReport:
    """Describe an entry in full, with its details, notes and notifications."""
    zone = zone_of(session, entry)
    facts = vars(describe_run(entry, zone))
    facts |= {key: value for key, value in entry.details.items() if key not in facts}
    notes = list(facts.pop("notes", []))
    with suppress(OSError):  # a ping may fail after the run's end is recorded
        notes += (session.home.runs / entry.id / "notes").read_text(errors="replace").splitlines()
    notifications = [_notification(session, each, zone) for each in outbox.of_entry(session.db, entry.id)]
    return RunReport(**facts, notes=notes, notifications=notifications)


def _notification(session: Session, delivery: outbox.Delivery, zone: ZoneInfo) -> Notification:
    quiet_until = session.settings.config.notify.quiet_until(time.time(), session.zone)
    held_until = outbox.held_until(session.db, delivery, quiet_until) if delivery.state == "pending" else 0
    return Notification(
        channel=delivery.channel,
        title=delivery.title,
        state=delivery.state,
        delivered=delivery.state == "sent",
        tries=delivery.tries,
        error=delivery.error,
        sent_at=rfc3339(delivery.settled_at or 0, zone) if delivery.state == "sent" else None,
        held_until=rfc3339(held_until, zone) if held_until > time.time() else None,
    )


def describe_schedule(session: Session, view: View, count: int = 1, **more: Any) -> Schedule:
    """Describe a schedule. With a `count` above 1, `next` holds that many of its times."""
    schedule = view.item.schedule
    recent = [describe_run(entry, view.zone) for entry in view.recent]
    row = shared.get(session.db, view.item.id) if view.item.is_shared else None
    facts: dict[str, Any] = {
        "id": view.item.id,
        "name": view.item.name,
        "revision": view.health.revision if view.health else None,
        "enabled": view.enabled,
        "state": view.state.word,
        "reason": view.state.reason,
        "attention": view.state.attention,
        "when": view.when,
        "when_words": view.when_words,
        "timezone": zone_name(view.zone),
        "next_at": _time(view.next_at, view.zone),
        **({"next": [rfc3339(due, view.zone) for due in view.upcoming(count)]} if count > 1 else {}),
        "skipping": [rfc3339(due, view.zone) for due in view.skipped()],
        "last_success_at": _time(schedule_state.last_success(session.db, view.item.id), view.zone),
        "owner": row.owner if row else None,
        "last_known": bool(row and shared.trouble(session.db)),
        "target": None,
        "cwd": None,
        "last": recent[0] if recent else None,
    }
    if schedule:
        facts |= {
            key: value
            for key, value in schedule.to_json(defaults=True).items()
            if key not in ("id", "name", "revision", "enabled")
        }
        facts["paused_until"] = None if view.enabled else _time(schedule.resumes_at(view.zone), view.zone)
        if isinstance(schedule.target, CommandTarget):
            facts["target"] |= {"command": schedule.target.summary(), "argv": schedule.target.words()}
    return Schedule(
        **facts,
        summary=schedule.target.summary() if schedule else None,
        folder=folder_of(schedule, session.config) if schedule else None,
        local_next_at=facts["next_at"] if view.zone is session.zone else _time(view.next_at, session.zone),
        outcomes=[Status(outcome) for outcome in view.outcomes],
        recent=recent,
        options=partial(_options_of, view),
        invalid=None if schedule else view.item.raw,
        **more,
    )


def _options_of(view: View) -> dict[str, Any]:
    """Return the keywords of `Client.add` that would make this schedule."""
    schedule = view.item.usable()
    stored = schedule.to_json()
    settings = stored | stored["target"] | stored["timing"]
    if "version" in settings:
        settings["workflow"] = f"{schedule.subject}@{settings['version']}"
    if view.timing and view.timing.after:
        settings["after"] = list(view.timing.after)
    return {key: value for key, value in settings.items() if key in OPTIONS or key == "name"}


def describe_chain(ctx: Context, item: StoredSchedule) -> list[tuple[int, str, str]]:
    """List the chain that a schedule is part of, if any: each one's depth, name and timing in words."""
    chain = []
    for depth, each in chain_of(ctx.schedules, item):
        when = ""
        if each.schedule:
            when = with_names(ctx.schedules, each.schedule.timing).in_words(ctx.zone, spelled_out=True)
        chain.append((depth, each.name, when))
    return chain if len(chain) > 1 else []


def describe_backfill(session: Session, chosen: Selection, dry_run: bool) -> Backfill:
    """Describe the times that a backfill has chosen."""
    zone = chosen.schedule.zone(session.zone)
    return Backfill(
        schedule=chosen.schedule.name,
        schedule_id=chosen.schedule.id,
        dry_run=dry_run,
        times=[rfc3339(due, zone) for due in chosen.times],
        left_out=[rfc3339(due, zone) for due in chosen.left_out],
        runs=[describe_run(entry, zone) for entry in chosen.runs],
        daemon_note=session.daemon_note("they wait") if chosen.runs and not chosen.schedule.on else None,
    )


def describe_change(kind: type[S], session: Session, view: View, count: int = 1, **more: Any) -> S:
    """Describe a schedule that the session has just changed, and whether the daemon has the change."""
    facts = vars(describe_schedule(session, view, count))
    return kind(**facts, **more, daemon_synced=session.daemon_synced, daemon_note=_daemon_note(session, view))


def _daemon_note(session: Session, view: View) -> str | None:
    if not view.item.is_shared:
        return session.daemon_note()
    waits = absence(session.reading(), view.item.usable())
    return waits and f"For now it {waits}."


def describe_status(survey: Survey, program: str) -> Overview:
    """Describe the day at a glance. `program` stands for `ys` in the commands that fix things."""
    now, zone, daemon = int(survey.now), survey.zone, survey.daemon

    def fix(commands: tuple[str, ...]) -> str:
        return " && ".join(program + each[2:] if each.startswith("ys ") else each for each in commands)

    return Overview(
        now=rfc3339(now, zone),
        timezone=zone_name(zone),
        daemon=DaemonSummary(
            running=bool(daemon),
            answers=survey.answers,
            pid=daemon.pid if daemon else None,
            version=daemon.version if daemon else None,
        ),
        attention=[
            Concern(kind=kind, subject=subject, problem=problem, fix=fix(commands), commands=commands)
            for kind, subject, problem, commands in survey.problems
        ],
        going=[
            OpenRun(**vars(describe_run(entry, zone)), queued_behind=behind) for entry, behind in survey.open
        ],
        failures=[
            Failure(**vars(describe_run(entry, zone)), times=times, recovered=recovered)
            for entry, times, recovered in survey.failures
        ],
        queue=survey.queue,
        timeline={"from": rfc3339(now - DAY, zone), "to": rfc3339(now + DAY, zone), "step": survey.step},
        schedules=[
            TimelineRow(
                id=row.brief.id,
                name=row.brief.name,
                state=row.brief.state,
                attention=row.brief.attention,
                when=row.brief.when,
                when_words=row.brief.when_words,
                next_at=row.brief.next_in_own_zone,
                past=row.past,
                ahead=row.ahead,
                on_start=row.brief.on_start,
                on_event=row.brief.on_event,
            )
            for row in survey.rows
        ],
        zone=zone,
        warnings=survey.warnings,
    )
