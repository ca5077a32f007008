"""Schedules as people read them."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ys.cli.render.output import say, show
from ys.cli.render.runs import show_entries
from ys.cli.render.table import Cell, Column, Part, on_terminal, show_fields, show_table, terminal_width
from ys.cli.render.words import marks, relative, short_path, short_time, state_cell, timestamp, with_distance
from ys.client import Schedule
from ys.client.secrets import masked
from ys.options import OPTIONS, TARGET_KINDS, WHEN
from ys.text import plural, shorten

_WIDE = 130
_EXPLAINED = 10


def show_schedules(schedules: Sequence[Schedule], total: int) -> None:
    """Print a table of schedules, and how many of the `total` need attention."""
    rows = [_row(each, time.time()) for each in schedules]
    columns = [
        Column("NAME", 12),
        Column("WHAT", 16),
        Column("WHERE", 10),
        Column("WHEN", 18),
        Column("NEXT"),
    ]
    columns += [Column(""), Column("LAST"), Column("STATE")]
    if on_terminal() and terminal_width() < _WIDE:  # two lines for each
        columns = [
            Column("NAME", 8),
            Column("WHAT, WHERE", 14),
            Column("WHEN, NEXT", 24),
            Column("STATE, LAST"),
        ]
        rows = [line for row in rows for line in _stacked(row)]
    show_table(columns, rows)
    troubled = [each for each in schedules if each.attention]
    write = show if on_terminal() else say
    if on_terminal() and schedules:
        show()
        for each in troubled[:_EXPLAINED]:
            show(f"{each.name}: {shorten(each.reason or each.state, 300)}", "red")
    needs = "needs" if len(troubled) == 1 else "need"
    write(f"{plural(total, 'schedule')}, {len(troubled)} {needs} attention", "red" if troubled else "dim")


def _row(schedule: Schedule, now: float) -> list[Cell]:
    next_at = schedule.local_next_at
    own_zone = f" ({schedule.timezone})" if (schedule.timing or {}).get("tz") else ""
    return [
        Part(schedule.name, "bold"),
        schedule.summary or "-",
        Part(short_path(schedule.folder) if schedule.folder else "-", "dim"),
        f"{schedule.when or '-'}{own_zone}",
        short_time(next_at, now) if next_at else "-",
        Part(relative(timestamp(next_at), now) if next_at else "", "dim"),
        marks(schedule.outcomes) if on_terminal() else ",".join(reversed(schedule.outcomes)),
        state_cell(schedule.state, schedule.attention),
    ]


def _stacked(row: list[Any]) -> list[list[Cell]]:
    name, what, where, when, next_at, distance, last, state = row
    return [[name, what, when, state], ["", where, Part(f"{next_at} {distance.text}", "dim"), last]]


def show_schedule(schedule: Schedule) -> None:
    """Print a schedule's settings, with secrets masked, its next times and its recent history."""
    state = [state_cell(schedule.state, schedule.attention)]
    fields: list[tuple[str, Cell | None]] = [
        ("name", Part(schedule.name, "bold")),
        ("id", schedule.id),
        ("state", state + ([Part(f": {schedule.reason}")] if schedule.reason else [])),
    ]
    if schedule.timing is None:
        fields.append(("entry", json.dumps(masked(schedule.invalid), ensure_ascii=False)))
    else:
        follows = "" if schedule.timing.get("tz") else ", following the computer"
        fields += [
            ("runs", schedule.summary),
            ("in", schedule.folder),
            ("when", f"{schedule.when} ({schedule.timezone}{follows})"),
            *(("" if place else "next", with_distance(due)) for place, due in enumerate(schedule.next)),
            *_settings(masked(schedule.to_json())),
        ]
    show_fields(fields)
    if schedule.recent:
        show()
        show_entries(schedule.recent)


def _settings(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each setting that has a value and is not shown above, under the name of its flag."""
    shown = {"id", "name", "enabled", "state", "reason", "attention", "paused_until", "last", "cwd"}
    shown |= {"when", "timezone", "next_at", "next", "timing", "tz", "on_start", "target", "kind", "version"}
    shown |= {key for key, option in OPTIONS.items() if option.group == WHEN}
    shown |= TARGET_KINDS.keys() - {"prompt_file"}
    shown |= set() if document["attempts"] > 1 else {"retry_delay"}
    shown |= set() if document["wait_for"] else {"wait_limit"}
    for key, value in (document["timing"] | document["target"] | document).items():
        label = key.replace("_", "-")
        if key in shown or value is None or value is False:
            continue
        if isinstance(value, dict):
            yield from (
                (label, f"{name}={each if isinstance(each, str) else json.dumps(each)}")
                for name, each in value.items()
            )
        elif isinstance(value, list):
            yield from [(label, ", ".join(map(str, value)))] if value else []
        else:
            yield label, "yes" if value is True else str(value)
