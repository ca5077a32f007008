"""Wording shared by errors, tables and messages."""

import re
from collections.abc import Iterable

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def printable(text: str) -> str:
    """One line that cannot move a terminal's cursor or recolour it."""
    return text if text.isprintable() else _CONTROL.sub(" ", _ESCAPE_SEQUENCE.sub("", text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(value: object) -> str:
    """A user's value, fit to stand in an error."""
    return f"'{shorten(printable(str(value)), 120)}'"


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space; empty if nothing is close."""
    import difflib

    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(typed.casefold()[:200], by_folded, n=1)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""
