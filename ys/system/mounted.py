"""A program that exits 0 if a path, or any match of a glob, is really there.

A disk's mount point outlives the disk, and a backup into it would fill the system's own. So a path does not
count while a mount point of /etc/fstab at or above it has nothing mounted, nor does a bare, empty mount point
in one of the usual places. A dead mount hangs whoever asks, hence a program; it runs without site packages.
"""

import errno
import glob
import os
import re
import sys
from itertools import chain

_USUAL_PLACE = re.compile(r"(/mnt|/media|/run/media|/Volumes)(/[^/]+){0,2}")


def _mount_points(table: str) -> set[str]:
    try:
        with open(table, encoding="utf-8-sig", errors="surrogateescape") as file:
            rows = [line.split() for line in file if not line.lstrip().startswith("#")]
    except OSError:
        return set()
    written = [row[1] for row in rows if len(row) > 2 and row[1].startswith("/") and row[2] != "autofs"]
    return {
        os.path.normpath(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point))
        for point in written
    }


def is_there(path: str) -> bool:
    """Say whether the path exists, and is not on a disk that is unmounted or stale."""
    if not os.path.exists(path):
        return False
    real = os.path.realpath(path)
    empty = False
    if os.path.isdir(real):
        try:
            with os.scandir(real) as entries:  # wakes an automount, and finds out a stale one
                empty = next(entries, None) is None
        except PermissionError as error:
            if error.errno == errno.EPERM:  # how macOS keeps a disk from a background service
                return False
        except OSError:
            return False
    active = _mount_points("/proc/self/mounts")  # has bind mounts, which ismount() misses

    def is_mounted(point: str) -> bool:
        return point in active or os.path.ismount(point)

    for point in _mount_points("/etc/fstab"):
        above = any(f"{form}/".startswith(f"{point}/") for form in (real, os.path.normpath(path)))
        if above and not is_mounted(os.path.realpath(point)):
            return False
    if empty and (place := _USUAL_PLACE.fullmatch(real)):
        parent = os.path.dirname(real)  # the disk itself, for an empty folder on it
        return is_mounted(real) or (parent.startswith(f"{place[1]}/") and is_mounted(parent))
    return True


def any_is_there(pattern: str, folder: str = "/") -> bool:
    """Say whether the path is there as it is written, or as a glob. It may be relative to `folder`."""
    matches = glob.iglob(pattern, root_dir=folder, recursive=True)
    return any(is_there(os.path.join(folder, path)) for path in chain([pattern], matches))


if __name__ == "__main__":
    sys.exit(not any_is_there(*sys.argv[1:]))
