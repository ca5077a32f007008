"""What the fleet adds around `plan()`: who claims an entry, and what becomes of one that nobody can."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ys.core.admission import admit
from ys.core.cursor import abandon
from ys.core.durations import LONGEST_RETRY_DELAY
from ys.core.entry import Entry
from ys.core.enums import TIMED, ReasonCode, Status
from ys.core.events import with_event
from ys.core.plan import QUEUE_LIMIT
from ys.core.result import retry_wait
from ys.core.schedule import Schedule
from ys.engine import events
from ys.engine.advance import advance, apply_move, state_with_edits
from ys.engine.alerts import notify_of_silence
from ys.engine.checks import fail_poll
from ys.engine.claims import claim_admitted, local_contenders
from ys.engine.context import Context
from ys.engine.settle import finish, reconcile
from ys.fleet import claim, wire
from ys.fleet.restore import LOST
from ys.fleet.signing import signer_of
from ys.fleet.turns import Decline, declines_of, takers, unclaimed
from ys.store import entries, shared
from ys.store.schedule_file import StoredSchedule
from ys.store.shared import Device
from ys.text import compact, shorten

_ANSWER_WAIT = 15
"""The seconds that the other devices have to claim what one has declined."""
_ENDING_TAKES = 15
_WITH_UNSEEN_END = "so its end has not been seen"


class Fleet(NamedTuple):
    """The fleet as the last sync showed it."""

    me: Device
    devices: Sequence[Device]
    restored_at: float = 0
    began_at: float = 0
    """When the server was last started or restored."""
    holds_until: float = 0
    """Until then nothing from before that is claimed, as a device may yet show that it has run."""

    def may_plan(self, schedule: Schedule, wake_at: float | None, now: float) -> bool:
        """Say whether this device may deal with a schedule's times now."""
        is_held = now < self.holds_until and wake_at is not None and wake_at < self.began_at
        return self.me.may_run(schedule.runs_on) and not is_held

    def is_awake(self, name: str) -> bool:
        """Say whether a device of this name is awake."""
        return any(device.name == name and device.is_awake for device in self.devices)


class Unsure(Exception):
    """A check that an entry needs is under way."""


Fitness = Callable[[Schedule, Entry], Decline | None]
"""Says why this device cannot run a schedule now, or raises Unsure."""
Vetting = Callable[[str | None, str], str | None]
"""Says why a signature is not good for a request's digest, or raises Unsure."""


def tend(ctx: Context, fleet: Fleet, schedule_id: str, boot: str | None) -> None:
    """Settle a schedule's runs and watch over those of others. If it is this device's to run, plan it."""
    item, row = ctx.schedules.items.get(schedule_id), shared.get(ctx.db, schedule_id)
    open_entries = entries.open_entries(ctx.db, schedule_id)
    reconcile(ctx, open_entries)
    if not (item and row):
        return
    for entry in open_entries:
        if entry.memo.remote and entry.device and not fleet.is_awake(entry.device):
            _after_silence(ctx, item.usable(), entry)
    notify_of_silence(ctx, [item.usable()])
    if fleet.may_plan(item.usable(), row.wake_at, ctx.now):
        _move_past_restore(ctx, item, fleet.restored_at)
        advance(ctx, item, boot)


def _after_silence(ctx: Context, schedule: Schedule, entry: Entry) -> None:
    """Free a schedule from an entry whose device has gone silent, where that cannot make it run twice."""
    silent = f"{entry.device} is unreachable"
    if entry.status == Status.RUNNING:
        limit = schedule.time_limit
        if limit and ctx.now > (entry.started_at or 0) + _longest_run(schedule, limit):
            reason = f"its {compact(limit)} are up and {silent}, {_WITH_UNSEEN_END}"
            finish(ctx, entry.becomes(Status.TIMED_OUT, ReasonCode.ABANDONED, reason, ended_at=ctx.now))
    elif entry.is_poll:
        reason = f"{silent}, so its poll did not end"
        finish(ctx, entry.becomes(Status.SKIPPED, ReasonCode.UNREACHABLE, reason))
    elif not entry.awaits_approval:
        entries.update(ctx.db, entry.becomes(Status.QUEUED, details=_without_device(entry)))


def _longest_run(schedule: Schedule, time_limit: int) -> float:
    """Return the seconds after which a run is over even if each attempt times out and each delay is full."""
    asked = None if schedule.target.kind == "command" else LONGEST_RETRY_DELAY  # by an agent's service
    delays = (retry_wait(schedule.retry_delay, failed, asked) for failed in range(1, schedule.attempts))
    return (time_limit + _ENDING_TAKES) * schedule.attempts + sum(delays)


def abandon_run(ctx: Context, entry: Entry) -> None:
    """Stop waiting for a run of another device. It is stopped, and its end is taken, when that is back."""
    reason = f"abandoned by the user while it ran on {entry.device}, {_WITH_UNSEEN_END}"
    finish(ctx, entry.becomes(Status.CANCELLED, ReasonCode.ABANDONED, reason, ended_at=ctx.now))


def _without_device(entry: Entry) -> dict[str, object]:
    return {key: value for key, value in entry.details.items() if key != "device"}


def _move_past_restore(ctx: Context, item: StoredSchedule, restored_at: float) -> None:
    """Run nothing from before a restore of the database, as it may have run already."""
    if not restored_at:
        return
    for entry in entries.open_entries(ctx.db, item.id):
        if entry.status != Status.RUNNING and entry.created_at <= restored_at:
            entries.update(ctx.db, entry.becomes(Status.MISSED, ReasonCode.RESTORED, LOST))
    before, saved, records = state_with_edits(ctx, item)
    due = saved.cursor.first_due(saved.cursor.timetable(ctx.zone), ctx.now)
    if due is None or due > restored_at or saved.cursor.stopped:
        return
    at_restore = replace(ctx.at, now=min(restored_at, ctx.now))
    cursor, lost = abandon(saved.cursor, at_restore, ReasonCode.RESTORED, LOST)
    known = {entry.due_at for entry in entries.of_schedule(ctx.db, item.id, 0)}
    records += [record for record in lost if record.due_at not in known or record.count > 1]
    apply_move(ctx, item, before, saved._replace(cursor=cursor), records)
    if item.usable().timing.polls:  # what it has seen is rewound too
        events.start_afresh(ctx, item.usable())


def claim_some(
    ctx: Context,
    fleet: Fleet,
    ids: Collection[str],
    cleared: Collection[str],
    fitness: Fitness,
    vetting: Vetting,
) -> None:
    """Claim the entries of these schedules that this device can start now, and say why not of the others."""
    able = {entry.id: entry for id in ids for entry in _able(ctx, fleet, id, cleared, fitness, vetting)}
    running = [entry for entry in local_contenders(ctx) if entry.status == Status.RUNNING] if able else []
    limits = ctx.config.max_running, ctx.config.max_agents
    wanting = [_as_own(ctx, entry) for entry in able.values()]
    for entry, obstacle in admit([*running, *wanting], *limits, lambda entry: entry.kind != "message"):
        if obstacle and entry.kind != "message":
            _decline(ctx, fleet, able[entry.id], Decline("busy", f"it {obstacle.reason}", ctx.now))
            continue
        if entry != able[entry.id]:
            entries.update(ctx.db, entry)
        ctx.claimable.add(entry.id)
    if ctx.claimable:
        claim_admitted(ctx, cleared)


def _as_own(ctx: Context, entry: Entry) -> Entry:
    """Return an entry as it is when queued on this device."""
    job = ctx.job_of(entry)
    assert job
    memo = entry.memo._replace(remote=False, declined=None, signature=None, waits_since=None)
    facts: dict[str, Any] = {
        "lock": job.lock,
        "work": job.work,
        "kind": job.target.kind,
        "subject": job.subject,
    }
    if entry.status == Status.QUEUED and entry.device == ctx.device and not entry.memo.remote:
        return entry
    return entry.becomes(Status.QUEUED, memo=memo, details=entry.details | {"device": ctx.device}, **facts)


def _able(
    ctx: Context, fleet: Fleet, schedule_id: str, cleared: Collection[str], fitness: Fitness, vetting: Vetting
) -> Iterator[Entry]:
    """Yield the unclaimed entries of a schedule that pass this device's checks."""
    item, row = ctx.schedules.items.get(schedule_id), shared.get(ctx.db, schedule_id)
    if not (item and row and fleet.may_plan(item.usable(), row.wake_at, ctx.now)):
        return
    for entry in unclaimed(entries.open_entries(ctx.db, schedule_id, limit=QUEUE_LIMIT)):
        try:
            if entry.memo.remote and (why := _why_unsigned(ctx, fleet, entry, vetting)):
                reason = f"its request is refused, as {why}"
                finish(ctx, entry.becomes(Status.REFUSED, ReasonCode.UNSIGNED, reason))
            elif why := _why_not_here(ctx, item.usable(), entry, row.ran_until):
                _decline(ctx, fleet, entry, Decline("check", why, ctx.now))
            elif entry.id not in cleared and (decline := fitness(item.usable(), entry)):
                _decline(ctx, fleet, entry, decline._replace(at=ctx.now))
            else:
                yield entry
        except Unsure:
            continue


def _changes_inputs(ctx: Context, entry: Entry) -> bool:
    own = schedule.inputs if (schedule := ctx.schedule_of(entry)) else {}
    return entry.memo.inputs not in (None, own, with_event(own, entry.event or ""))


def _why_unsigned(ctx: Context, fleet: Fleet, entry: Entry, vetting: Vetting) -> str | None:
    if ctx.now - entry.created_at > claim.REQUESTS_LAST:
        return f"it is older than {compact(claim.REQUESTS_LAST)}"
    if _changes_inputs(ctx, entry) and entry.memo.signature:
        signer = next((each for each in fleet.devices if each.id == signer_of(entry.memo.signature)), None)
        if not (signer and "edit" in signer.scopes):
            return "only a device with the scope edit may give other inputs than the schedule's"
    return vetting(entry.memo.signature, wire.request_of(entry, entries.event_file(ctx.db, entry.id)))


def _why_not_here(ctx: Context, schedule: Schedule, entry: Entry, ran_until: int) -> str | None:
    """Check an entry against this device's own records, which no database can rewind."""
    if entry.memo.resume and not (ctx.home.runs / entry.memo.resume / "journal").exists():
        return "the run that it resumes was on another device"
    if entry.memo.stalled_at or entry.memo.approved or (entry.device == ctx.device and not entry.memo.remote):
        return None  # it was claimed here before, and its folder has shown that the job did not start
    if entry.trigger not in TIMED:
        return "it has run here already" if claim.has_run_here(ctx.db, entry.id) else None
    if (due := entry.due_at or 0) <= ran_until:
        return "that time, or a later one, has run here already"
    if due > ctx.now + 1:
        return "that time is still to come"
    # Only the cursor, which is not signed, says where an interval with no start has got to.
    interval = 0 if schedule.timing.start else schedule.timing.every or 0
    is_too_soon = not entry.memo.remote and due - ran_until < interval
    return "that time is off its timetable" if is_too_soon else None


def _decline(ctx: Context, fleet: Fleet, entry: Entry, decline: Decline) -> None:
    """Leave an entry to the other devices, or refuse it if none that is awake can run it."""
    schedule, declines = ctx.schedule_of(entry), declines_of(entry)
    assert schedule
    if (earlier := declines.get(fleet.me.name)) and earlier.kind == decline.kind:
        decline = decline._replace(at=earlier.at)
    declines[fleet.me.name] = decline._replace(reason=shorten(decline.reason, 300))
    names = dict.fromkeys([*sorted(takers(schedule.id, schedule.runs_on, fleet.devices)), fleet.me.name])
    answers = [declines[name] for name in names if name in declines]
    waits = [each.at for each in answers if each.kind == "condition"]
    may_answer = len(answers) < len(names) and ctx.now - max(each.at for each in answers) < _ANSWER_WAIT
    may_hold = bool(waits) and ctx.now - min(waits) < schedule.wait_limit
    reasons = "; ".join(f"on {name}, {declines[name].reason}" for name in names if name in declines)
    if may_answer or may_hold or any(each.kind == "busy" for each in answers):
        status, code = (Status.WAITING, ReasonCode.CONDITION) if waits else (Status.QUEUED, ReasonCode.DEVICE)
        declined = {name: list(each) for name, each in declines.items()}
        memo = entry.memo._replace(declined=declined, waits_since=wire.NOT_FOR_APPROVAL)
        reason = f"waits for a device: {reasons}"
        left = entry.becomes(status, code, reason, memo=memo, details=_without_device(entry))
        if left != entry:
            entries.update(ctx.db, left)
        return
    unanswered = "".join(f"; {name} did not answer" for name in names if name not in declines)
    reason = f"no device can run it: {reasons}{unanswered}"
    if entry.is_poll:
        fail_poll(ctx, schedule, entry, f"was not made, as {reason}")
    else:
        refused = entry.becomes(Status.REFUSED, ReasonCode.NO_DEVICE, reason, details=_without_device(entry))
        finish(ctx, refused, ping=True)
