"""What the worker is given."""

from dataclasses import dataclass
from pathlib import Path

from ys.core.job import Job
from ys.store.config import Config
from ys.store.home import Home


@dataclass(frozen=True)
class WorkerSpec:
    id: str
    name: str
    job: Job
    home: Home
    config: Config
    cwd: str
    env: dict[str, str]
    person: bool
    """Whether someone at a terminal started it, and can answer a question."""
    approved: str | None
    """The SHA-256 of the test that was approved for this very run."""

    @property
    def folder(self) -> Path:
        return self.home.runs / self.id
