"""Drawing the timeline: an axis, a row for each schedule, and a legend."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from ys.cli.render.table import GAP, Part, fit, width_of
from ys.cli.render.words import MARKS, state_cell, timestamp
from ys.client import Overview, State
from ys.client.results import TimelineRow
from ys.text import DAY, HOUR, MINUTE, in_words, plural, relative

OUTCOMES = MARKS | {"overdue": Part("?", "yellow")}
DUE, NOTHING, NOW = Part("•", "blue"), Part("·", "dim"), Part("│", "bold")

_STEPS = {220: 20 * MINUTE, 140: 30 * MINUTE, 74: HOUR, 46: 2 * HOUR, 0: 4 * HOUR}
"""The length of a cell, by the least width of the terminal."""
_REPEAT_HEADING_ABOVE = 30
"""With more rows than this, the heading has scrolled away by the end."""


def step_for(width: int) -> int:
    """Choose the seconds in a cell, for a terminal of this width."""
    return next(step for least, step in _STEPS.items() if width >= least)


def strip(row: TimelineRow) -> list[Part]:
    """Draw a row's cells, with now in the middle."""
    cells = [OUTCOMES[outcome] if outcome else NOTHING for outcome in row.past]
    cells += [NOW, *(DUE if due else NOTHING for due in row.ahead)]
    return [Part(mark.text * len(list(same)), mark.style) for mark, same in groupby(cells)]


def plain_strip(row: TimelineRow) -> str:
    """Draw a row's cells as `strip` does, without colours."""
    past = [OUTCOMES[outcome].text if outcome else NOTHING.text for outcome in row.past]
    return "".join([*past, NOW.text, *[DUE.text if due else NOTHING.text for due in row.ahead]])


def elided(name: str, width: int) -> str:
    """Cut a name in the middle, as names that begin alike differ by their ends."""
    if width_of(name) <= width:
        return name
    from rich.cells import set_cell_size

    end = name[-max(width // 4, 1) :]
    return set_cell_size(name, max(width - 1 - width_of(end), 0)).rstrip() + "…" + end


def draw(overview: Overview, width: int, height: int | None = None) -> list[str]:
    """Draw the timeline within `height` lines, leaving out the last rows if need be."""
    rows, step = overview.schedules, overview.timeline["step"]
    if height is not None and len(rows) + 1 + len(_legend(rows, step, width)) > height:
        rows = rows[: max(height - 2 - len(_legend(rows, step, width)), 0)]
    left_out = len(overview.schedules) - len(rows)
    more = [fit(Part(f"and {plural(left_out, 'more schedule')}", "dim"), width)] if left_out else []
    if not rows:
        return more
    axis = _axis(overview)
    nexts = [_next(row, timestamp(overview.now)) for row in rows]
    next_width = max(4, *(len(each.text) for each in nexts))
    room = width - 2 * DAY // step - 1 - next_width - 2 * len(GAP)
    name_width = max(min(max(width_of(row.name) for row in rows), room, 30), 4)
    room -= name_width + len(GAP)
    when_width = min(max(len(row.when_words or "") for row in rows), room) if room >= 14 else 0

    def line(name: Part, cells: list[Part], next_at: Part, when: str) -> str:
        columns = [fit(name, name_width), fit(cells, 2 * DAY // step + 1), fit(next_at, next_width)]
        return GAP.join([*columns, fit(Part(when, "dim"), when_width)] if when_width else columns)

    heading = line(Part(""), axis, Part("NEXT", "dim"), "WHEN")
    lines = [heading]
    for row, next_at in zip(rows, nexts, strict=True):
        name = Part(elided(row.name, name_width), "red" if row.attention else None)
        lines.append(line(name, strip(row), next_at, row.when_words or ""))
    if height is None and len(rows) > _REPEAT_HEADING_ABOVE:
        lines.append(heading)
    return [*lines, *more, *_legend(rows, step, width)]


def _next(row: TimelineRow, now: float) -> Part:
    if row.state not in (State.ON, State.RUNNING):
        return state_cell("approval" if row.state == State.NEEDS_APPROVAL else row.state, row.attention)
    if not row.next_at:
        return Part("on event" if row.on_event else "at start" if row.on_start else "-", "dim")
    due = timestamp(row.next_at)
    return Part(relative(due, now)) if due >= now else Part("overdue", "yellow")


def _axis(overview: Overview) -> list[Part]:
    """Draw the hours, each beginning over its cell. Midnight has the day's name."""
    step, now = overview.timeline["step"], int(timestamp(overview.now))
    cells = DAY // step
    labels = {cells - 1: Part("now", "bold")}
    hours_apart = max(6, 6 * step // HOUR)
    quarter = 15 * MINUTE  # every zone's hours begin on one
    for moment in range((now - DAY) // quarter * quarter + quarter, now + DAY, quarter):
        local = datetime.fromtimestamp(moment, overview.zone)
        if local.minute or local.hour % hours_apart:
            continue
        place = (moment - now + DAY) // step if moment < now else cells + 1 + (moment - now - 1) // step
        hour = f"{local:%H:%M}" if step < HOUR else f"{local:%H}"
        label = Part(hour, "dim") if local.hour else Part(f"{local:%a}")
        end = place + len(label.text)
        if end <= 2 * cells + 1 and (end < cells - 1 or place > cells + 2):
            labels[place] = label
    parts, reached = [], 0
    for place, label in sorted(labels.items()):
        parts += [Part(" " * (place - reached)), label]
        reached = place + len(label.text)
    return parts


def _legend(rows: Sequence[TimelineRow], step: int, width: int) -> list[str]:
    """Explain the marks that are in use."""
    used = {outcome for row in rows for outcome in row.past}
    keys = [(mark, outcome.replace("_", " ")) for outcome, mark in OUTCOMES.items() if outcome in used]
    lines: list[list[Part]] = [[]]
    for mark, meaning in [*keys, (DUE, "due"), (NOTHING, f"is {in_words(step)}")]:
        if sum(len(part.text) for part in lines[-1]) + len(meaning) + 2 > width:
            lines.append([])
        lines[-1] += [mark, Part(f" {meaning}", "dim"), Part(GAP)]
    return [fit(line[:-1], width) for line in lines]
