"""Going on after state.db was damaged or deleted."""

import os
from contextlib import suppress
from typing import Any

from ys.core.entry import Entry
from ys.engine.telling import tell
from ys.engine.turn import Turn
from ys.runner import journal
from ys.store import entries
from ys.store.database import fact, set_fact
from ys.store.outbox import Message
from ys.system.boot import boot_id


def salvage(turn: Turn) -> None:
    """In a database that no daemon has used: record the runs still going, so that none is overlapped."""
    if fact(turn.db, "salvaged"):
        return
    set_fact(turn.db, "salvaged", "yes")
    strangers = [
        name for name in os.listdir(turn.home.runs) if "." not in name and not entries.get(turn.db, name)
    ]
    for run_id in strangers:
        with suppress(OSError):
            found: tuple[dict[str, Any], bool] | None = journal.read(f"{turn.home.runs}/{run_id}")
            if found and found[1] and "entry" in found[0]:
                entry = Entry(id=run_id, status="running", memo={"boot": boot_id()}, **found[0]["entry"])
                entries.add(turn.db, entry)
                entries.update(turn.db, entry)
    aside = fact(turn.db, "set_aside")
    if aside or strangers:
        what = (
            f"state.db was damaged, and has been set aside as {aside}" if aside else "state.db has vanished"
        )
        body = f"{what}.\nSchedules go on from now. The queue and the approvals start empty.\nys doctor"
        tell(turn, Message("state.db", "ys has lost its history", body))
