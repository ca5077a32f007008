"""Questions from a run to the person who waits for it at a terminal, as files in the run's folder."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ys.worker.spec import leave

_POLL = 0.05


def ask(folder: Path, question: dict[str, Any], stop: threading.Event) -> dict[str, Any] | None:
    """The answer, or None if `stop` is set first."""
    asked = folder / f"{time.time_ns()}-{os.urandom(4).hex()}.question"
    answered = asked.with_suffix(".answer")
    leave(asked, question)
    try:
        while not answered.exists():
            if stop.wait(_POLL):
                return None
        return dict(json.loads(answered.read_bytes()))
    finally:
        asked.unlink(missing_ok=True)
        answered.unlink(missing_ok=True)


def oldest_open(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    for asked in sorted(folder.glob("*.question")):
        with suppress(FileNotFoundError):  # withdrawn meanwhile
            if not asked.with_suffix(".answer").exists():
                return asked, json.loads(asked.read_bytes())
    return None


def answer(asked: Path, passed: bool, note: str = "") -> None:
    if asked.exists():
        leave(asked.with_suffix(".answer"), {"passed": passed, "note": note})
