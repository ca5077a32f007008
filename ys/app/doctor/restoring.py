"""Putting the last good schedules.json back."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from ys.app.doctor.finding import Finding, ok, problem
from ys.app.session import refuse_agent
from ys.core.text import plural
from ys.store.book_file import book_lock, load_book
from ys.store.home import Home
from ys.store.presence import wake_daemon
from ys.system.files import write_atomically

_NOT_BROKEN = ok("schedules.json is not broken, so nothing was restored.")


def restore(home: Home) -> Iterator[Finding]:
    refuse_agent()
    if not load_book(home).broken:
        yield _NOT_BROKEN
        return
    with book_lock(home):
        book = load_book(home)
        if not book.broken:
            yield _NOT_BROKEN
            return
        if not book.content:
            yield problem("There is no last good schedules.json, so nothing was changed.", "Mend it by hand.")
            return
        kept = _replace(home.schedules, book.content)
    wake_daemon(home)
    restored = f"The last good schedules.json is back, with {plural(len(book.items), 'schedule')}."
    yield ok(restored + (f" The broken one is kept as {kept}." if kept else ""))


def _replace(path: Path, content: bytes) -> Path | None:
    """Write through any link, and return where the old file now is. It is moved, as it may be unreadable."""
    real = Path(os.path.realpath(path))
    if not os.path.lexists(real):
        real.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(real, content)
        return None
    if not (real.is_file() or real.is_dir() or real.is_symlink()):
        real = path  # a device is no place to write, so the link to it goes
    kept = path.with_name(f"{path.name}.broken-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    shutil.move(real, kept)
    try:
        write_atomically(real, content)
    except OSError:
        shutil.move(kept, real)
        raise
    return kept
