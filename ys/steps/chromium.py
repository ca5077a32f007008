"""Finding a browser that Playwright can drive."""

import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from ys.errors import Refused
from ys.text import quoted

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "brave-browser",
    *(
        f"/Applications/{name}.app/Contents/MacOS/{name}"
        for name in ("Chromium", "Google Chrome", "Microsoft Edge", "Brave Browser")
    ),
)


def find_chromium(environment: Mapping[str, str], *, headed: bool = False) -> str:
    """The browser's program. Raises Refused where a browser step could not run."""
    if not find_spec("playwright"):
        raise Refused("A browser step needs Playwright. Install ys with its `browser` extra.")
    if headed and sys.platform == "linux" and not environment.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise Refused("A headed browser needs a display, and there is none. Remove `headed`.")
    chosen = environment.get("YS_BROWSER")
    for name in [chosen] if chosen else _NAMES:
        if found := which(name, path=environment.get("PATH")):
            return str(Path(found).absolute())
    if chosen:
        raise Refused(f"YS_BROWSER names {quoted(chosen)}, which is not a program. Point it at a browser.")
    raise Refused("No browser was found. Install Chromium or Chrome, or set YS_BROWSER to its program.")
