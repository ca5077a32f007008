"""What a test, workflow or agent says of its own end, where an exit code would say too little."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "timed_out", "denied", "refused", "waiting"]
    reason: str | None = None
    retry: bool = False
    """Whether another attempt could go better."""
    retry_after: float | None = None
    """The least wait before that attempt, in seconds."""
    exit_code: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """JSON facts that `ys run show` adds to the entry, such as `steps`, `result` or `answer`."""
