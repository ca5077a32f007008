"""Writing a file so that a crash leaves the old content or the new, and noticing that one has changed."""

import os
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, ...] | None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file, or the one that it links to. Callers take turns, under a lock."""
    real = Path(os.path.realpath(path))
    temporary = real.with_name(f".{real.name}.new")
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, real)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise
    folder = os.open(real.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
