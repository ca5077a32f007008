"""Reading a file within bounds, replacing one so that a crash leaves it whole, and noticing a change."""

import errno
import fcntl
import io
import os
import stat
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, ...] | None

MIB = 1024 * 1024
WRITER_WAIT = 2
"""Seconds for a program to open the other end of a named pipe."""


def read_bounded(path: str | Path, limit: int, allow_pipe: bool = False) -> bytes:
    """Read an ordinary file of at most `limit` bytes, or raise an OSError whose `strerror` says why not.

    /dev/null counts as an empty file. `allow_pipe` is for a file that is read only once, such as `<(…)`.
    """
    found = os.stat(path)
    is_pipe = stat.S_ISFIFO(found.st_mode)
    if not (stat.S_ISREG(found.st_mode) or (is_pipe and allow_pipe) or os.path.samefile(path, os.devnull)):
        kind = "a pipe" if is_pipe else "a folder" if stat.S_ISDIR(found.st_mode) else "a device or a socket"
        raise OSError(errno.EINVAL, f"It is {kind}, not an ordinary file", str(path))
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        content = _start_of_pipe(file.fileno(), path) if is_pipe else b""
        content += file.read(limit + 1) or b""
    if len(content) > limit:
        size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // 1024} KiB"
        raise OSError(errno.EFBIG, f"It is larger than the limit of {size}", str(path))
    return content


def read_bounded_text(path: str | Path, limit: int, allow_pipe: bool = False) -> str:
    """Read as `read_bounded` does, and decode as UTF-8 with universal newlines."""
    return io.TextIOWrapper(io.BytesIO(read_bounded(path, limit, allow_pipe)), "utf-8-sig").read()


def _start_of_pipe(descriptor: int, path: str | Path) -> bytes:
    """Read the first byte. A pipe that has a writer is waited for, however slow that is."""
    import select

    ready = select.select([descriptor], [], [], WRITER_WAIT)[0]
    os.set_blocking(descriptor, True)
    first = os.read(descriptor, 1)
    if not (first or ready):
        raise OSError(errno.EINVAL, "It is a pipe that nothing writes to", str(path))
    return first


def private(path: str, flags: int) -> int:
    """Open a file that only its owner may read if it is new. This is an `opener` for `open`."""
    return os.open(path, flags, 0o600)


def flush_to_disk(descriptor: int) -> None:
    """Make what was written survive a power cut. On macOS, fsync leaves it in the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # network disks lack it
                raise
    os.fsync(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file, or the one that it links to. The caller must hold a lock."""
    real = Path(os.path.realpath(path))
    temporary = real.with_name(f".{real.name}.new")
    try:
        with open(temporary, "wb", opener=private) as file:
            file.write(content)
            file.flush()
            flush_to_disk(file.fileno())
        os.replace(temporary, real)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise
    folder = os.open(real.parent, os.O_RDONLY)
    try:
        flush_to_disk(folder)
    finally:
        os.close(folder)


def stamp(path: Path) -> Stamp:
    """Return a value that changes when the file does, or None if it cannot be read."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
