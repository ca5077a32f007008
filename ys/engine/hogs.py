"""Telling of a job that never gets to its end, which no failure would ever show."""

from collections.abc import Sequence

from ys.core.entry import Entry
from ys.core.schedule import Schedule
from ys.core.state import IN_A_ROW, hog
from ys.engine.telling import command, tell_once
from ys.engine.turn import Turn
from ys.store import entries
from ys.store.outbox import Message

REPLACED = "replaced by a newer run"


def tell_of_skips(turn: Turn, schedule: Schedule, going: Sequence[Entry]) -> None:
    if run := hog(going, entries.of_schedule(turn.db, schedule.id, IN_A_ROW)):
        body = f"Run {run.id} has made {IN_A_ROW} times in a row be skipped. If it hangs:\n"
        body += f"ys run cancel {run.id}"
        message = Message(schedule.id, f"{schedule.name} is still running", body, entry_id=run.id)
        tell_once(turn, "long-run", message, schedule, run.id, most=1)


def tell_of_replacements(turn: Turn, schedule: Schedule) -> None:
    """The newest entry is the run that replaces, and the one before it is being stopped."""
    earlier = entries.of_schedule(turn.db, schedule.id, IN_A_ROW + 1)[2:]
    if sum(entry.reason == REPLACED for entry in earlier) == IN_A_ROW - 1:
        body = f"{IN_A_ROW} runs in a row were replaced before they ended.\n{command('runs', schedule.name)}"
        tell_once(turn, "replaced", Message(schedule.id, f"{schedule.name} does not finish", body), schedule)
