"""The slots that `max_agents` allows, shared by the prompt runs and agent steps of every process of a home.

A slot is a lock on a file, so it is freed however its holder ends.
"""

import fcntl
from pathlib import Path
from typing import IO, Self

POLL = 0.1


def try_lock(path: Path) -> IO[bytes] | None:
    """Open and lock a file, or return None if someone else has locked it. Closing it unlocks it."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            return None
        raise
    return file


class AgentSlot:
    """One agent's claim to a slot, kept until its `with` block ends."""

    def __init__(self, state: Path, limit: int) -> None:
        """`state` is the home's state folder. A `limit` of 0 is no limit."""
        self._folder, self._limit = state / "locks", limit
        self._next: IO[bytes] | None = None
        self._slot: IO[bytes] | None = None
        self.waiting = f"waiting for one of {limit} places (max_agents)"

    def take(self) -> bool:
        """Try once to take a slot. Call it again after POLL seconds until it succeeds."""
        if not self._limit:
            return True
        # Only the next in line may take one, or a step's for_each would keep its slot from those who wait.
        self._next = self._next or try_lock(self._folder / "agent-next")
        if not self._next:
            return False
        self._slot = self._lock_a_slot()
        if self._slot:
            self._next.close()
        return self._slot is not None

    def any_free(self) -> bool:
        """Say whether a slot is free at this moment."""
        if slot := self._lock_a_slot():
            slot.close()
        return slot is not None or not self._limit

    def _lock_a_slot(self) -> IO[bytes] | None:
        slots = (try_lock(self._folder / f"agent-{number}") for number in range(self._limit))
        return next(filter(None, slots), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in filter(None, [self._next, self._slot]):
            file.close()
