"""How each step went: the `steps` details of a run."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from ys.text import compact

StepStatus = Literal["pending", "running", "succeeded", "failed", "timed_out", "skipped", "interrupted"]


@dataclass
class StepRecord:
    id: str
    action: str
    phase: str
    label: str
    """The id after those of the steps above it, as the output shows it."""
    status: StepStatus = "pending"
    reason: str | None = None
    began: float | None = None
    duration: float | None = None
    screenshots: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    steps: list["StepRecord"] = field(default_factory=list)
    """A child's steps, or one record for each item of a `for_each`."""

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "timed_out")

    def begin(self) -> None:
        self.status, self.began = "running", time.monotonic()

    def end(self, status: StepStatus, reason: str | None) -> None:
        self.status, self.reason = status, reason
        if self.began is not None:
            self.duration = round(time.monotonic() - self.began, 3)

    def as_json(self) -> dict[str, Any]:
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
    return f"{round(duration, 2):g}s" if duration < 60 else compact(duration)
