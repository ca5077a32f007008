"""How each step went: the `steps` details of a run."""

import time
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from ys.text import compact


class StepStatus(StrEnum):
    """How far a step has got, or how it ended."""

    PENDING = auto()
    RUNNING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    SKIPPED = auto()
    INTERRUPTED = auto()


@dataclass
class StepRecord:
    """The status, duration and facts of one step, or of one item of a `for_each`."""

    id: str
    action: str
    phase: str
    label: str
    """The id after those of the steps above it, as the output shows it."""
    status: StepStatus = StepStatus.PENDING
    reason: str | None = None
    began: float | None = None
    duration: float | None = None
    screenshots: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    steps: list["StepRecord"] = field(default_factory=list)
    """A child's steps, or one record for each item of a `for_each`."""

    @property
    def failed(self) -> bool:
        return self.status in (StepStatus.FAILED, StepStatus.TIMED_OUT)

    def begin(self) -> None:
        """Mark it as running from now."""
        self.status, self.began = StepStatus.RUNNING, time.monotonic()

    def end(self, status: StepStatus, reason: str | None) -> None:
        """Set its last status, and its duration if it began."""
        self.status, self.reason = status, reason
        if self.began is not None:
            self.duration = round(time.monotonic() - self.began, 3)

    def as_json(self) -> dict[str, Any]:
        """Return it as an item of a run's `steps` details."""
        return {
            "id": self.id,
            "action": self.action,
            "phase": self.phase,
            "status": self.status,
            "reason": self.reason,
            "duration": self.duration,
            "screenshots": list(self.screenshots),
            **self.facts,
            **({"steps": [step.as_json() for step in self.steps]} if self.steps else {}),
        }


def seconds(duration: float) -> str:
    """Write a duration, with fractions of a second if it is below a minute."""
    return f"{round(duration, 2):g}s" if duration < 60 else compact(duration)
