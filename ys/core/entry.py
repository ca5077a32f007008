"""An entry in the history: what became of one due time or one request to run."""

from dataclasses import dataclass, field
from typing import Any, Literal

Trigger = Literal["schedule", "catch-up", "start", "manual", "queue"]

OPEN = ("queued", "waiting", "running")
FAILURES = ("failed", "timed_out", "interrupted", "denied")
RAN = ("succeeded", "cancelled", *FAILURES)
DID_NOT_RUN = ("skipped", "missed", "refused", "expired")


@dataclass(slots=True)
class Entry:
    """Changed only through `replace`. It is not frozen, as that makes it five times slower to build."""

    id: str
    schedule_id: str | None
    name: str
    trigger: Trigger
    status: str
    created_at: float
    reason: str | None = None
    due_at: int | None = None
    count: int = 1
    started_at: float | None = None
    ended_at: float | None = None
    exit_code: int | None = None
    attempts: int = 0
    key: str | None = None
    kind: str | None = None
    """The kind of its target."""
    subject: str | None = None
    """The id of its test or workflow."""
    serial: bool = False
    """Whether it waits for the earlier entries of its schedule."""
    lock: str | None = None
    work: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the user, such as `steps` or `answer`."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What ys must remember while the entry is open: its `job`, the `boot` it was claimed in, and so on."""

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_stalled_time(self) -> bool:
        """Whether it is a due time that ys has failed to start, to which the missed rule applies again."""
        return (
            self.status == "queued" and "stalled_at" in self.memo and self.trigger in ("schedule", "catch-up")
        )

    @property
    def awaits_approval(self) -> bool:
        return self.status == "waiting" and "waits_since" not in self.memo
