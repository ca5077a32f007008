"""The promises. Each function yields the breaches of one, and its docstring is its line in the report."""

import json
from collections import Counter, defaultdict

from tests.bench.campaign.evidence import OPEN
from tests.bench.campaign.sources import FOLLOWERS, WATCHERS

_FOLLOWED = {"success": ("succeeded",), "failure": ("failed", "timed_out", "interrupted")}


def _timed(evidence):
    """The witness's lines, less those of manual runs."""
    return [
        line for line in evidence.witness if evidence.entries.get(line.run, {}).get("trigger") != "manual"
    ]


def once(evidence):
    """No due time ran twice"""
    for line, count in Counter((line.run, line.attempt) for line in evidence.witness).items():
        if count > 1:
            yield f"run and attempt {line} started {count} times"
    runs = defaultdict(set)
    for line in _timed(evidence):
        runs[line.name, line.due].add(line.run)
    yield from (f"{due} had the runs {ids}" for due, ids in runs.items() if len(ids) > 1)


def accounted(evidence):
    """No due time lacks an entry"""
    counts = defaultdict(dict)
    for entry in evidence.entries.values():
        if entry["trigger"] != "manual":
            own = counts[entry["name"]]
            own[entry["due_at"]] = max(entry["count"], own.get(entry["due_at"], 0))
    for plan in evidence.plans.values():
        # A folded entry stands for the times that follow it, also across a swap that no daemon saw.
        covered = defaultdict(set)
        for stretch in [] if plan.removed else plan.stretches:
            times, own = stretch.maybe_due(), covered[stretch.grid]
            for due in times:
                own.update(range(due, due + counts[plan.name].get(due, 0) * times.step, times.step))
            yield from (f"{plan.name} at {due}: {stretch}" for due in stretch.surely_due() if due not in own)
        asked = (due for times, is_acknowledged in plan.backfills.items() if is_acknowledged for due in times)
        lacking = (due for due in asked if due not in counts[plan.name] and not plan.removed)
        yield from (f"{plan.name}'s backfill of {due}" for due in lacking)


def due(evidence):
    """Nothing ran that was not due"""
    allowed = {
        name: set().union(
            *(stretch.maybe_due() for stretch in plan.stretches + plan.returns), *plan.backfills
        )
        for name, plan in evidence.plans.items()
    }
    yield from (str(line) for line in _timed(evidence) if line.due not in allowed[line.name])


def events_once(evidence):
    """No event ran twice"""
    runs = Counter((name, event) for _, name, event in evidence.event_witness)
    yield from (f"{event} ran {count} times" for event, count in runs.items() if count > 1)


def events_accounted(evidence):
    """Each event has one entry, and each entry an event"""
    ended = [*evidence.entries.values(), *evidence.event_entries]
    wanted = dict.fromkeys(WATCHERS, evidence.files) | {
        name: [each["id"] for each in ended if each["name"] == leader and each["status"] in _FOLLOWED[when]]
        for name, (leader, when) in FOLLOWERS.items()
    }
    ran = {(run, event) for run, _, event in evidence.event_witness}
    for name, events in wanted.items():
        own = [each for each in evidence.event_entries if each["name"] == name and each["event"]]
        if name == "w-batch":
            if (counted := sum(each["count"] for each in own)) != len(events):
                yield f"{name} has entries for {counted} of {len(events)} events"
            continue
        found = Counter(each["event"] for each in own)
        found.subtract(events)
        yield from (f"{name} has {extra:+} entries for {event}" for event, extra in found.items() if extra)
        for each in (each for each in own if (each["id"], each["event"]) not in ran):
            if each["status"] != "interrupted" or each["id"] not in evidence.bereaved:
                yield f"no job started for {each}"


def recorded(evidence):
    """Every job that started has its entry, and every success its job"""
    for line in evidence.witness:
        entry = evidence.entries.get(line.run)
        if not entry or entry["status"] in ("missed", "skipped", "refused", "expired"):
            yield f"{line} has the entry {entry}"
        elif entry["name"] != line.name or entry["due_at"] not in (None, line.due):
            yield f"{line} differs from {entry}"
    started = {line.run for line in evidence.witness}
    for entry in evidence.entries.values():
        if entry["status"] in ("succeeded", "failed") and entry["id"] not in started:
            yield f"no job started for {entry}"


def kept(evidence):
    """No acknowledged edit or manual run is lost"""
    yield from (
        f"{what}: {wanted} became {found}" for what, wanted, found in evidence.comparisons if wanted != found
    )
    for name, run in evidence.manual_runs:
        if run not in evidence.entries and not evidence.plans[name].removed:
            yield f"run {run} of {name} has no entry"


def truthful(evidence):
    """No job whose keeper and files were spared has a wrong exit code"""
    last = {line.run: line for line in evidence.witness}
    for run, entry in evidence.entries.items():
        status, line = entry["status"], last.get(run)
        if status in OPEN or (
            status == "cancelled" and evidence.plans[entry["name"]].if_running == "replace"
        ):
            continue
        # With no daemon to try again, a run by hand whose launcher is killed is refused, and must not start.
        never_taken = json.loads(entry["details"] or "{}").get("reason_code") == "cannot_start"
        if (status, entry["trigger"]) == ("refused", "manual") and never_taken and not line:
            continue
        if status in ("interrupted", "cancelled", "timed_out", "refused"):
            if status != "interrupted" or run not in evidence.bereaved:
                yield f"nothing explains {entry}"
        elif line:
            wanted = ("failed" if line.code else "succeeded", line.code, line.attempt)
            if (status, entry["exit_code"], entry["attempts"]) != wanted:
                yield f"{line} is recorded as {entry}"


def orderly(evidence):
    """No overlap rule or lock was broken"""
    newest = {}
    for line in evidence.witness:
        if not line.alone:
            yield f"{line} started beside another run"
        entry = evidence.entries.get(line.run)
        if entry and entry["trigger"] != "backfill" and evidence.plans[line.name].if_running != "allow":
            place = entry["seq"]
            if place < newest.get(line.name, 0):
                yield f"{line} started after a later run"
            newest[line.name] = place


def readable(evidence):
    """Both stores open"""
    yield from (f"{way}: {said}" for way, said in evidence.stores.items() if said != "ok")


def settled(evidence):
    """Nothing stays open"""
    yield from map(str, evidence.left_open)


def sturdy(evidence):
    """No daemon died unkilled, and nothing showed a traceback"""
    yield from evidence.faults


_OF_TIMES, _OF_EVENTS = (once, accounted, due), (events_once, events_accounted)
CHECKS = (*_OF_TIMES, *_OF_EVENTS, recorded, kept, truthful, orderly, readable, settled, sturdy)
