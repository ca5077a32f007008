"""Noticing that a shell line cannot work. These are warnings, as only a run can tell for sure."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from ys.core.job import CommandTarget
from ys.core.text import quoted, shorten

_FIRST_WORD = re.compile(r"\s*([A-Za-z0-9_][\w.+-]*)(?=[;&|]|\s*$|\s+[^\s(])")
_POSIX_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "zsh")


def unknown_first_word(target: CommandTarget, folder: str, env: Mapping[str, str]) -> str | None:
    """The shell is asked, since it knows its own words."""
    shell, word = target.words()[0], _FIRST_WORD.match(target.command or "")
    if not word or os.path.basename(shell) not in _POSIX_SHELLS or shutil.which(word[1], path=env["PATH"]):
        return None
    quiet = subprocess.DEVNULL
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [shell, "-c", f"command -v {word[1]}"]
        if subprocess.call(asked, cwd=folder, env=env, stdin=quiet, stdout=quiet, stderr=quiet, timeout=2):
            return (
                f"{shell} cannot find {quoted(word[1])}, so the command is likely to fail. "
                "Check the name; your terminal's aliases and functions are not there in a run."
            )
    return None


def bad_syntax(target: CommandTarget) -> str | None:
    """With -n a shell reads the line and runs none of it."""
    shell = target.words()[0]
    if not target.command or os.path.basename(shell) not in _POSIX_SHELLS:
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [shell, "-n", "-c", target.command]
        read = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
        if read.returncode:
            said = shorten(" ".join(read.stderr.decode(errors="replace").split()), 200)
            return f"The command is likely to fail, as its shell cannot read it: {said}"
    return None
