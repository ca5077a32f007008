"""Wording messages and putting them in the outbox."""

import shlex
from collections.abc import Sequence

from ys.core.entry import FAILURES, Entry
from ys.core.job import Job
from ys.core.masking import SHORTEST_IN_MESSAGES, Masker, looks_secret
from ys.core.text import printable, shorten
from ys.engine.turn import Turn
from ys.notify.routes import route
from ys.runner.output import last_lines
from ys.store import outbox
from ys.store.outbox import Message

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


def tell(turn: Turn, message: Message, to: Sequence[str] = ()) -> None:
    channels, warning = route(to, turn.config)
    lines = [printable(line) for line in [*([warning] if warning else []), *message.body.split("\n")]]
    clean = message._replace(title=printable(message.title), body="\n".join(lines))
    outbox.post(turn.db, clean, channels, turn.now)


def tell_once(
    turn: Turn, kind: str, message: Message, job: Job | None = None, cause: str = "", most: int = 3
) -> None:
    """Tell of a lasting trouble when it begins. `outbox.forget` marks its end.

    One that comes and goes is told at `most` so many times in each `repeat_after`.
    """
    if job and job.notify == "never":
        return
    recently = outbox.times_posted(turn.db, message, turn.now - turn.config.notify.repeat_after, turn.now)
    if recently < most and outbox.first_time(turn.db, message.topic, kind, cause):
        tell(turn, message, job.notify_to if job else ())


def tell_if_never_ran(turn: Turn, entry: Entry) -> None:
    """Notify when a one-time schedule loses its time, as no later run makes up for it."""
    schedule = turn.schedule_of(entry)
    lost = entry.status in ("missed", "skipped") and entry.trigger != "manual"
    if lost and schedule and schedule.timing.once and schedule.notify != "never":
        message = about_run(turn, entry, "That was its only time.")
        tell(turn, message._replace(urgent=True), schedule.notify_to)


def command(verb: str, name: str) -> str:
    return f"ys schedule {verb} {'-- ' if name.startswith('-') else ''}{shlex.quote(name)}"


def about_run(turn: Turn, entry: Entry, remark: str | None = None, verb: str | None = None) -> Message:
    """The name, the outcome, the last lines of output, and the command that shows the rest."""
    title = f"{entry.name} {verb or _VERBS.get(entry.status, entry.status)}"
    if entry.details.get("failure") == "login":
        title = f"{entry.name} failed: its agent is not logged in"
    lines = [shorten(text, 1000) for text in (entry.reason, remark) if text]
    if entry.status == "waiting":
        lines.append("ys approve")
    elif entry.started_at:
        lines += [*_last_lines(turn, entry), f"ys run logs {entry.id}"]
    else:
        lines.append(f"ys run show {entry.id}")
    urgent = entry.status in (*FAILURES, "refused", "skipped")
    return Message(entry.schedule_id or entry.id, title, "\n".join(lines), urgent, entry.id)


def _last_lines(turn: Turn, entry: Entry) -> list[str]:
    """Only the runner knew the values of an --env-file, so without its masked lines none are sent."""
    job = turn.job_of(entry)
    if not job:
        return []
    secrets = [job.ping or "", *(value for name, value in job.env.items() if looks_secret(name))]
    masker = Masker(secret for secret in secrets if len(secret) >= SHORTEST_IN_MESSAGES)
    if job.env_file:
        return [masker.text(line) for line in entry.memo.get("last_lines") or ()]
    return last_lines(f"{turn.home.runs}/{entry.id}", masker)
