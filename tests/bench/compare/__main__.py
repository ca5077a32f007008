"""Measure ys beside cron, systemd timers, cronstable and pueue, and print the results as Markdown.

Run it on a quiet Linux machine, as root for cron and systemd. It exits with 1 if a measure cannot be taken.
"""

import argparse
import os
import platform
import re
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import psutil

from tests.bench.compare import commands, daemons
from tests.bench.compare.contenders import find_peers, version
from tests.bench.compare.figures import summary
from tests.bench.rig import say
from ys import __version__

MEASURES = {
    "lateness": daemons.lateness,
    "burst": daemons.burst,
    "idle": daemons.idle,
    "memory": daemons.memory,
    "help": commands.help_text,
    "list": commands.listing,
    "history": commands.long_history,
    "growth": commands.growth,
}
_BY_PATH = ("cron", "cronstable", "pueue")


def _options():
    parser = argparse.ArgumentParser("python -m tests.bench.compare", description=__doc__)
    parser.add_argument("--only", action="append", choices=MEASURES, help="may be given several times")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--without", action="append", default=[], choices=(*_BY_PATH, "systemd"))
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes, and fewer samples")
    parser.add_argument("--entries", type=int, help="in history and growth: 1000, or 50 with --no-peers")
    for name in _BY_PATH:
        parser.add_argument(f"--{name}", metavar="PROGRAM", help="if it is not on PATH")
    return parser.parse_args()


def _describe(peers, absent):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB of memory, Linux {platform.release()}, "
        f"Python {platform.python_version()}. Load at the start: {os.getloadavg()[0]:.1f}."
    )
    print(", ".join([f"ys {__version__}", *(f"{name} {version(name, peers[name])}" for name in peers)]) + ".")
    for name, why in absent.items():
        print(f"{name} is skipped: {why}.")
    print("The job is `date +%s.%N >> FILE`. A figure is a median, then its range and number of samples.")


def main():
    options = _options()
    peers, absent = ({}, {}) if options.no_peers else find_peers(vars(options))
    peers = {name: contender for name, contender in peers.items() if name not in options.without}
    _describe(peers, absent)
    entries = options.entries or (50 if options.no_peers else 1000)
    measures = MEASURES | {name: partial(MEASURES[name], entries=entries) for name in ("history", "growth")}
    verdicts, failed = [], []
    for name in options.only or measures:
        began = time.monotonic()
        try:
            verdicts += measures[name](peers, options.quick)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        say(f"[{name} took {time.monotonic() - began:.0f} s]")
    summary(verdicts)
    if failed:
        sys.exit(f"Could not measure: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
