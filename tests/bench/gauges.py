"""What processes and folders use, as Linux counts it."""

import os
import time
from contextlib import suppress

import psutil

MB = 1_000_000


def tree(pid):
    """The process and all below it."""
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def total(members, gauge):
    """One that ends meanwhile counts as nothing."""
    readings = []
    for member in members:
        with suppress(psutil.NoSuchProcess):
            readings.append(gauge(member))
    return sum(readings)


def resident(process):
    return process.memory_info().rss / MB


def proportional(process):
    return process.memory_full_info().pss / MB


def sleeps(process):
    """How often its threads have gone to sleep, and so how often they have woken."""
    return sum(psutil.Process(thread.id).num_ctx_switches().voluntary for thread in process.threads())


def wait_until_calm(pid):
    """Until the process has spent half a second at rest: neither working nor waiting for a core."""
    process, deadline, calm = psutil.Process(pid), time.monotonic() + 300, 0
    while calm < 10:
        assert time.monotonic() < deadline, f"process {pid} never comes to rest"
        assert process.status() != psutil.STATUS_ZOMBIE, f"process {pid} has ended"
        used = sum(process.cpu_times()[:2])
        time.sleep(0.05)
        resting = sum(process.cpu_times()[:2]) - used < 0.015 and process.status() == psutil.STATUS_SLEEPING
        calm = calm + 1 if resting else 0


def disk_use(folder):
    """Megabytes, and the number of files and folders."""
    sizes = []
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                sizes.append(os.lstat(f"{parent}/{name}").st_blocks * 512)
    return sum(sizes) / MB, len(sizes)
