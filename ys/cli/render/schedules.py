"""Schedules as people read them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ys.app.schedules.views import View
from ys.cli.render.output import say, show
from ys.cli.render.runs import show_entries
from ys.cli.render.table import Cell, Column, Part, on_terminal, show_fields, show_table, terminal_width
from ys.cli.render.words import absolute, both, marks, relative, short_path, state_cell
from ys.client.secrets import masked
from ys.engine.context import Context
from ys.system.zone import zone_name
from ys.text import plural, shorten
from ys.workspace.environment import folder_of

_WIDE = 130
_EXPLAINED = 10


def show_schedules(views: Sequence[View], total: int, ctx: Context) -> None:
    rows = [_row(view, ctx) for view in views]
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
    troubled = [view for view in views if view.state.attention]
    tell = show if on_terminal() else say
    if on_terminal() and views:
        show()
        for view in troubled[:_EXPLAINED]:
            show(f"{view.item.name}: {shorten(view.state.reason or view.state.word, 300)}", "red")
    needs = "needs" if len(troubled) == 1 else "need"
    tell(f"{plural(total, 'schedule')}, {len(troubled)} {needs} attention", "red" if troubled else "dim")


def _row(view: View, ctx: Context) -> list[Cell]:
    schedule, next_at = view.item.schedule, view.next_at
    own_zone = f" ({zone_name(view.zone)})" if schedule and schedule.timing.tz else ""
    return [
        Part(view.item.name, "bold"),
        schedule.target.summary() if schedule else "-",
        Part(short_path(folder_of(schedule, ctx.config)) if schedule else "-", "dim"),
        f"{view.when or '-'}{own_zone}",
        absolute(next_at, ctx.zone, ctx.now) if next_at else "-",
        Part(relative(next_at, ctx.now) if next_at else "", "dim"),
        marks(view.outcomes) if on_terminal() else ",".join(reversed(view.outcomes)),
        state_cell(view.state.word, view.state.attention),
    ]


def _stacked(row: list[Any]) -> list[list[Cell]]:
    name, what, where, when, next_at, distance, last, state = row
    return [[name, what, when, state], ["", where, Part(f"{next_at} {distance.text}", "dim"), last]]


def show_schedule(view: View, ctx: Context) -> None:
    state = [state_cell(view.state.word, view.state.attention)]
    fields: list[tuple[str, Cell | None]] = [
        ("name", Part(view.item.name, "bold")),
        ("id", view.item.id),
        ("state", state + ([Part(f": {view.state.reason}")] if view.state.reason else [])),
    ]
    if schedule := view.item.schedule:
        follows = "" if schedule.timing.tz else ", following the computer"
        fields += [
            ("runs", schedule.target.summary()),
            ("in", folder_of(schedule, ctx.config)),
            ("when", f"{view.when} ({zone_name(view.zone)}{follows})"),
            *(
                ("" if place else "next", both(due, view.zone, ctx.now))
                for place, due in enumerate(view.upcoming(5))
            ),
            *_settings(masked(view.to_json())),
        ]
    else:
        fields.append(("entry", json.dumps(masked(view.item.raw), ensure_ascii=False)))
    show_fields(fields)
    if view.recent:
        show()
        show_entries(view.recent, view.zone, ctx.now)


def _settings(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each setting that has a value, under the name of its flag."""
    shown = {
        "id",
        "name",
        "enabled",
        "state",
        "reason",
        "attention",
        "when",
        "timezone",
        "next_at",
        "cwd",
        "last",
    }
    shown |= {
        "target",
        "timing",
        "kind",
        "command",
        "argv",
        "prompt",
        "workflow",
        "version",
        "test",
        "paused_until",
    }
    shown |= {"at", "every", "hourly", "daily", "weekly", "monthly", "cron", "rrule", "tz", "on_start"}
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
