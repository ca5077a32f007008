"""The identity of the machine's current boot."""

import sys
from functools import cache


@cache
def boot_id() -> str:
    """Return a string that changes with each boot."""
    if sys.platform == "linux":
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()
    import subprocess

    name = "kern.bootsessionuuid" if sys.platform == "darwin" else "kern.boottime"
    found = subprocess.run(["sysctl", "-n", name], capture_output=True, env={"PATH": "/usr/sbin:/sbin"})
    return found.stdout.decode().strip()
