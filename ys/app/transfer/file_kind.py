"""Recognising a crontab, a unit or a plist that was given without its flag."""

import os
import re
from contextlib import suppress

from ys.errors import BadValue, option_name
from ys.text import quoted

_CRON_LINE = rb"(?m)^[ \t]*(?:@[a-z]+|[\d*][\d*,/-]*(?<!,)(?:[ \t]+[\w*,/-]+){4})[ \t]+\S"
_KINDS = {
    "systemd": ("a systemd unit", (".timer", ".service"), rb"(?m)^\[(?:Unit|Timer|Service)\]\s*$"),
    "launchd": ("a launchd job", (".plist",), rb"\Abplist0|(?m:^(?:<\?xml.*)?<plist\b)"),
    "crontab": ("a crontab", (), _CRON_LINE),
}


def refuse_other_kind(path: str, given_as: str) -> None:
    """Raise BadValue, naming the flag that it needs, if a file is of another scheduler than `given_as`."""
    start = b""
    if path != "/dev/stdin" and os.path.isfile(path):  # a pipe can be read only once
        with suppress(OSError), open(path, "rb") as file:  # the import reports what cannot be read
            start = file.read(4096)
    for key, (kind, endings, content) in _KINDS.items():
        if key != given_as and (path.endswith(endings) or re.search(content, start)):
            raise BadValue(
                f"{quoted(path)} is {kind}.", f"To import it, give {option_name(key)}.", option=key
            )
