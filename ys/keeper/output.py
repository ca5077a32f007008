"""A run's output on disk: whole up to 10 MiB, and beyond that its start and its end.

The bytes are kept in parts of 1 MiB, `output.0`, `output.1` and so on. The first five stay, and so do the
newest five.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from ys.core.masking import LineBuffer, Masker
from ys.text import printable

PART = 1024 * 1024
KEPT = 5
_TAIL, _LAST_LINES, _LONGEST_LINE = 65536, 8, 200


class Writer:
    """Stores a run's output in parts, and deletes those in the middle."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._size = 0
        self._file: int | None = None
        self.lost = 0
        """Bytes that the disk had no room for."""

    def write(self, data: bytes) -> None:
        """Append output. What a full disk refuses is counted in `lost`."""
        try:
            while data:
                number, used = divmod(self._size, PART)
                if self._file is None:
                    self._file = self._begin(number)
                written = os.write(self._file, data[: PART - used])
                self._size += written
                data = data[written:]
                if used + written == PART:
                    self.close()
        except OSError:
            self.lost += len(data)

    def close(self) -> None:
        """Close the part that is being written."""
        if self._file is not None:
            os.close(self._file)
        self._file = None

    def _begin(self, number: int) -> int:
        if number >= 2 * KEPT:
            with suppress(FileNotFoundError):
                os.unlink(f"{self._folder}/output.{number - KEPT}")
        return os.open(f"{self._folder}/output.{number}", os.O_WRONLY | os.O_CREAT, 0o600)


class MaskingWriter:
    """Passes output on to a Writer by whole lines, with secrets masked."""

    def __init__(self, output: Writer, masker: Masker) -> None:
        self._output, self._masker, self._lines = output, masker, LineBuffer(masker)

    def write(self, data: bytes) -> None:
        """Append the lines that this data completes."""
        for piece in self._lines.feed(data):
            self._store(piece)

    def flush(self) -> None:
        """Append an unfinished last line."""
        self._store(self._lines.rest())

    def _store(self, piece: str) -> None:
        self._output.write(self._masker.text(piece).encode(errors="surrogateescape"))


def _parts(folder: str) -> list[int]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(int(name[7:]) for name in names if name.startswith("output.") and name[7:].isdigit())


class Reader:
    """Reads a run's output, also while it grows."""

    def __init__(self, folder: str, position: int = 0) -> None:
        self._folder = folder
        self.position = position
        """How far it has read, counting the bytes that were left out."""

    def fresh(self) -> Iterator[bytes]:
        """Yield what has been written since the last call."""
        for number in _parts(self._folder):
            start = number * PART
            if start + PART <= self.position:
                continue
            try:
                with open(f"{self._folder}/output.{number}", "rb") as part:
                    part.seek(max(self.position - start, 0))
                    data = part.read()
            except FileNotFoundError:
                continue
            if start > self.position:
                yield f"\n[ys: {start - self.position:,} bytes of output are left out here]\n".encode()
            self.position = max(self.position, start) + len(data)
            yield data


def slice_from(folder: str, position: int) -> tuple[int, bytes]:
    """Return the next stored bytes from a position on, up to the end of their part, and where they begin."""
    for number in _parts(folder):
        if (number + 1) * PART <= position:
            continue
        start = max(position, number * PART)
        with suppress(FileNotFoundError), open(f"{folder}/output.{number}", "rb") as part:
            part.seek(start - number * PART)
            return start, part.read()
    return position, b""


def end_of(folder: str) -> int:
    """Return the position after the last stored byte."""
    parts = _parts(folder)
    return parts[-1] * PART + os.path.getsize(f"{folder}/output.{parts[-1]}") if parts else 0


def write_slice(folder: str, position: int, data: bytes) -> None:
    """Store what `slice_from` gave on another device."""
    number, offset = divmod(position, PART)
    for stored in _parts(folder):
        if KEPT <= stored <= number - KEPT:
            os.unlink(f"{folder}/output.{stored}")
    with open(os.open(f"{folder}/output.{number}", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as part:
        part.seek(offset)
        part.write(data[: PART - offset])


def part_paths(folder: str) -> list[str]:
    """List the files of a run's output in order. Where its middle is left out, one of them does not exist."""
    kept = _parts(folder)
    return [f"{folder}/output.{number}" for number in sorted({*kept, *(each - 1 for each in kept[1:])})]


def tail_lines(data: bytes, count: int) -> bytes:
    """Return the last `count` lines of some output."""
    cut = len(data) - 1 if data.endswith(b"\n") else len(data)
    for _ in range(count):
        if (cut := data.rfind(b"\n", 0, cut)) < 0:
            break
    return data[cut + 1 :]


def tail(folder: str, size: int) -> bytes:
    """Return the last `size` bytes of a run's output."""
    data = b""
    for number in _parts(folder)[-2:]:
        with suppress(FileNotFoundError), open(f"{folder}/output.{number}", "rb") as part:
            part.seek(max(os.fstat(part.fileno()).st_size - size, 0))
            data += part.read(size)
    return data[-size:]


def last_lines(folder: str, masker: Masker) -> list[str]:
    """Return the last lines of output as a terminal would have left them, short and with secrets masked."""
    data = tail(folder, _TAIL + masker.longest)
    text = masker.text(data.decode(errors="replace"))
    if len(data) > _TAIL:  # it may begin in the middle of a secret
        text = text[masker.longest :]
    # A progress meter redraws its line after a carriage return. Colours can split a secret.
    states = ([printable(state).rstrip() for state in line.split("\r")] for line in text.split("\n"))
    lines = [masker.text(shown[-1]) for line in states if (shown := list(filter(None, line)))][-_LAST_LINES:]
    return [line if len(line) <= _LONGEST_LINE else "…" + line[1 - _LONGEST_LINE :] for line in lines]
