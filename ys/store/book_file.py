"""Reading and writing schedules.json, and the last good copy that stands in while it is broken."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ys.core.errors import Refused
from ys.store.book import SIZE_LIMIT, Book, parse_book
from ys.store.home import Home
from ys.system.files import read_bounded, write_atomically

LOCK_WAIT = 10


def load_book(home: Home) -> Book:
    # In this order, because the first save writes the file and then the copy.
    has_copy = home.good_schedules.exists()
    if not (has_copy or home.schedules.exists() or home.schedules.is_symlink()):
        return Book()
    try:
        return _read(home.schedules)
    except Refused as error:
        broken = f"{error} Mend it" + (
            ", or put the last good one back: ys doctor --restore" if has_copy else "."
        )
    try:
        book = _read(home.good_schedules)
    except Refused:
        book = Book()
    book.broken = broken
    return book


def _read(path: Path) -> Book:
    try:
        return parse_book(read_bounded(path, SIZE_LIMIT), str(path))
    except FileNotFoundError:
        gone = f"links to {path.readlink()}, which does not exist" if path.is_symlink() else "has vanished"
        raise Refused(f"{path} {gone}.") from None
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None


def save_book(home: Home, book: Book) -> None:
    content = book.render()
    write_atomically(home.schedules, content)
    keep_good(home.good_schedules, content)


def put_back(home: Home, content: bytes) -> None:
    """Undo a save. No content means that there was no file."""
    try:
        for path in (home.schedules, home.good_schedules):
            write_atomically(path, content or Book().render())
    except OSError as error:
        raise Refused(
            f"The change could be neither finished nor undone: {error.strerror}. "
            "Make room on the disk, then see how it stands: ys schedule list"
        ) from None


def keep_good(copy: Path, content: bytes) -> None:
    """Bring a last good copy up to date, inside a database transaction. A full disk leaves the older one."""
    with suppress(OSError):
        if read_bounded(copy, len(content)) == content:
            return
    with suppress(OSError):
        if copy.is_symlink() and not copy.is_file():  # the write would replace the device that it links to
            copy.unlink()
        write_atomically(copy, content)


@contextmanager
def book_lock(home: Home) -> Iterator[None]:
    import filelock

    home.prepare()
    lock = filelock.FileLock(home.schedules_lock, mode=0o600)
    try:
        lock.acquire(timeout=LOCK_WAIT, poll_interval=0.01)
    except filelock.Timeout:
        raise Refused(
            f"Another process has held {home.schedules_lock} for {LOCK_WAIT} seconds. "
            "Nothing was changed. End the ys command that is stuck, or try again."
        ) from None
    try:
        yield
    finally:
        lock.release()
