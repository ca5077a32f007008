"""Wording messages and putting them in the outbox, and noticing delays and silence.

Which failures of a streak are notified is decided in `ys.core.health`.
"""

import shlex
from collections.abc import Iterable, Sequence

from ys.core.entry import Entry
from ys.core.enums import FAILURES, TIMED, ReasonCode, Status, Trigger
from ys.core.health import IN_A_ROW, LONG_DELAY, delayed_too_long, long_run, silence
from ys.core.job import Job
from ys.core.masking import Masker, secret_values
from ys.core.plan import QUEUE_LIMIT, next_start
from ys.core.schedule import Schedule
from ys.core.times.wall import local_time
from ys.engine.context import Context
from ys.keeper.output import last_lines
from ys.notify.routes import route
from ys.store import entries, outbox, schedule_state
from ys.store.outbox import Message
from ys.text import MINUTE, printable, shorten

_LONGEST_ANSWER = 3000
_LISTED = 10
_VERBS = {
    "timed_out": "timed out",
    "interrupted": "was interrupted",
    "cancelled": "was cancelled",
    "denied": "was denied a tool",
    "skipped": "was skipped",
    "missed": "was missed",
    "refused": "cannot run",
    "waiting": "needs approval",
}


def notify(ctx: Context, message: Message, to: Sequence[str] = ()) -> None:
    """Put a message in the outbox, for the channels `to` or else the default route."""
    channels, warning = route(to, ctx.config)
    lines = [printable(line) for line in [*([warning] if warning else []), *message.body.split("\n")]]
    clean = message._replace(title=printable(message.title), body="\n".join(lines))
    outbox.post(ctx.db, clean, channels, ctx.now)


def notify_once(
    ctx: Context, kind: str, message: Message, job: Job | None = None, cause: str = "", most: int = 3
) -> None:
    """Notify of a lasting problem when it begins. `outbox.forget` marks its end.

    One that comes and goes is notified at `most` so many times in each `repeat_after`.
    """
    if job and job.notify == "never":
        return
    recently = outbox.times_posted(ctx.db, message, ctx.now - ctx.config.notify.repeat_after, ctx.now)
    if recently < most and outbox.first_time(ctx.db, message.topic, kind, cause):
        notify(ctx, message, job.notify_to if job else ())


def notify_if_never_ran(ctx: Context, entry: Entry) -> None:
    """Notify when a one-time schedule loses its time, as no later run makes up for it."""
    schedule = ctx.schedule_of(entry)
    lost = entry.status in (Status.MISSED, Status.SKIPPED) and entry.trigger in TIMED
    if not lost or entry.reason_code == ReasonCode.ASKED:
        return
    if schedule and schedule.timing.once and schedule.notify != "never":
        message = about_run(ctx, entry, "That was its only time.")
        notify(ctx, message._replace(urgent=True), schedule.notify_to)


def remind(ctx: Context, entry: Entry, job: Job, text: str) -> None:
    """Put a reminder in the outbox. One that is late says when it was due."""
    if entry.due_at and entry.trigger in TIMED and ctx.now - entry.due_at >= MINUTE:
        due = local_time(entry.due_at, ctx.zone)
        text += f"\nIt was due on {due:%a} {due.day} {due:%b} at {due:%H:%M}."
    topic = f"{outbox.REMINDER}{entry.schedule_id if entry.event is None else entry.id}"
    notify(ctx, Message(topic, "Reminder", text, entry_id=entry.id), job.notify_to)


def command(verb: str, name: str) -> str:
    """Return the `ys schedule` command for a schedule, quoted for a shell."""
    return f"ys schedule {verb} {'-- ' if name.startswith('-') else ''}{shlex.quote(name)}"


def about_run(
    ctx: Context, entry: Entry, remark: str | None = None, verb: str | None = None, quote: Sequence[str] = ()
) -> Message:
    """Word a run's message: its name, outcome, last lines or `quote`, and the command for the rest."""
    title = f"{entry.name} {verb or _VERBS.get(entry.status, entry.status)}"
    if entry.details.get("failure") == "login":
        title = f"{entry.name} failed: its agent is not logged in"
    job = ctx.job_of(entry)
    masker = masker_of(job)
    texts = [entry.reason, remark]
    if entry.trigger == Trigger.FILE and entry.event and entry.started_at and "batch" not in entry.details:
        texts.append(f"For {printable(entry.event)}")
    lines = [shorten(masker.text(text), 1000) for text in texts if text]
    if entry.status == Status.WAITING:
        lines.append("ys approve")
    elif entry.started_at:
        if answer := entry.details.get("answer"):
            lines += [*(quote or [shorten(masker.text(answer), _LONGEST_ANSWER)]), f"ys run show {entry.id}"]
        else:
            lines += [*(quote or masked_last_lines(ctx, entry, job)), f"ys run logs {entry.id}"]
    else:
        lines.append(f"ys run show {entry.id}")
    urgent = entry.status in (*FAILURES, Status.REFUSED, Status.SKIPPED)
    return Message(entry.schedule_id or entry.id, title, "\n".join(lines), urgent, entry.id)


def masker_of(job: Job | None, from_file: dict[str, str] | None = None) -> Masker:
    """Return what hides the secrets among a job's own settings, and those read from its --env-file."""
    return Masker([job.ping or "", job.ping_ok or "", *secret_values(job.env, from_file)] if job else ())


def masked_last_lines(ctx: Context, entry: Entry, job: Job | None) -> list[str]:
    """Return the output's end. An --env-file's values were known, and masked, only by the keeper."""
    masker = masker_of(job)
    if not job or job.env_file:
        return [masker.text(line) for line in entry.memo.last_lines or ()]
    return last_lines(f"{ctx.home.runs}/{entry.id}", masker)


def notify_of_skips(ctx: Context, schedule: Schedule, open_entries: Sequence[Entry]) -> None:
    """Notify once if one run has made the last few times be skipped."""
    if run := long_run(open_entries, entries.of_schedule(ctx.db, schedule.id, IN_A_ROW)):
        body = f"Run {run.id} has made {IN_A_ROW} times in a row be skipped. If it hangs:\n"
        body += f"ys run cancel {run.id}"
        if run.reason_code == ReasonCode.UNREACHABLE:
            body += " --abandon"
        message = Message(schedule.id, f"{schedule.name} is still running", body, entry_id=run.id)
        notify_once(ctx, "long-run", message, schedule, run.id, most=1)


def notify_of_lost_fleet(ctx: Context, cause: Exception) -> None:
    """Notify once that this device has dropped out of its fleet."""
    body = f"{cause}\nUntil then this device runs no shared schedule.\nys fleet status"
    notify_once(ctx, "link", Message("fleet", "ys cannot reach its fleet", body))


def notify_of_replacements(ctx: Context, schedule: Schedule) -> None:
    """Notify once if several runs in a row were replaced before they ended."""
    earlier = entries.of_schedule(ctx.db, schedule.id, IN_A_ROW + 1)[2:]
    if sum(entry.reason_code == ReasonCode.REPLACED for entry in earlier) == IN_A_ROW - 1:
        body = f"{IN_A_ROW} runs in a row were replaced before they ended.\n{command('runs', schedule.name)}"
        notify_once(ctx, "replaced", Message(schedule.id, f"{schedule.name} does not finish", body), schedule)


def notify_of_delays(ctx: Context, deferred: Iterable[str]) -> None:
    """Notify of runs that have waited for an hour. Those found together share a message."""
    suspects: dict[str, Entry | None] = dict.fromkeys(deferred)
    for entry in entries.first_open(ctx.db, depth=2):
        if entry.status == Status.QUEUED and ctx.now - entry.created_at >= LONG_DELAY and ctx.owns(entry):
            suspects[entry.schedule_id or entry.id] = entry
    notified = outbox.notified(ctx.db, "held")
    for topic in notified - suspects.keys():
        if not entries.open_entries(ctx.db, topic, limit=1):
            outbox.forget(ctx.db, topic, "held")
    lines: dict[tuple[str, ...], list[tuple[str, str]]] = {}
    for topic, suspect in suspects.items():
        if topic in notified:
            continue
        item = ctx.schedules.items.get(topic)
        job = ctx.job_of(suspect) if suspect else item and item.schedule
        saved = schedule_state.load(ctx.db, topic)
        if isinstance(job, Schedule) and saved:
            first_open = entries.open_entries(ctx.db, topic, job.work, QUEUE_LIMIT)
            delay = delayed_too_long(job, saved.cursor, first_open, ctx.at)
            name, trouble = job.name, delay.reason if delay else None
        elif suspect:
            name, trouble = suspect.name, f"run {suspect.id} {suspect.reason}"
        else:
            continue
        if job and trouble and job.notify != "never" and outbox.first_time(ctx.db, topic, "held"):
            lines.setdefault(job.notify_to, []).append((name, trouble))
    for channels, held in lines.items():
        who = f"{held[0][0]} has" if len(held) == 1 else f"{len(held)} runs have"
        body = "".join(f"{name}: {trouble}\n" for name, trouble in held[:_LISTED]) + "ys status"
        notify(ctx, Message("held", f"{who} been waiting for an hour", body), channels)


def notify_of_silence(ctx: Context, watched: Iterable[Schedule]) -> None:
    """Notify of schedules whose --alert-after has passed, even under --notify never."""
    notified = outbox.notified(ctx.db, "silence")
    for schedule in watched:
        if schedule.id in notified or (not schedule.on and ctx.is_shared(schedule.id)):
            continue
        saved = schedule_state.load(ctx.db, schedule.id)
        if not saved or not (trouble := silence(schedule, saved.health, ctx.now)):
            continue
        if schedule.timing.once and next_start(schedule, saved.cursor, ctx.at) is None:
            last = entries.newest_run(ctx.db, schedule.id)
            if last and last.status == Status.SUCCEEDED:
                continue
        outbox.first_time(ctx.db, schedule.id, "silence")
        body = f"It has had {trouble}.\n{command('show', schedule.name)}"
        message = Message(schedule.id, f"{schedule.name} has not succeeded lately", body)
        notify(ctx, message, schedule.notify_to)
