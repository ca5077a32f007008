"""The part of `ys approve` that shows an agent's proposals and asks about each."""

import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from ys.app.approvals import proposals
from ys.app.schedules.views import View
from ys.app.session import Session, refuse_agent
from ys.cli.render.output import say, show, warn
from ys.cli.render.words import both
from ys.client.secrets import masked
from ys.core.schedule import Schedule
from ys.core.times.parse import rfc3339
from ys.errors import Refused
from ys.store.proposals import Proposal
from ys.store.schedule_file import StoredSchedule
from ys.system.zone import zone_name
from ys.workspace.environment import folder_of

_DONE = {"create": "Added", "update": "Changed", "pause": "Paused", "resume": "Resumed", "remove": "Removed"}
_LABEL = 13


class _Setting(NamedTuple):
    whole: str
    shown: str


def pending_json(session: Session) -> list[dict[str, Any]]:
    return [
        {
            "id": each.id,
            "kind": "proposal",
            "action": each.action,
            "name": each.name,
            "schedule_id": each.schedule_id,
            "revision": each.revision,
            "proposed_at": rfc3339(each.created_at, session.zone),
            "stale": proposals.why_stale(session.reading(), each),
            "before": each.before,
            "after": each.after,
        }
        for each in proposals.pending(session.db)
    ]


def review_proposals(session: Session, reference: str | None) -> int:
    """Return how many there were. Raises Refused, after the last, if one that was wanted was not applied."""
    found = proposals.matching(session, reference)
    if not found:
        return 0
    refuse_agent()
    if "YS_RUN_ID" in os.environ or not sys.stdin.isatty():
        raise Refused("Only a person can approve a proposal. Run `ys approve` in a terminal.")
    session.require_valid_schedules()
    failures, applied = [], False
    for proposal in found:
        try:
            applied |= _review(session, proposal, named=reference is not None)
        except Refused as refusal:
            failures.append(str(refusal))
    if applied:
        warn(session.daemon_note())
    if failures:
        raise Refused("\n".join(failures))
    return len(found)


def _review(session: Session, proposal: Proposal, named: bool) -> bool:
    wish = f"{proposal.action} the schedule {proposal.name}"
    if why := proposals.why_stale(session.reading(), proposal):
        proposals.discard(session, proposal)
        stale = f"Proposal {proposal.id}, to {wish}, is stale and has been discarded: {why}."
        if named:
            raise Refused(stale)
        warn(stale)
        return False
    say(f"Proposal {proposal.id}: an agent asks to {wish}", "bold")
    _describe(session, proposal)
    if not click.confirm("Apply it? (n discards it)", default=None, err=True):
        proposals.discard(session, proposal)
        show("Discarded. Nothing was changed.")
        return False
    view = proposals.apply(session, proposal)
    show(f"{_DONE[proposal.action]} {view.item.name} ({view.item.id})")
    return True


def _describe(session: Session, proposal: Proposal) -> None:
    """Every setting, uncut but for secrets, with what an update changes marked as in a diff."""
    view = proposals.proposed(session, proposal)
    old = (
        StoredSchedule(proposal.before, proposal.schedule_id, proposal.name).schedule
        if proposal.before
        else None
    )
    before = _settings(session, old) if old else {}
    after = _settings(session, view.item.usable()) if view else before
    if not after:
        after = {"entry": _Setting(_text(proposal.before), _text(masked(proposal.before)))}
    for label in after | before:
        if not before or before.get(label) == after.get(label):
            _show_setting(" ", label, after[label].shown, None)
            continue
        if label in before:
            _show_setting("-", label, before[label].shown, "red")
        if label in after:
            _show_setting("+", label, after[label].shown, "green")
    if any(setting.shown != setting.whole for setting in after.values()):
        _show_setting(" ", "masked", f"to read it whole: ys approve {proposal.id} --json", "dim")
    if view:
        _show_times(view)
    _show_setting(" ", "proposed", both(int(proposal.created_at), session.zone, time.time()), "dim")


def _show_times(view: View) -> None:
    for due in view.upcoming(3):
        _show_setting(" ", "next", both(due, view.zone, view.now), "dim")


def _settings(session: Session, schedule: Schedule) -> dict[str, _Setting]:
    whole = dict(_rows(session, schedule, schedule.to_json()))
    shown = dict(_rows(session, schedule, masked(schedule.to_json())))
    return {label: _Setting(whole[label], shown[label]) for label in whole}


def _rows(session: Session, schedule: Schedule, stored: dict[str, Any]) -> Iterator[tuple[str, str]]:
    zone = schedule.zone(session.zone)
    target, timing = stored.pop("target"), stored.pop("timing")
    yield "name", schedule.name
    yield "when", f"{schedule.timing.in_words(zone)}, {zone_name(zone)}"
    yield "in", folder_of(schedule, session.config)
    for key, value in (target | timing | stored).items():
        label = "PATH" if key == "path" else key.replace("_", "-")
        if isinstance(value, dict):
            yield from ((f"{label} {name}", _text(each)) for name, each in value.items())
        elif key not in ("id", "name", "revision", "kind", "cwd"):
            yield label, _text(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _show_setting(mark: str, label: str, value: str, style: str | None) -> None:
    first, *rest = value.split("\n")
    say(f"{mark} {_visible(label):<{_LABEL}} {_visible(first)}", style)
    for line in rest:  # marked, so that it cannot pass for another setting
        say(f"{mark} {'|':>{_LABEL}} {_visible(line)}", style)


def _visible(text: str) -> str:
    """Spelled out rather than dropped: the user approves every character."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
