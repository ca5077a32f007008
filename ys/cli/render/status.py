"""The status as tab-separated records, and as a screen."""

from collections.abc import Sequence
from datetime import datetime

import click

from ys.cli.render import timeline
from ys.cli.render.output import paint
from ys.cli.render.table import GAP, Cell, Part, fit, show_table, width_of
from ys.cli.render.timeline import plain_strip
from ys.cli.render.words import MARKS, timestamp
from ys.client.results import Failure, OpenRun, Overview, Run
from ys.text import HOUR, compact, plural, printable, relative, shorten

_LISTED = 10
"""The most items that a list below the timeline has."""
_NAME_WIDTH = 24
_INDENT = "  "
_Line = tuple[Run, str, list[Part]]
"""A run, when it was, and the words about it."""


def _daemon_state(overview: Overview) -> str:
    if not overview.daemon.running:
        return "not running"
    return "not answering" if overview.daemon.answers is False else "running"


def _failed_at(run: Run) -> str:
    return run.ended_at or run.started_at or run.created_at


def show_records(overview: Overview) -> None:
    """Print tab-separated records, whose first field says what each is."""
    records: list[list[Cell]] = [["daemon", _daemon_state(overview)]]
    records += [["attention", each.subject, each.problem, each.fix] for each in overview.attention]
    records += [["going", run.name, run.status, run.id, run.reason or ""] for run in overview.going]
    records += [
        ["failure", run.name, run.status, run.id, run.reason or "", _failed_at(run), str(run.times)]
        for run in overview.failures
    ]
    records += [["queue", state, str(count)] for state, count in overview.queue.items() if count]
    for row in overview.schedules:
        due = "-"
        if row.next_at:
            due = datetime.fromisoformat(row.next_at).astimezone(overview.zone).isoformat()
        records.append(["schedule", row.name, row.state, due, plain_strip(row)])
    show_table([], records)


def show_screen(overview: Overview, width: int, program: str) -> None:
    """Print the status for a terminal."""
    click.echo("\n".join(line.rstrip() for line in screen(overview, width, program)))


def screen(overview: Overview, width: int, program: str, height: int | None = None) -> list[str]:
    """Draw the status. To fit a `height` the timeline shrinks first, then the lists, then the rest."""
    top = [_headline(overview, width), ""]
    if not overview.schedules:
        hint = wrapped(f"No schedules. See: {program} schedule add -h", width)
        below = _below(overview, width, program, _LISTED, strict=height is not None)
        return [*top, *(paint(line, "dim") for line in hint), *below][:height]
    if height is None:
        below = _below(overview, width, program, _LISTED, strict=False)
        return [*top, *timeline.draw(overview, width), *below]
    for listed in range(_LISTED, 0, -1):
        below = _below(overview, width, program, listed, strict=True)
        room = height - len(top) - len(below)
        if room >= min(len(overview.schedules) + 3, height // 2):
            break
    if room < 1:
        return [top[0], *_attention(overview, width, program, listed=1, strict=True)][:height]
    return [*top, *timeline.draw(overview, width, room), *below]


def _headline(overview: Overview, width: int) -> str:
    local = datetime.fromisoformat(overview.now)
    troubled = any(concern.kind == "daemon" for concern in overview.attention)
    colour = "red" if troubled else "green" if overview.daemon.running else "dim"
    between = Part("  ·  ", "dim")
    parts = [
        Part(f"{local:%a} {local.day} {local:%b %H:%M}", "bold"),
        between,
        Part(f"daemon {_daemon_state(overview)}", colour),
        between,
        Part(plural(len(overview.schedules), "schedule")),
    ]
    if count := len(overview.attention):
        parts += [between, Part(f"{count:,} {'needs' if count == 1 else 'need'} attention", "red")]
    return fit(parts, width)


def _below(overview: Overview, width: int, program: str, listed: int, strict: bool) -> list[str]:
    """Draw all that is below the timeline, with at most `listed` items in each list."""
    now = timestamp(overview.now)
    running: list[_Line] = [(each, *_open(each, now)) for each in overview.going[:listed]]
    failed: list[_Line] = [(each, *_failed(each, now)) for each in overview.failures[:listed]]
    longest_name = max((width_of(entry.name) for entry, _, _ in running + failed), default=0)
    name_width = min(longest_name, _NAME_WIDTH, width // 4)
    when_width = max((len(when) for _, when, _ in running + failed), default=0)
    lines = []
    for title, record, runs, total in [
        ("Running and waiting", "going", running, len(overview.going)),
        ("Failed in the last day", "failure", failed, len(overview.failures)),
    ]:
        if runs:
            lines += ["", fit(Part(title, "bold"), width), *_runs(runs, name_width, when_width, width)]
            lines += _more(total - len(runs), f"{program} status | grep ^{record}", width)
    if items := ", ".join(f"{count:,} {state}" for state, count in overview.queue.items() if count):
        where = f"{program} queue list --all" if overview.queue["dead"] else f"{program} queue list"
        lines += ["", fit([Part("Queue", "bold"), Part(f"{GAP}{items}{GAP}"), Part(where, "dim")], width)]
    for warning in overview.warnings[:listed]:
        lines += ["", *(paint(line, "yellow") for line in wrapped(warning, width))]
    return [*lines, "", *_attention(overview, width, program, listed, strict)]


def _open(entry: OpenRun, now: float) -> tuple[str, list[Part]]:
    lasted = max(now - timestamp(entry.started_at or entry.created_at), 0)
    more = [Part(f"{entry.queued_behind:,} more queued; ", "cyan")] if entry.queued_behind else []
    return f"for {compact(lasted, 1 if lasted < HOUR else 2)}", [*more, Part(entry.reason or entry.status)]


def _failed(failure: Failure, now: float) -> tuple[str, list[Part]]:
    parts = [Part(f"{failure.times:,} times; ")] if failure.times > 1 else []
    parts += [Part("recovered; ", "green")] if failure.recovered else []
    parts.append(Part(failure.reason or failure.status.replace("_", " ")))
    parts += [Part(f": {failure.last_line}")] if failure.last_line else []
    return relative(timestamp(_failed_at(failure)), now), parts


def _runs(runs: Sequence[_Line], name_width: int, when_width: int, width: int) -> list[str]:
    lines = []
    for entry, when, about in runs:
        run = [Part(entry.id[:8], "dim"), Part(GAP)] if width >= 60 else []
        rest = [Part(GAP), *run, Part(when.ljust(when_width), "dim"), Part(GAP), *about]
        mark = fit([Part(_INDENT), MARKS[entry.status]], 4)
        name = fit(timeline.elided(entry.name, name_width), name_width)
        lines.append(mark + name + fit(rest, max(width - 4 - name_width, 0)))
    return lines


def _attention(overview: Overview, width: int, program: str, listed: int, strict: bool) -> list[str]:
    """List what needs attention. A command stays whole, to be copied, unless the width is `strict`."""
    if not overview.attention:
        failing = any(not failure.recovered for failure in overview.failures)
        text = "Nothing else needs attention." if failing else "Nothing needs attention."
        return [fit(Part(text, "dim"), width)]
    lines = [fit(Part("Needs attention", "bold"), width)]
    for concern in overview.attention[:listed]:
        subject = shorten(printable(concern.subject), 60) + ":"
        first, *rest = wrapped(f"{subject} {shorten(concern.problem, 400)}", width - len(_INDENT))
        lines.append(_INDENT + paint(first[: len(subject)], "red") + first[len(subject) :])
        lines += [_INDENT + line for line in rest]
        fix = Part(printable(f"{_INDENT * 2}{concern.fix}"), "cyan")
        lines.append(fit(fix, width) if strict else paint(*fix))
    return lines + _more(len(overview.attention) - listed, f"{program} status | grep ^attention", width)


def _more(count: int, command: str, width: int) -> list[str]:
    return [fit(Part(f"{_INDENT}and {count:,} more: {command}", "dim"), width)] if count > 0 else []


def wrapped(text: str, width: int) -> list[str]:
    """Break text into lines of at most so many columns."""
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(printable(text)).wrap(Console(), max(width, 2))]
