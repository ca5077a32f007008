"""For each check, a way to spoil the real evidence that the check must notice."""

import pickle
from dataclasses import replace

from tests.bench.campaign import checks


def _good_line(evidence):
    """That of a due time that is sure to have been due, and whose run succeeded."""
    for line in evidence.witness:
        plan, entry = evidence.plans[line.name], evidence.entries.get(line.run, {})
        sure = not plan.removed and any(line.due in stretch.surely_due() for stretch in plan.stretches)
        if sure and entry.get("status") == "succeeded" and entry["due_at"] and entry["attempts"] == 1:
            return line
    raise SystemExit("No due time had a run that succeeded, so the campaign shows nothing.")


_FORGERIES = {
    checks.once: lambda evidence, line: evidence.witness.append(line._replace(run="another")),
    checks.accounted: lambda evidence, line: evidence.entries.pop(line.run),
    checks.due: lambda evidence, line: evidence.witness.append(line._replace(due=line.due + 1)),
    checks.events_once: lambda evidence, _: evidence.event_witness.append(evidence.event_witness[0]),
    checks.events_accounted: lambda evidence, _: evidence.files.append("unnoticed.csv"),
    checks.recorded: lambda evidence, line: evidence.entries[line.run].update(status="missed"),
    checks.kept: lambda evidence, line: evidence.manual_runs.append((line.name, "lost")),
    checks.truthful: lambda evidence, line: evidence.entries[line.run].update(exit_code=1),
    checks.orderly: lambda evidence, line: evidence.witness.append(line._replace(alone=False)),
    checks.readable: lambda evidence, _: evidence.stores.update(integrity_check="a page is never used"),
    checks.settled: lambda evidence, line: evidence.left_open.append(evidence.entries[line.run]),
    checks.sturdy: lambda evidence, _: evidence.faults.append("a daemon ended with 1"),
}


def notices_forgery(check, evidence, breaches):
    """Whether the check finds more than the real `breaches` in a forged copy. No forgery touches plans."""
    forged = pickle.loads(pickle.dumps(replace(evidence, plans={})))
    forged.plans = evidence.plans
    _FORGERIES[check](forged, _good_line(forged))
    return bool(set(check(forged)) - set(breaches))
