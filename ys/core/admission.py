"""Which queued runs may start now, given locks and the limits on running at once."""

from collections.abc import Callable, Iterator, Sequence

from ys.core.entry import Entry


def admit(
    entries: Sequence[Entry], max_running: int, max_agents: int, ready: Callable[[Entry], bool]
) -> Iterator[tuple[Entry, str | None]]:
    """Each queued entry, oldest first, with what holds it back, or None if nothing does.

    One that is not `ready` will wait for its conditions, and so takes no lock and no place.
    """
    running = [entry for entry in entries if entry.status == "running"]
    agents = [entry for entry in running if entry.kind == "prompt"]
    holders = {name: entry for entry in running for name in _locks(entry)}
    for entry in entries:
        if entry.status != "queued":
            continue
        hold = None
        if taken := next((name for name in _locks(entry) if name in holders), None):
            hold = f"waits for {taken}, behind {_listed([holders[taken]])}"
        elif entry.kind == "prompt" and 0 < max_agents <= len(agents):
            hold = f"waits for one of {max_agents} places (max_agents), behind {_listed(agents)}"
        elif 0 < max_running <= len(running):
            hold = f"waits for one of {max_running} places (max_running), behind {_listed(running)}"
        if hold or ready(entry):
            # A held entry keeps its turn at each of its locks.
            for name in _locks(entry):
                holders.setdefault(name, entry)
        if not hold and ready(entry):
            running.append(entry)
            if entry.kind == "prompt":
                agents.append(entry)
        yield entry, hold


def _locks(entry: Entry) -> list[str]:
    return [name for name in (entry.lock and f"the lock {entry.lock}", entry.work) if name]


def _listed(entries: Sequence[Entry]) -> str:
    more = f" and {len(entries) - 3} more" if len(entries) > 3 else ""
    return ", ".join(f"{entry.name} (run {entry.id})" for entry in entries[:3]) + more
