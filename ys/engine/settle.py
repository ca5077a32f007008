"""Recording how an entry ended, and all that follows from it: streaks, messages and pruning."""

import time
from collections.abc import Iterable
from dataclasses import replace

from ys.core.durations import compact
from ys.core.entry import FAILURES, Entry
from ys.core.job import Job
from ys.core.standing import Standing, after_failure, after_success
from ys.core.text import plural
from ys.engine import queueing
from ys.engine.observe import NOT_TAKEN, sight, withdraw
from ys.engine.telling import about_run, command, tell, tell_if_never_ran, tell_once
from ys.engine.turn import Turn
from ys.store import entries, outbox, tracks
from ys.store.outbox import Message
from ys.store.retention import prune_schedule
from ys.store.tracks import Track

STALLED_RETRY = 20
"""The seconds between tries, once runners have failed to take a run twice."""


def reconcile(turn: Turn, claimed: Iterable[Entry]) -> None:
    """Check running entries against their runners, and record the ends of those that are over."""
    for entry in claimed:
        if entry.status != "running":
            continue
        seen = sight(turn.home, entry)
        if seen.stalled and withdraw(turn.home, entry, "queued", NOT_TAKEN):
            seen = sight(turn.home, entry)
        deadline = seen.facts.get("deadline")
        if seen.entry.status == "queued":
            _queue_again(turn, seen.entry, entry.started_at or turn.now)
        elif seen.entry.status != "running":
            finish(turn, seen.entry)
            (turn.home.wake / entry.id).unlink(missing_ok=True)
        elif "stop" in entry.memo:
            turn.stops.append(entry)
        elif seen.orphaned and deadline and time.monotonic() > deadline:
            limit = job.time_limit if (job := turn.job_of(entry)) else None
            cancel(turn, entry, f"timed out after {compact(limit or 0)}", "timed_out")


def _queue_again(turn: Turn, entry: Entry, claimed_at: float) -> None:
    """No runner took it. Once may be a launcher that was killed; twice is a fault."""
    again = "stalled_at" in entry.memo
    memo = {name: value for name, value in entry.memo.items() if name != "job" or not entry.schedule_id}
    memo["retry_at"] = time.monotonic() + STALLED_RETRY * again
    turn.launcher_stalled |= again
    stall(turn, replace(entry, memo=memo), claimed_at, lasting=again)


def stall(turn: Turn, entry: Entry, since: float, lasting: bool) -> None:
    """Keep a run that ys could not start in the queue, with the reason. If that is `lasting`, notify."""
    entries.update(turn.db, replace(entry, memo={"stalled_at": since} | entry.memo))
    if lasting:
        body = f"{entry.name} has not started: {entry.reason}\nys doctor"
        tell_once(turn, "stalled", Message("ys", "ys cannot start runs", body))


def cancel(turn: Turn, entry: Entry, reason: str, status: str = "cancelled") -> None:
    """The wish is stored first, so that it is carried out even if this process dies."""
    if entry.status == "running":
        entry = replace(entry, memo=entry.memo | {"stop": [status, reason]})
        entries.update(turn.db, entry)
        turn.stops.append(entry)
    else:
        finish(turn, replace(entry, status=status, reason=reason, ended_at=turn.now))


def drop_waiting(turn: Turn, schedule_id: str, reason: str, manual_too: bool = False) -> list[Entry]:
    """Skip a schedule's runs that have not started, and return them."""
    dropped = []
    for entry in entries.going(turn.db, schedule_id):
        if entry.status != "running" and (manual_too or entry.trigger != "manual"):
            entries.update(turn.db, skipped := replace(entry, status="skipped", reason=reason))
            dropped.append(skipped)
    return dropped


def finish(turn: Turn, entry: Entry, gave_up: bool = False, ping: bool = False) -> None:
    """Record an entry's end, and all that follows from it.

    `gave_up` marks a time skipped because its conditions never held, which counts as a failure.
    `ping` reports the failure to its --ping, which a runner would otherwise have done.
    """
    entries.update(turn.db, entry)
    job = turn.job_of(entry)
    if ping and job and job.ping:
        turn.failed_pings.append(job.ping)
    if entry.started_at:
        outbox.forget(turn.db, "ys", "stalled")
    if not gave_up:
        tell_if_never_ran(turn, entry)
    failed = gave_up or entry.status in FAILURES
    tried_again = entry.trigger == "queue" and queueing.run_ended(turn, entry)
    track = tracks.load(turn.db, entry.schedule_id) if entry.schedule_id else None
    if job and entry.schedule_id and track:
        job = turn.schedule_of(entry) or job
        standing = _checks(turn, entry, job, track.standing)
        standing = _streak(turn, entry, job, standing, failed)
        changed = _pause_if_failing(turn, entry, Track(track.cursor, standing))
        if changed != track:
            tracks.save(turn.db, entry.schedule_id, changed)
        prune_schedule(turn.db, entry.schedule_id, turn.config.history)
    elif not job or job.notify != "never":
        trouble = (failed and not tried_again) or entry.status in ("refused", "waiting")
        if job and (trouble or (job.notify == "always" and entry.started_at)):
            tell(turn, about_run(turn, entry), job.notify_to)
        elif trouble and "job" in entry.memo:
            tell(turn, about_run(turn, entry))


def _checks(turn: Turn, entry: Entry, job: Job, standing: Standing) -> Standing:
    if entry.status in ("refused", "waiting"):
        cause = entry.details.get("approval", {}).get("sha256") or (entry.reason or "").replace(entry.id, "")
        tell_once(turn, "check", about_run(turn, entry), job, cause)
    if entry.started_at and entry.status != "cancelled":
        outbox.forget(turn.db, entry.schedule_id or "", "replaced")
    if entry.status == "refused":
        return replace(standing, problem=entry.details.get("state", "refused"), reason=entry.reason)
    if entry.started_at:
        outbox.forget(turn.db, entry.schedule_id or "", "check")
        outbox.forget(turn.db, entry.schedule_id or "", "long-run")
        return replace(standing, problem=None, reason=None)
    return standing


def _streak(turn: Turn, entry: Entry, job: Job, standing: Standing, failed: bool) -> Standing:
    topic, repeat_after = entry.schedule_id or "", turn.config.notify.repeat_after
    message = None
    if failed:
        standing = replace(standing, failures=standing.failures + (entry.status in FAILURES))
        standing, telling = after_failure(standing, turn.now, repeat_after if job.notify == "failure" else 0)
        if telling.what:
            outbox.withdraw_held(turn.db, topic, turn.now)
            remark = f"It has failed {standing.streak} times in a row." if standing.streak > 1 else None
            message = about_run(turn, entry, remark)._replace(not_before=telling.not_before)
    elif entry.status == "succeeded":
        held = standing.told_failing and outbox.withdraw_held(turn.db, topic, turn.now)
        failures = plural(standing.streak, "failure")
        standing, telling = after_success(standing, entry.ended_at or turn.now, repeat_after, held)
        outbox.forget(turn.db, topic, "silence")
        if telling.what and job.notify == "failure":
            message = about_run(turn, entry, f"It succeeded after {failures}.", "recovered")
    if job.notify == "always" and not message and entry.started_at:
        message = about_run(turn, entry)
    if job.notify == "never":
        return replace(standing, told_at=None, told_failing=False)
    if message:
        tell(turn, message, job.notify_to)
    return standing


def _pause_if_failing(turn: Turn, entry: Entry, track: Track) -> Track:
    schedule = turn.schedule_of(entry)
    failures = track.standing.failures
    if not (
        schedule and schedule.pause_after and entry.status in FAILURES and failures >= schedule.pause_after
    ):
        return track
    if track.cursor.halted or track.cursor.paused:
        return track
    drop_waiting(turn, schedule.id, "the schedule was switched off by --pause-after")
    resume = command("resume", schedule.name)
    body = f"It failed {plural(failures, 'time')} in a row. To switch it on again:\n{resume}"
    tell(
        turn,
        Message(schedule.id, f"{schedule.name} is switched off", body, entry_id=entry.id),
        schedule.notify_to,
    )
    return Track(replace(track.cursor, halted=True), track.standing)
