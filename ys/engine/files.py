"""Turning the files that a watch has found into events, and stopping a job that keeps changing its own."""

import os
from collections.abc import Sequence

from ys.core.entry import Entry
from ys.core.enums import ReasonCode, Status, Trigger
from ys.core.events import Event, is_in_time
from ys.core.files import LOOP_LIMIT, FileMark, Sighting, is_change
from ys.core.schedule import Schedule
from ys.core.triggers.poll import digest
from ys.engine.context import Context
from ys.engine.events import is_stopped, record_events, request_event, values_of
from ys.engine.inspection import current
from ys.engine.requests import request_run
from ys.engine.settle import clear_problem, end_all, finish
from ys.store import entries, schedule_state, seen
from ys.store.seen import Kind
from ys.text import quoted

_CLOCK_TICK = 0.02
"""A file's times come from a coarser clock than a run's, and the system takes a moment to report it."""


def apply_sightings(ctx: Context, schedule: Schedule, sightings: Sequence[Sighting]) -> None:
    """Note files as seen, and record an event for each that is new or changed.

    During a pause nothing is noted, so `resume --catch-up` finds them again.
    """
    baselines = seen.all_of(ctx.db, schedule.id, Kind.WATCHED)
    if not sightings or is_stopped(ctx, schedule) or not baselines.keys() >= set(schedule.timing.watch):
        return
    events, runs = [], _RecentRuns(ctx, schedule, sightings)
    for sighting in sightings:
        path, mark, old = sighting.path, sighting.mark, _stored(ctx, schedule, sighting.path)
        if mark is None:
            if old and (old.loops or not sighting.reported):  # the job may have renamed it, to go on
                seen.put_files(ctx.db, schedule.id, [(path, old._replace(missing=True))], ctx.now)
            else:
                seen.forget(ctx.db, schedule.id, Kind.FILE, [path])
            continue
        mark = mark._replace(loops=old.loops if old else 0)
        changed_at = sighting.noticed_at or mark.ctime_ns / 1e9
        has_changed = is_change(old, mark, sighting.reported, sighting.arrived)
        if has_changed and is_in_time(schedule, changed_at, ctx.at):
            mark = mark._replace(loops=_loops_after(ctx, schedule, runs.cause_of(sighting)))
            key = f"file:{digest(os.fsencode(f'{path} {mark[:4]}'))}:{_through_renames(mark)}"
            event = Event(Trigger.FILE, key, path)
            if mark.loops < LOOP_LIMIT:
                events.append(event)
            else:
                _refuse_loop(ctx, schedule, event)
        if mark != old:
            seen.put_files(ctx.db, schedule.id, [(path, mark)], ctx.now)
    end_all(ctx, record_events(ctx, schedule, events))


def _through_renames(mark: FileMark) -> str:
    """Hash what a file keeps when it is renamed. The inode alone may pass to a new file."""
    return digest(repr((mark.size, mark.mtime_ns, mark.inode)).encode())[:12]


def _stored(ctx: Context, schedule: Schedule, path: str) -> FileMark | None:
    stored = seen.get(ctx.db, schedule.id, Kind.FILE, path)
    return seen.file_mark(stored) if stored else None


def _loops_after(ctx: Context, schedule: Schedule, cause: str | None) -> int:
    """Count the runs in a row that have changed their own file, given the file whose run did so last."""
    if not cause:
        return 0
    earlier = _stored(ctx, schedule, cause)
    return earlier.loops + 1 if earlier else 1


def _moments(sighting: Sighting) -> list[float]:
    """List when a file changed: by its disk's clock and, as that may be wrong, by ours."""
    by_disk = sighting.mark.ctime_ns / 1e9 if sighting.mark else None
    return [moment for moment in (by_disk, sighting.noticed_at) if moment]


class _RecentRuns:
    """The runs that may have changed some files: those started for a file, and their followers."""

    def __init__(self, ctx: Context, schedule: Schedule, sightings: Sequence[Sighting]) -> None:
        self._ctx = ctx
        self._since = min((moment for each in sightings for moment in _moments(each)), default=ctx.now)
        self._spans: dict[str, list[tuple[float, float]]] = {}
        """By file, when a run for it was running."""
        self._old_names: dict[str, list[str]] = {}
        """By `_through_renames`, the names under which a file has had those runs."""
        self._add(schedule.id, None, {schedule.id})

    def _add(self, schedule_id: str, leaders: dict[str, Entry] | None, visited: set[str]) -> None:
        """Add a schedule's runs. `leaders` gives, by each run that they may follow, the run for the file."""
        ctx, origins = self._ctx, {}
        for run in entries.started(ctx.db, schedule_id):
            origin: Entry | None = run
            if leaders is not None:
                origin = next((leaders[id] for id in values_of(ctx, run) if id in leaders), None)
            if origin is None:
                continue
            origins[run.id] = origin
            run = current(ctx.home, run)
            end = run.ended_at or (ctx.now if run.is_open else 0)
            if end + _CLOCK_TICK >= self._since:
                for path in values_of(ctx, origin):
                    self._spans.setdefault(path, []).append((run.started_at or ctx.now, end))
                    self._old_names.setdefault((origin.key or "").rpartition(":")[2], []).append(path)
        if not origins:
            return
        for follower in ctx.schedules.followers.get(schedule_id, ()):
            if follower.id not in visited:
                self._add(follower.id, origins, visited | {follower.id})

    def cause_of(self, sighting: Sighting) -> str | None:
        """Return the file during whose run this one changed: itself, less a suffix or by its old name."""
        path = sighting.path
        shorter = (path[:place] for place in range(len(path) - 1, path.rfind("/"), -1) if path[place] == ".")
        old_names = self._old_names.get(_through_renames(sighting.mark), []) if sighting.mark else []
        for file in (path, *shorter, *old_names):
            for start, end in self._spans.get(file, ()):
                if any(start - _CLOCK_TICK <= moment <= end + _CLOCK_TICK for moment in _moments(sighting)):
                    return file
        return None


def _refuse_loop(ctx: Context, schedule: Schedule, event: Event) -> None:
    entry = request_event(ctx, schedule, event)
    reason = (
        f"{quoted(event.value)} changed during {LOOP_LIMIT} runs in a row that were started for it, so the "
        f"loop was stopped. If the job changes it, have it write elsewhere; if not: ys run rerun {entry.id}"
    )
    finish(ctx, entry.becomes(Status.REFUSED, ReasonCode.LOOP, reason))


def apply_scan(ctx: Context, schedule: Schedule, trouble: str | None) -> None:
    """Take note of a finished scan. If it had `trouble`, the schedule needs attention while that lasts."""
    saved = schedule_state.load(ctx.db, schedule.id)
    if not trouble:
        clear_problem(ctx, schedule.id, ReasonCode.WATCH_FAILED)
    elif saved and saved.health.reason != trouble:
        entry = request_run(ctx, schedule, schedule.name, Trigger.FILE)
        finish(ctx, entry.becomes(Status.REFUSED, ReasonCode.WATCH_FAILED, trouble))
