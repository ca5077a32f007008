"""Fire many real runs, and fail unless what ys uses stays flat once it has begun to prune.

The clock is stepped a minute at a time, as fast as the runs start.
"""

import argparse
import sqlite3
import sys
import time
from contextlib import closing

import psutil

from tests.bench import gauges
from tests.bench.rig import heading, rigged, row
from tests.support.waiting import eventually

SCHEDULES, SAMPLES = 20, 20
_BASELINE = 5
"""The sample that later ones are held to. Histories are full by the one before it."""
_ALLOWED_GROWTH = {
    "Daemon MB": 4,  # Python takes memory and gives it back a megabyte at a time
    "Launcher MB": 0.5,
    "Descriptors": 1,
    "Threads": 1,
    "Processes": 0,
    "Zombies": 0,
    "Disk MB": 2,
    "Files": SCHEDULES,
    "Entries": SCHEDULES,
}


def _schedules(rig):
    """One in ten fails, and its messages go to a desktop that is not there."""
    for number in range(SCHEDULES):
        argv = ["/bin/sh", "-c", f"echo >>witness; echo some output; exit {int(number % 10 == 9)}"]
        timing = {"cron": "* * * * *"} if number % 2 else {"every": "1m", "start": "2027-01-01T00:00:00"}
        yield rig.schedule(f"s{number}", timing, argv, if_running="queue", notify_to=["desktop"])


def _started(rig):
    return (rig.work / "witness").stat().st_size


def _entries(rig, where="1"):
    with closing(sqlite3.connect(rig.home / "state.db", timeout=30)) as db:
        return db.execute(f"SELECT count(*) FROM entries WHERE {where}").fetchone()[0]


def _fire(rig, runs):
    """The next minute comes when at most one minute's runs are still to start."""
    wanted = _started(rig)
    while wanted < runs:
        rig.advance(60)
        assert rig.answers(60), "the daemon does not answer"
        deadline = time.monotonic() + 60
        while _started(rig) < wanted:
            assert time.monotonic() < deadline, "runs have stopped starting"
            time.sleep(0.002)
        wanted += SCHEDULES


def _sample(rig, daemon):
    rig.advance(60 - rig.now() % 60)  # so that nothing comes due meanwhile
    eventually(lambda: rig.answers(10) and not _entries(rig, "open"), 50)
    gauges.wait_until_calm(daemon.pid)
    own, *below = members = gauges.tree(daemon.pid)
    megabytes, files = gauges.disk_use(rig.home)
    return {
        "Daemon MB": gauges.resident(own),
        "Launcher MB": gauges.total(below, gauges.resident),
        "Descriptors": gauges.total(members, psutil.Process.num_fds),
        "Threads": gauges.total(members, psutil.Process.num_threads),
        "Processes": len(rig.processes()),
        "Zombies": gauges.total(below, lambda process: process.status() == psutil.STATUS_ZOMBIE),
        "Disk MB": megabytes,
        "Files": files,
        "Entries": _entries(rig),
    }


def growths(samples):
    baseline, *later = samples[_BASELINE - 1 :]
    for name, allowed in _ALLOWED_GROWTH.items():
        if (highest := max(sample[name] for sample in later)) > baseline[name] + allowed:
            yield f"{name} grew from {baseline[name]:g} to {highest:g}."


def main():
    parser = argparse.ArgumentParser("python -m tests.bench.soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--entries", type=int, help="kept of each schedule; by default, full after a fifth")
    options = parser.parse_args()
    if options.runs < 2000:
        parser.error("--runs must be 2000 or more.")
    entries = options.entries or min(1000, options.runs // 5 // SCHEDULES)
    outputs = max(entries // 10, 1)
    print(f"{SCHEDULES} schedules, each keeping {entries:,} entries and the output of {outputs} runs.\n")
    samples = []
    with rigged() as rig:
        rig.configure(f"[history]\nentries = {entries}\noutputs = {outputs}")
        rig.move_clock_to("2027-01-04T12:00:01+00:00")
        rig.write_schedules(list(_schedules(rig)))
        (rig.work / "witness").touch()
        daemon = rig.spawn_daemon()
        eventually(lambda: rig.answers(10), 60)
        began = time.monotonic()
        heading("Runs", "Seconds", *_ALLOWED_GROWTH)
        for number in range(1, SAMPLES + 1):
            _fire(rig, options.runs * number // SAMPLES)
            samples.append(_sample(rig, daemon))
            figures = (f"{round(samples[-1][name], 1):,}" for name in _ALLOWED_GROWTH)
            row(f"{_started(rig):,}", round(time.monotonic() - began), *figures)
    grown = list(growths(samples))
    print("", *grown or [f"All stayed flat from sample {_BASELINE} on."], sep="\n")
    sys.exit(1 if grown else 0)


if __name__ == "__main__":
    main()
