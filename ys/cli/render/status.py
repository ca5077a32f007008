"""The status as JSON, as tab-separated records, and as a screen."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from ys.app.schedules.views import entry_json
from ys.app.status.attention import Concern
from ys.app.status.overview import Failure, Going, Overview, ended
from ys.cli.render import timeline
from ys.cli.render.output import paint
from ys.cli.render.table import GAP, Cell, Part, fit, show_table, width_of
from ys.cli.render.timeline import strip
from ys.cli.render.words import MARKS, relative
from ys.core.entry import Entry
from ys.core.times.parse import rfc3339
from ys.system.zone import zone_name
from ys.text import DAY, HOUR, compact, plural, printable, shorten


def fix_line(concern: Concern, program: str) -> str:
    return " && ".join(program + each[2:] if each.startswith("ys ") else each for each in concern.fix)


def daemon_state(seen: Overview) -> str:
    return "not running" if not seen.daemon else "not answering" if seen.answers is False else "running"


def document(seen: Overview, program: str) -> dict[str, Any]:
    now, zone, daemon = int(seen.now), seen.zone, seen.daemon
    return {
        "now": rfc3339(now, zone),
        "timezone": zone_name(zone),
        "daemon": {
            "running": bool(daemon),
            "answers": seen.answers,
            "pid": daemon and daemon.pid,
            "version": daemon and daemon.version,
        },
        "attention": [each._asdict() | {"fix": fix_line(each, program)} for each in seen.concerns],
        "going": [entry_json(entry, zone) | {"queued_behind": behind} for entry, behind in seen.going],
        "failures": [
            entry_json(entry, zone) | {"times": times, "recovered": recovered}
            for entry, times, recovered in seen.failures
        ],
        "timeline": {"from": rfc3339(now - DAY, zone), "to": rfc3339(now + DAY, zone), "step": seen.step},
        "schedules": [
            {
                "id": view.item.id,
                "name": view.item.name,
                "state": view.state.word,
                "attention": view.state.attention,
                "when": view.when,
                "next_at": rfc3339(next_at, view.zone) if next_at else None,
                "past": past,
                "ahead": ahead,
            }
            for view, next_at, past, ahead in seen.rows
        ],
    }


def show_records(seen: Overview, program: str) -> None:
    """The first field of each line says what it is."""
    records: list[list[Cell]] = [["daemon", daemon_state(seen)]]
    records += [["attention", each.subject, each.problem, fix_line(each, program)] for each in seen.concerns]
    records += [["going", entry.name, entry.status, entry.id, entry.reason or ""] for entry, _ in seen.going]
    for entry, times, _ in seen.failures:
        when = rfc3339(ended(entry), seen.zone)
        records.append(["failure", entry.name, entry.status, entry.id, entry.reason or "", when, str(times)])
    for row in seen.rows:
        next_at = rfc3339(row.next_at, seen.zone) if row.next_at else "-"
        records.append(["schedule", row.view.item.name, row.view.state.word, next_at, strip(row)])
    show_table([], records)


LISTED = 10
_NAME = 24
_INDENT = "  "


def show_screen(seen: Overview, width: int, program: str) -> None:
    click.echo("\n".join(line.rstrip() for line in screen(seen, width, program)))


def screen(seen: Overview, width: int, program: str, height: int | None = None) -> list[str]:
    """With a `height`, the timeline gives way down to a few rows, then the lists, and then the rest."""
    top = [_headline(seen, width), ""]
    if not seen.rows:
        empty = [
            paint(line, "dim") for line in _wrapped(f"No schedules. See: {program} schedule add -h", width)
        ]
        return [*top, *empty, *_below(seen, width, program, LISTED, height is not None)][:height]
    if height is None:
        return [*top, *timeline.draw(seen, width), *_below(seen, width, program, LISTED, False)]
    for listed in range(LISTED, 0, -1):
        below = _below(seen, width, program, listed, True)
        room = height - len(top) - len(below)
        if room >= min(len(seen.rows) + 3, height // 2):
            break
    if room < 1:
        return [top[0], *_attention(seen, width, program, 1, True)][:height]
    return [*top, *timeline.draw(seen, width, room), *below]


def _headline(seen: Overview, width: int) -> str:
    local, state = datetime.fromtimestamp(seen.now, seen.zone), daemon_state(seen)
    troubled = any(concern.kind == "daemon" for concern in seen.concerns)
    colour = "red" if troubled else "green" if seen.daemon else "dim"
    between = Part("  ·  ", "dim")
    parts = [
        Part(f"{local:%a} {local.day} {local:%b %H:%M}", "bold"),
        between,
        Part(f"daemon {state}", colour),
    ]
    parts += [between, Part(plural(len(seen.rows), "schedule"))]
    if count := len(seen.concerns):
        parts += [between, Part(f"{count:,} {'needs' if count == 1 else 'need'} attention", "red")]
    return fit(parts, width)


def _below(seen: Overview, width: int, program: str, listed: int, strict: bool) -> list[str]:
    going = [(each.entry, *_going(each, seen.now)) for each in seen.going[:listed]]
    failed = [(each.entry, *_failed(each, seen.now)) for each in seen.failures[:listed]]
    names = min(max((width_of(entry.name) for entry, _, _ in going + failed), default=0), _NAME, width // 4)
    times = max((len(when) for _, when, _ in going + failed), default=0)
    lines = []
    for title, record, runs, total in [
        ("Running and waiting", "going", going, len(seen.going)),
        ("Failed in the last day", "failure", failed, len(seen.failures)),
    ]:
        if runs:
            lines += ["", fit(Part(title, "bold"), width), *_runs(runs, names, times, width)]
            lines += _more(total - len(runs), f"{program} status | grep ^{record}", width)
    for warning in seen.warnings[:listed]:
        lines += ["", *(paint(line, "yellow") for line in _wrapped(warning, width))]
    return [*lines, "", *_attention(seen, width, program, listed, strict)]


def _going(going: Going, now: float) -> tuple[str, list[Part]]:
    entry = going.entry
    lasted = max(now - (entry.started_at or entry.created_at), 0)
    more = [Part(f"{going.queued_behind:,} more queued; ", "cyan")] if going.queued_behind else []
    return f"for {compact(lasted, 1 if lasted < HOUR else 2)}", [*more, Part(entry.reason or entry.status)]


def _failed(failure: Failure, now: float) -> tuple[str, list[Part]]:
    entry = failure.entry
    parts = [Part(f"{failure.times:,} times; ")] if failure.times > 1 else []
    parts += [Part("recovered; ", "green")] if failure.recovered else []
    return relative(ended(entry), now), [*parts, Part(entry.reason or entry.status.replace("_", " "))]


def _runs(runs: Sequence[tuple[Entry, str, list[Part]]], names: int, times: int, width: int) -> list[str]:
    lines = []
    for entry, when, about in runs:
        run = [Part(entry.id[:8], "dim"), Part(GAP)] if width >= 60 else []
        rest = [Part(GAP), *run, Part(when.ljust(times), "dim"), Part(GAP), *about]
        start = fit([Part(_INDENT), MARKS[entry.status]], 4) + fit(timeline.elided(entry.name, names), names)
        lines.append(start + fit(rest, max(width - 4 - names, 0)))
    return lines


def _attention(seen: Overview, width: int, program: str, listed: int, strict: bool) -> list[str]:
    """A command is left whole, so that it can be copied, unless the width is `strict`."""
    if not seen.concerns:
        failing = sum(not failure.recovered for failure in seen.failures)
        return [
            fit(
                Part("Nothing else needs attention." if failing else "Nothing needs attention.", "dim"), width
            )
        ]
    lines = [fit(Part("Needs attention", "bold"), width)]
    for concern in seen.concerns[:listed]:
        subject = shorten(printable(concern.subject), 60) + ":"
        first, *rest = _wrapped(f"{subject} {shorten(concern.problem, 400)}", width - len(_INDENT))
        lines.append(_INDENT + paint(first[: len(subject)], "red") + first[len(subject) :])
        lines += [_INDENT + line for line in rest]
        fix = Part(printable(f"{_INDENT * 2}{fix_line(concern, program)}"), "cyan")
        lines.append(fit(fix, width) if strict else paint(*fix))
    return lines + _more(len(seen.concerns) - listed, f"{program} status | grep ^attention", width)


def _more(count: int, command: str, width: int) -> list[str]:
    return [fit(Part(f"{_INDENT}and {count:,} more: {command}", "dim"), width)] if count > 0 else []


def _wrapped(text: str, width: int) -> list[str]:
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(printable(text)).wrap(Console(), max(width, 2))]
