"""Drawing the timeline: an axis, a row for each schedule, and a legend."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from ys.app.status.overview import Overview
from ys.app.status.timeline import Row
from ys.cli.render.table import GAP, Part, fit, width_of
from ys.cli.render.words import MARKS, relative, state_cell
from ys.text import DAY, HOUR, MINUTE, in_words, plural

OUTCOMES = MARKS | {"overdue": Part("?", "yellow")}
DUE, NOTHING, NOW = Part("•", "blue"), Part("·", "dim"), Part("│", "bold")

_STEPS = {220: 20 * MINUTE, 140: 30 * MINUTE, 74: HOUR, 46: 2 * HOUR, 0: 4 * HOUR}
"""The length of a cell, by the least width of the terminal."""
_LONG = 30


def step_for(width: int) -> int:
    return next(step for least, step in _STEPS.items() if width >= least)


def strip(row: Row) -> list[Part]:
    cells = [OUTCOMES[outcome] if outcome else NOTHING for outcome in row.past]
    cells += [NOW, *(DUE if due else NOTHING for due in row.ahead)]
    return [Part(mark.text * len(list(same)), mark.style) for mark, same in groupby(cells)]


def elided(name: str, width: int) -> str:
    """Cut in the middle, as names that begin alike are told apart by their ends."""
    if width_of(name) <= width:
        return name
    from rich.cells import set_cell_size

    end = name[-max(width // 4, 1) :]
    return set_cell_size(name, max(width - 1 - width_of(end), 0)).rstrip() + "…" + end


def draw(seen: Overview, width: int, height: int | None = None) -> list[str]:
    """Within `height` lines, leaving out the last rows if need be."""
    rows = seen.rows
    if height is not None and len(rows) + 1 + len(_legend(rows, seen.step, width)) > height:
        rows = rows[: max(height - 2 - len(_legend(rows, seen.step, width)), 0)]
    left_out = len(seen.rows) - len(rows)
    more = [fit(Part(f"and {plural(left_out, 'more schedule')}", "dim"), width)] if left_out else []
    if not rows:
        return more
    axis = _axis(seen)
    nexts = [_next(row, seen.now) for row in rows]
    next_width = max(4, *(len(each.text) for each in nexts))
    room = width - 2 * DAY // seen.step - 1 - next_width - 2 * len(GAP)
    name_width = max(min(max(width_of(row.view.item.name) for row in rows), room, 30), 4)
    room -= name_width + len(GAP)
    when_width = min(max(len(row.view.when or "") for row in rows), room) if room >= 14 else 0

    def line(name: Part, cells: list[Part], next_at: Part, when: str) -> str:
        columns = [fit(name, name_width), fit(cells, 2 * DAY // seen.step + 1), fit(next_at, next_width)]
        return GAP.join([*columns, fit(Part(when, "dim"), when_width)] if when_width else columns)

    heading = line(Part(""), axis, Part("NEXT", "dim"), "WHEN")
    lines = [heading]
    for row, next_at in zip(rows, nexts, strict=True):
        name = Part(elided(row.view.item.name, name_width), "red" if row.view.state.attention else None)
        lines.append(line(name, strip(row), next_at, row.view.when or ""))
    if height is None and len(rows) > _LONG:  # the first has scrolled away
        lines.append(heading)
    return [*lines, *more, *_legend(rows, seen.step, width)]


def _next(row: Row, now: float) -> Part:
    state = row.view.state
    if state.word not in ("on", "running"):
        return state_cell(state.word.removeprefix("needs-"), state.attention)
    if not row.next_at:
        return Part("at start" if row.view.cursor and row.view.cursor.timing.on_start else "-", "dim")
    return Part(relative(row.next_at, now)) if row.next_at >= now else Part("overdue", "yellow")


def _axis(seen: Overview) -> list[Part]:
    """Each label begins over the cell that holds its hour. Midnight has the day's name."""
    cells, now = DAY // seen.step, int(seen.now)
    labels = {cells - 1: Part("now", "bold")}
    hours_apart = max(6, 6 * seen.step // HOUR)
    quarter = 15 * MINUTE  # every zone's hours begin on one
    for moment in range((now - DAY) // quarter * quarter + quarter, now + DAY, quarter):
        local = datetime.fromtimestamp(moment, seen.zone)
        if local.minute or local.hour % hours_apart:
            continue
        place = (
            (moment - now + DAY) // seen.step if moment < now else cells + 1 + (moment - now - 1) // seen.step
        )
        hour = f"{local:%H:%M}" if seen.step < HOUR else f"{local:%H}"
        label = Part(hour, "dim") if local.hour else Part(f"{local:%a}")
        end = place + len(label.text)
        if end <= 2 * cells + 1 and (end < cells - 1 or place > cells + 2):
            labels[place] = label
    parts, reached = [], 0
    for place, label in sorted(labels.items()):
        parts += [Part(" " * (place - reached)), label]
        reached = place + len(label.text)
    return parts


def _legend(rows: Sequence[Row], step: int, width: int) -> list[str]:
    """Of the marks in use."""
    used = {outcome for row in rows for outcome in row.past}
    keys = [(mark, outcome.replace("_", " ")) for outcome, mark in OUTCOMES.items() if outcome in used]
    lines: list[list[Part]] = [[]]
    for mark, meaning in [*keys, (DUE, "due"), (NOTHING, f"is {in_words(step)}")]:
        if sum(len(part.text) for part in lines[-1]) + len(meaning) + 2 > width:
            lines.append([])
        lines[-1] += [mark, Part(f" {meaning}", "dim"), Part(GAP)]
    return [fit(line[:-1], width) for line in lines]
