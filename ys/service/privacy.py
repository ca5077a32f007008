"""Folders that macOS keeps from a launchd agent."""

import os
import sys

from ys.core.text import quoted

_PROTECTED = ("Desktop", "Documents", "Downloads")


def protected_folder(path: str | os.PathLike[str]) -> str | None:
    """A warning, if this is a Mac and the path lies in such a folder."""
    system: str = sys.platform
    if system != "darwin":
        return None
    real = os.path.realpath(path).casefold() + "/"
    for name in _PROTECTED:
        if real.startswith(os.path.realpath(os.path.expanduser(f"~/{name}")).casefold() + "/"):
            return (
                f"{quoted(path)} is in {name}, which macOS may silently deny to a background service. "
                f"Use another folder, or give {os.path.realpath(sys.executable)} Full Disk Access "
                "under Privacy & Security in System Settings."
            )
    return None
