"""The measures of the command line. Each prints its table and yields its verdicts."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from tests.bench import gauges
from tests.bench.compare.contenders import Load
from tests.bench.compare.daemons import ready
from tests.bench.compare.figures import Verdict, limit_from, spread, table
from tests.bench.compare.histories import furnish
from tests.bench.rig import rigged
from tests.support.waiting import eventually

YS = str(Path(sys.executable).with_name("ys"))
_CLICK = "import click"
_FLOOR = "import click, sqlite3, json, zoneinfo"
# A child's peak memory starts from its parent's, so the parent must be a small one.
_STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print((time.perf_counter() - began) * 1000, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def _timed(rig, *argv):
    """Milliseconds, and peak resident megabytes."""
    command = [sys.executable, "-I", "-S", "-c", _STOPWATCH, *argv]
    done = subprocess.run(command, env=rig.env, cwd=rig.work, capture_output=True, text=True)
    assert done.returncode == 0, f"{argv} failed: {done.stderr}"
    milliseconds, peak = map(float, done.stdout.split())
    return milliseconds, peak / gauges.MB


def _in_turns(rounds, probes):
    """Taking turns spreads any disturbance over all. A first round warms the caches, and does not count."""
    results = [{name: probe() for name, probe in probes.items()} for _ in range(rounds + 1)]
    return {name: [result[name] for result in results[1:]] for name in probes}


@contextmanager
def _served(count, entries):
    """A furnished home with its daemon running, and the seconds that the daemon took to answer."""
    with rigged() as rig:
        furnish(rig, count, entries)
        began, daemon = time.monotonic(), rig.spawn_daemon()
        eventually(lambda: rig.answers(10), 300)
        took = time.monotonic() - began
        gauges.wait_until_calm(daemon.pid)
        yield rig, took


def _times_table(title, found):
    table(title, ("Command", "Takes"), [(name, spread(samples, "ms")) for name, samples in found.items()])


def help_text(_peers, quick):
    ours, floor = "`ys --help`", f'`python -c "{_CLICK}"`'
    with rigged() as rig:
        probes = {
            ours: lambda: _timed(rig, YS, "--help")[0],
            floor: lambda: _timed(rig, sys.executable, "-c", _CLICK)[0],
        }
        found = _in_turns(5 if quick else 31, probes)
    _times_table("Help", found)
    yield Verdict(ours, f"1.5 times {floor}", median(found[ours]), limit_from(found[floor], 1.5), "ms")


def _stopwatch(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def _uncached(rig, *words):
    """A read that finds no brief in the cache, as the first after an upgrade or a change of config does."""
    (rig.home / "cache" / "briefs").unlink(missing_ok=True)
    return _timed(rig, YS, *words)[0]


def _after_edit(rig, *words):
    """The first read after an edit, once the daemon has taken that in."""
    _timed(rig, YS, "schedule", "edit", "job-1", "--description", str(time.time()))
    assert rig.answers(10)
    return _timed(rig, YS, *words)[0]


def listing(peers, quick):
    many, floor = 100 if quick else 1000, f'`python -c "{_FLOOR}"`'
    factors, probes = {}, {}
    with ExitStack() as stack:
        for count, for_list, for_status in ((10, 2, 3), (many, 3, 4)):
            rig, _ = stack.enter_context(_served(count, 20))
            for words, factor in ((("schedule", "list"), for_list), (("status",), for_status)):
                factors[name := f"`ys {' '.join(words)}` with {count:,}"] = factor
                probes[name] = lambda rig=rig, words=words: _timed(rig, YS, *words)[0]
                probes[f"{name}, first after an edit"] = partial(_after_edit, rig, *words)
                probes[f"{name}, with nothing cached"] = partial(_uncached, rig, *words)
        probes[floor] = lambda: _timed(rig, sys.executable, "-c", _FLOOR)[0]
        for name, command in (("systemd", "systemctl list-timers"), ("pueue", "pueue status")):
            if name in peers:
                going = stack.enter_context(ready(peers[name], Load(stored=many)))
                probes[f"`{command}` with {many:,}"] = lambda going=going: _stopwatch(going.listing)
        found = _in_turns(3 if quick else 21, probes)
    _times_table("Reading, not to a terminal, with 20 entries of history each and the daemon running", found)
    for name, factor in factors.items():
        yield Verdict(
            name, f"{factor} times {floor}", median(found[name]), limit_from(found[floor], factor), "ms"
        )
    ours, theirs = f"`ys schedule list` with {many:,}", f"`systemctl list-timers` with {many:,}"
    yield Verdict(ours, theirs, median(found[ours]), limit_from(found.get(theirs)), "ms")


def long_history(_peers, quick, entries=1000):
    count, probes = 1000 if quick else 10_000, {}
    bare, long = (f"`ys status` with {count:,} and {each:,} entries each" for each in (0, entries))
    with ExitStack() as stack:
        for name, each in ((bare, 0), (long, entries)):
            rig, _ = stack.enter_context(_served(count, each))
            probes[name] = lambda rig=rig: _timed(rig, YS, "status")[0]
        found = _in_turns(3 if quick else 11, probes)
    _times_table("Status with a long history, and the daemon running", found)
    yield Verdict(long, "1.5 times that with none", median(found[long]), limit_from(found[bare], 1.5), "ms")


def _costs(count, entries, rounds):
    commands = {
        "add": ("schedule", "add", "--at", "2099-01-01 00:00", "--", "true"),
        "list": ("schedule", "list"),
        "status": ("status",),
    }
    with _served(count, entries) as (rig, took):
        probes = {name: lambda words=words: _timed(rig, YS, *words) for name, words in commands.items()}
        costs = {name: tuple(zip(*pairs, strict=True)) for name, pairs in _in_turns(rounds, probes).items()}
        size = gauges.disk_use(rig.home)[0]
    return (
        costs,
        f"With {count:,}, the home takes {size:,.0f} MB and the daemon first answers after {took:.1f} s.",
    )


def growth(_peers, quick, entries=1000):
    few = 100 if quick else 1000
    (small, first_note), (large, second_note) = (_costs(count, entries, 3) for count in (few, few * 10))
    rows, verdicts = [], []
    for name in small:
        for what, unit, before, after in zip(
            ("time", "memory"), ("ms", "MB"), small[name], large[name], strict=True
        ):
            rows.append((f"`{name}`, {what}", spread(before, unit), spread(after, unit)))
            measure = f"`{name}` from {few:,} to {few * 10:,}: {what}"
            verdicts.append(Verdict(measure, "Tenfold", median(after) / median(before), 10, "times"))
    title = f"Growth, with {entries:,} entries of history each and the daemon running"
    table(title, ("Command", f"{few:,} schedules", f"{few * 10:,} schedules"), rows)
    print(f"\nThe entries are written by SQL and have no output. {first_note} {second_note}")
    yield from verdicts
