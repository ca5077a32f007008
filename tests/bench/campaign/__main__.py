"""Kill ys's processes and spoil its files while schedules fire and change, then check its promises.

The seed fixes every choice. How the processes interleave differs from run to run.
"""

import argparse
import os
import pickle
import shutil
import sys
import time
from pathlib import Path

from tests.bench.campaign.checks import CHECKS
from tests.bench.campaign.course import campaign
from tests.bench.campaign.forgeries import notices_forgery
from tests.bench.campaign.weather import Disk
from tests.bench.rig import heading, rigged, row, say

_OUTER = "CAMPAIGN_OUTER_MOUNTS"


def _enter_mount_namespace():
    mounts = os.readlink("/proc/self/ns/mnt")
    if os.environ.get(_OUTER, mounts) == mounts:
        as_root = ["--map-root-user"] if os.geteuid() else []
        argv = ["unshare", "--mount", *as_root, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", argv, os.environ | {_OUTER: mounts})


def _report(evidence, figures):
    """Say whether all is well."""
    for name, counts in figures.items():
        print(f"- {name}: {', '.join(f'{count:,} {kind}' for kind, count in sorted(counts.items()))}")
    print()
    heading("Check", "Breaches", "Notices a forged one")
    found = {check: list(check(evidence)) for check in CHECKS}
    results = [(check, each, notices_forgery(check, evidence, each)) for check, each in found.items()]
    for check, breaches, notices in results:
        row(check.__doc__, len(breaches), "yes" if notices else "NO")
    for check, breaches, _ in results:
        for breach in breaches[:10]:
            print(f"\n{check.__doc__}: {breach}")
    return all(notices and not breaches for _, breaches, notices in results)


def main():
    parser = argparse.ArgumentParser("python -m tests.bench.campaign", description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument(
        "--keep", metavar="DIR", help="keep the home, the log and the evidence in this new folder"
    )
    options = parser.parse_args()
    _enter_mount_namespace()
    began = time.monotonic()
    with rigged() as rig, (disk := Disk(rig)).mounted():
        try:
            evidence, figures = campaign(rig, disk, options.seed, options.kills)
        finally:
            rig.close()
            if options.keep:
                shutil.copytree(rig.folder, options.keep)
    if options.keep:
        Path(options.keep, "evidence.pickle").write_bytes(pickle.dumps(evidence))
    say(f"Seed {options.seed} took {time.monotonic() - began:.0f} s.")
    sys.exit(0 if _report(evidence, figures) else 1)


if __name__ == "__main__":
    main()
