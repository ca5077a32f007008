"""Questions from a run to the person who waits for it at a terminal, as files in the run's folder."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ys.worker.spec import write_json

_POLL = 0.05


def ask(folder: Path, question: dict[str, Any], give_up: Callable[[], bool]) -> dict[str, Any] | None:
    """Post a question and wait for its answer, or return None once `give_up` says so."""
    asked = folder / f"{time.time_ns()}-{os.urandom(4).hex()}.question"
    answered = asked.with_suffix(".answer")
    write_json(asked, question)
    try:
        while not answered.exists():
            if give_up():
                return None
            time.sleep(_POLL)
        return dict(json.loads(answered.read_bytes()))
    finally:
        asked.unlink(missing_ok=True)
        answered.unlink(missing_ok=True)


def oldest_open(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """Return the file and the content of the oldest unanswered question."""
    for asked in sorted(folder.glob("*.question")):
        with suppress(FileNotFoundError):  # withdrawn meanwhile
            if not asked.with_suffix(".answer").exists():
                return asked, json.loads(asked.read_bytes())
    return None


def answer(asked: Path, passed: bool, note: str = "") -> None:
    """Answer a question, unless it has been withdrawn."""
    if asked.exists():
        write_json(asked.with_suffix(".answer"), {"passed": passed, "note": note})
