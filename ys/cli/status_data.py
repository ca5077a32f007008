"""The status for programs: as JSON, and as tab-separated records."""

from typing import Any

from ys.app.overview import Overview, ended
from ys.app.overview_attention import Concern
from ys.app.views import entry_json
from ys.cli.status_timeline import strip
from ys.cli.table import Cell, show_table
from ys.core.durations import DAY
from ys.core.times.typed import rfc3339
from ys.system.zone import zone_name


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
