"""The path by which a service starts ys."""

import os
import re
import sys

from ys.service.definition import Advice
from ys.text import quoted

_CELLAR = re.compile(r"/Cellar/([^/]+)/[^/]+/")
_CACHE = re.compile(r"/(\.cache|Caches)/(uv|pipx)/|/pipx/\.cache/")


def stable_launcher() -> list[str]:
    """This installation's `ys`, by a path that an upgrade keeps.

    pipx, uv, Nix and Homebrew put a link on the PATH and replace what it points at, so no link is resolved.
    """
    called = os.path.abspath(sys.argv[0])
    script = called if os.path.basename(called) == "ys" else f"{os.path.dirname(sys.executable)}/ys"
    if not _runnable(script):
        return [_outside_cellar(sys.executable), "-P", "-m", "ys"]
    on_path = [os.path.join(folder, "ys") for folder in os.get_exec_path() if os.path.isabs(folder)]
    links = (path for path in (script, *on_path) if os.path.islink(path) and _runnable(path))
    return [_outside_cellar(next((path for path in links if os.path.samefile(path, script)), script))]


def launcher_advice(program: str) -> list[Advice]:
    if not _runnable(program):
        gone = f"The service starts {quoted(program)}, which is no longer there."
        return [Advice(gone, "Run `ys service install`.", serious=True)]
    if _CACHE.search(program):
        return [
            Advice(
                f"The service starts {quoted(program)}, which goes when that cache is cleaned.",
                "Install ys with `uv tool install` or `pipx install`, then run `ys service install`.",
            )
        ]
    return []


def _runnable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _outside_cellar(path: str) -> str:
    """Homebrew's opt/NAME always leads to the current Cellar/NAME/VERSION."""
    unversioned = _CELLAR.sub(r"/opt/\1/", path)
    return unversioned if _runnable(unversioned) else path
