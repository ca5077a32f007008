"""Entries as people read them."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from ys.cli.table import Cell, Column, Part, on_terminal, show_fields, show_table, terminal_width
from ys.cli.wording import absolute, both, status_cell, took
from ys.core.entry import Entry
from ys.core.text import plural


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
            stopped = "at least " if "count stopped" in (group[-1].reason or "") else ""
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
    from ys.cli import run_details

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
            *run_details.fields(document),
            *(("note", note) for note in document["notes"]),
            *(("told", _delivery(each)) for each in document["notifications"]),
            ("output", f"ys run logs {entry.id}" if entry.started_at else None),
        ]
    )
    run_details.show_sections(document)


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
