"""Times, outcomes and states as people read them."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ys.cli.render.table import Part, on_terminal
from ys.core.entry import Entry
from ys.core.times.parse import rfc3339
from ys.text import DAY, compact

# Outcomes differ by shape as well as by colour.
MARKS = {
    "succeeded": Part("✓", "green"),
    "failed": Part("✗", "red"),
    "timed_out": Part("T", "red"),
    "interrupted": Part("!", "red"),
    "denied": Part("D", "red"),
    "refused": Part("R", "red"),
    "cancelled": Part("c", "yellow"),
    "skipped": Part("~", "yellow"),
    "missed": Part("○", "yellow"),
    "expired": Part("e", "dim"),
    "running": Part("▶", "cyan"),
    "queued": Part("q", "cyan"),
    "waiting": Part("w", "cyan"),
}


def marks(newest_first: Sequence[str]) -> list[Part]:
    return [MARKS[status] for status in reversed(newest_first)]


def status_cell(status: str) -> Part:
    mark = MARKS[status]
    return Part(f"{mark.text} {status}" if on_terminal() else status, mark.style)


def state_cell(word: str, attention: bool) -> Part:
    return Part(word, "red" if attention else {"on": "green", "running": "cyan"}.get(word, "dim"))


def absolute(moment: float, zone: ZoneInfo, now: float) -> str:
    """Short on a terminal, and whole when piped."""
    if not on_terminal():
        return rfc3339(moment, zone)
    local = datetime.fromtimestamp(moment, zone)
    clock = f"{local:%H:%M:%S}" if local.second else f"{local:%H:%M}"
    if abs(moment - now) > 300 * DAY:
        return f"{local.day} {local:%b %Y} {clock}"
    return f"{local:%a} {local.day} {local:%b} {clock}"


def relative(moment: float, now: float) -> str:
    gap = compact(abs(moment - now), 2 if 3600 <= abs(moment - now) < 10 * DAY else 1)
    return f"in {gap}" if moment >= now else f"{gap} ago"


def both(moment: float, zone: ZoneInfo, now: float) -> str:
    return f"{absolute(moment, zone, now)} ({relative(moment, now)})"


def timestamp(moment: str) -> float:
    """Read an RFC 3339 time as seconds since 1970."""
    return datetime.fromisoformat(moment).timestamp()


def with_distance(moment: str, now: float | None = None) -> str:
    """Write an RFC 3339 time of a result, and how far from now it is."""
    now = time.time() if now is None else now
    return f"{short_time(moment, now)} ({relative(timestamp(moment), now)})"


def short_time(moment: str, now: float) -> str:
    """Shorten an RFC 3339 time on a terminal, and leave it whole when piped."""
    if not on_terminal():
        return moment
    local = datetime.fromisoformat(moment)
    clock = f"{local:%H:%M:%S}" if local.second else f"{local:%H:%M}"
    if abs(local.timestamp() - now) > 300 * DAY:
        return f"{local.day} {local:%b %Y} {clock}"
    return f"{local:%a} {local.day} {local:%b} {clock}"


def took(entry: Entry, now: float) -> str:
    end = now if entry.status == "running" else entry.ended_at
    if entry.started_at is None or end is None:
        return ""
    seconds = max(end - entry.started_at, 0)
    return f"{seconds:.1f}s" if seconds < 10 else compact(seconds, 2)


def short_path(path: str) -> str:
    home = os.path.expanduser("~") if on_terminal() else "/"
    inside = home != "/" and (path + "/").startswith(home + "/")
    return "~" + path[len(home) :] if inside else path
