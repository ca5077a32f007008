"""Entries as people read them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

import click

from ys.cli.render.output import paint, show
from ys.cli.render.table import Cell, Column, Part, on_terminal, show_fields, show_table, terminal_width
from ys.cli.render.words import MARKS, absolute, both, status_cell, took
from ys.core.entry import Entry
from ys.steps.runtime.records import seconds
from ys.text import plural, printable


def show_entries(entries: Sequence[Entry], zone: ZoneInfo, now: float, named: bool = False) -> None:
    """Neighbouring missed times share a row."""
    rows: list[list[Cell]] = []
    narrow = on_terminal() and terminal_width() < 110
    for _, neighbours in groupby(
        entries, lambda entry: (entry.status == "missed" and entry.schedule_id) or entry.id
    ):
        group = list(neighbours)
        entry, count = group[0], sum(each.count for each in group)
        reason = entry.reason or ""
        if count > 1:
            stopped = "at least " if group[-1].details.get("at_least") else ""
            reason = f"{stopped}{plural(count, 'time')} since {absolute(group[-1].due_at or 0, zone, now)}"
        elif entry.attempts > 1:
            reason = f"attempt {entry.attempts}" + (f": {reason}" if reason else "")
        when = absolute(entry.due_at or int(entry.created_at), zone, now)
        name: list[Cell] = [Part(entry.name, "bold")] if named else []
        trigger: list[Cell] = [] if narrow else [entry.trigger]
        if narrow and not reason and entry.trigger != "schedule":
            reason = entry.trigger
        rows.append(
            [
                Part(entry.id[:8] if narrow else entry.id, "dim"),
                *name,
                when,
                *trigger,
                status_cell(entry.status),
                took(entry, now),
                reason,
            ]
        )
    middle = [*[Column("NAME", 8)] * named, Column("DUE"), *[Column("TRIGGER")] * (not narrow)]
    show_table([Column("RUN"), *middle, Column("STATUS"), Column("TOOK"), Column("REASON", 6)], rows)


def show_run(entry: Entry, document: dict[str, Any], zone: ZoneInfo, now: float) -> None:

    def moment(at: float | None) -> str | None:
        return None if at is None else both(int(at), zone, now)

    show_fields(
        [
            ("run", entry.id),
            ("schedule" if entry.schedule_id else "name", Part(entry.name, "bold")),
            ("status", status_cell(entry.status)),
            ("reason", entry.reason),
            ("trigger", entry.trigger),
            ("due", moment(entry.due_at)),
            ("count", f"{entry.count:,}" if entry.count > 1 else None),
            ("started", moment(entry.started_at)),
            ("ended", moment(entry.ended_at)),
            ("took", took(entry, now) or None),
            ("exit code", None if entry.exit_code is None else str(entry.exit_code)),
            ("attempts", str(entry.attempts) if entry.attempts > 1 else None),
            *fields(document),
            *(("note", note) for note in document["notes"]),
            *(("told", _delivery(each)) for each in document["notifications"]),
            ("output", f"ys run logs {entry.id}" if entry.started_at else None),
        ]
    )
    show_sections(document)


def _delivery(record: dict[str, Any]) -> str:
    error = f": {record['error']}" if record["error"] else ""
    match record["state"]:
        case "sent":
            outcome = "delivered"
        case "folded":
            outcome = "not delivered; counted in a later message"
        case "failed":
            outcome = f"not delivered{error}"
        case _ if record["held_until"]:
            outcome = f"held until {record['held_until']}{error}"
        case _ if record["tries"]:
            outcome = f"not delivered after {plural(record['tries'], 'try', 'tries')}, to be retried{error}"
        case _:
            outcome = "not delivered yet; it waits for the daemon"
    return f"{record['channel']}: {outcome}"


Details = Mapping[str, Any]
Field = tuple[str, str | None]


def fields(run: Details) -> Iterator[Field]:
    """The short facts, which stand among the run's own."""
    yield "test", run.get("test")
    yield "workflow", f"{run['workflow']}@{run['version']}" if "workflow" in run else None
    yield "workspace", run.get("workspace")
    yield "commit", run.get("commit")
    kept = "" if run["status"] == "running" else " (kept)"
    yield "worktree", f"{run['worktree']}{kept}" if run.get("worktree") else None
    yield from _of_agent(run)
    yield from (("screenshot", path) for _, step in _walk(run.get("steps")) for path in step["screenshots"])


def _of_agent(facts: Details) -> Iterator[Field]:
    yield "agent", facts.get("agent")
    yield "cost", None if facts.get("cost_usd") is None else f"${facts['cost_usd']:.4f}"
    if tokens := facts.get("tokens"):
        yield "tokens", ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in tokens.items())
    yield from (("denied", tool) for tool in facts.get("denied") or [])
    yield "resume", facts.get("resume")


def _walk(steps: Sequence[Details] | None, depth: int = 0) -> Iterator[tuple[int, Details]]:
    for step in steps or []:
        yield depth, step
        yield from _walk(step.get("steps"), depth + 1)


def show_sections(run: Details) -> None:
    """The long parts, whole and with their line breaks."""
    if run.get("steps"):
        show("\nsteps", "dim")
        _show_steps(run)
    if run.get("result") is not None:
        show("\nresult", "dim")
        show_result(run["result"])
    if run.get("answer"):
        show("\nanswer", "dim")
        show(run["answer"].replace("\r\n", "\n").expandtabs(4))


def show_result(result: Details) -> None:
    for key, value in result.items():
        if isinstance(value, str) and "\n" in value:
            show("\n    ".join([f"  {key}:", *value.expandtabs(4).splitlines()]))
        else:
            show(f"  {key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")


def _show_steps(run: Details) -> None:
    steps = list(_walk(run["steps"]))
    width = max(2 * depth + len(step["id"]) for depth, step in steps)
    for depth, step in steps:
        status = step["status"]
        if run["status"] != "running":  # as last seen, if the worker was killed
            status = {"running": "interrupted", "pending": "skipped"}.get(status, status)
        took = "" if step["duration"] is None else seconds(step["duration"])
        name, remarks = "  " * depth + step["id"], [printable(each) for each in _remarks(step, run)]
        if not on_terminal():
            click.echo("\t".join([name, step["action"], status, took, "; ".join(remarks)]))
            continue
        mark = MARKS.get(status, MARKS["queued"]._replace(text="·", style="dim"))
        how = paint(f"{mark.text} {status:<11}", mark.style)
        click.echo(f"  {name:<{width}}  {step['action']:<8}  {how} {took}".rstrip())
        for remark in remarks:
            click.echo(f"    {'  ' * depth}{remark}")


def _remarks(step: Details, run: Details) -> Iterator[str]:
    if step["reason"]:
        yield step["reason"]
    yield from (f"{key}: {step[key]}" for key in ("item", "verdict", "note") if step.get(key))
    yield from (f"{label}: {value}" for label, value in _of_agent(step.get("agent") or {}) if value)
