"""What the worker is given."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ys.core.job import Job
from ys.store.config import Config
from ys.store.home import Home


@dataclass(frozen=True)
class WorkerSpec:
    id: str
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


def write(output: bytes) -> None:
    with suppress(OSError):
        while output:
            output = output[os.write(1, output) :]


def leave(path: Path, document: object) -> None:
    """A reader finds the whole document or none. Nothing waits for the disk, as it matters only now."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(document))
    draft.replace(path)


class Progress:
    """The run's details so far, in its `progress.json`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "progress.json"
        self.details: dict[str, Any] = {}
        self.earlier: dict[str, Any] = {}
        """The details of the attempt before this one."""
        with suppress(OSError, ValueError):
            self.earlier = json.loads(self._path.read_bytes())

    def update(self, **details: Any) -> None:
        self.details |= details
        with suppress(OSError):
            leave(self._path, self.details)
