"""Troubles that no event announces: runs held too long, and schedules that have gone silent."""

from collections.abc import Iterable

from ys.core.entry import Entry
from ys.core.plan import next_start
from ys.core.schedule import Schedule
from ys.core.state import HELD_TOO_LONG, held_too_long, silence
from ys.engine.telling import command, tell
from ys.engine.turn import Turn
from ys.store import entries, outbox, tracks
from ys.store.outbox import Message

_LISTED = 10


def tell_of_held(turn: Turn, deferred: Iterable[str]) -> None:
    """Those that pass the hour together share a message, as they mostly share a cause."""
    suspects: dict[str, Entry | None] = dict.fromkeys(deferred)
    for entry in entries.foremost(turn.db, depth=2):
        if entry.status == "queued" and turn.now - entry.created_at >= HELD_TOO_LONG:
            suspects[entry.schedule_id or entry.id] = entry
    told = outbox.told(turn.db, "held")
    for topic in told - suspects.keys():
        if not entries.going(turn.db, topic):
            outbox.forget(turn.db, topic, "held")
    lines: dict[tuple[str, ...], list[tuple[str, str]]] = {}
    for topic in [topic for topic in suspects if topic not in told]:
        suspect = suspects[topic]
        item = turn.book.items.get(topic)
        job = turn.job_of(suspect) if suspect else item and item.schedule
        track = tracks.load(turn.db, topic)
        if isinstance(job, Schedule) and track:
            name, trouble = (
                job.name,
                held_too_long(job, track.cursor, entries.going(turn.db, topic, job.work), turn.at),
            )
        else:
            name, trouble = (suspect.name, f"run {suspect.id} {suspect.reason}") if suspect else ("", None)
        if job and trouble and job.notify != "never" and outbox.first_time(turn.db, topic, "held"):
            lines.setdefault(job.notify_to, []).append((name, trouble))
    for channels, held in lines.items():
        who = f"{held[0][0]} has" if len(held) == 1 else f"{len(held)} runs have"
        body = "".join(f"{name}: {trouble}\n" for name, trouble in held[:_LISTED]) + "ys status"
        tell(turn, Message("held", f"{who} been waiting for an hour", body), channels)


def tell_of_silence(turn: Turn, watched: Iterable[Schedule]) -> None:
    """--alert-after was asked for by name, so it is told even under --notify never."""
    told = outbox.told(turn.db, "silence")
    for schedule in watched:
        track = None if schedule.id in told else tracks.load(turn.db, schedule.id)
        if not track or not (trouble := silence(schedule, track.standing, turn.now)):
            continue
        if schedule.timing.once and next_start(schedule, track.cursor, turn.at) is None:
            last = entries.newest_run(turn.db, schedule.id)
            if last and last.status == "succeeded":
                continue
        outbox.first_time(turn.db, schedule.id, "silence")
        body = f"It has had {trouble}.\n{command('show', schedule.name)}"
        tell(
            turn, Message(schedule.id, f"{schedule.name} has not succeeded lately", body), schedule.notify_to
        )
