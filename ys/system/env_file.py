"""Reading a file of NAME=VALUE lines with python-dotenv, in bounded time."""

import errno
import io
import re
from itertools import islice
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from ys.system.files import MIB, read_bounded_text

_MAX_LINES = 50_000
_MAX_SPACES = 10_000


def read_bindings(path: str | Path) -> list[Binding]:
    """Parse each assignment, comment and bad line of the file. Raises as `read_bounded_text` does."""
    text = read_bounded_text(path, MIB)
    # dotenv's search for a comment takes time in the square of the length of each run of spaces.
    if sum(len(run) ** 2 for run in re.findall(r"[^\S\n]{32,}", text)) > _MAX_SPACES**2:
        raise OSError(errno.EFBIG, "It has too many spaces in a row", str(path))
    bindings = list(islice(parse_stream(io.StringIO(text)), _MAX_LINES + 1))
    if len(bindings) > _MAX_LINES:
        raise OSError(errno.EFBIG, f"It has more than the limit of {_MAX_LINES:,} lines", str(path))
    return bindings
