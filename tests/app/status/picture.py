"""Makes docs/status.svg: the real daemon lives a laptop's day under a moved clock, and `ys status` shows it.

python -m tests.app.status.picture
"""

import shlex
import subprocess
import tempfile
from datetime import datetime
from html import escape
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.support.driver import Ys
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]
COLUMNS = 100
CELL, LINE, MARGIN = 9, 21, 22
COLOURS = {1: "#ff7b72", 2: "#56d364", 3: "#e3b341", 4: "#6cb6ff", 6: "#56d4dd"}
PAPER, INK, DIM = "#14181f", "#e6edf3", "#7d8590"

SCHEDULES = {
    "backup": ("--daily 02:00", "true"),
    "fetch-mail": ("--every 1h", "true"),
    "sync-notes": ("--every 2h", "test $(date +%H) != 15"),
    "check-links": ("--cron '0 10,14,18 * * 1-5' --pause-after 3", "exit 2"),
    "photos-to-nas": ("--daily 09:00 --wait-for path:/mnt/nas --wait-limit 4h", "true"),
    "nightly-build": ("--daily 03:00 --if-missed skip", "true"),
    "reindex": ("--weekly tue,thu 09:15", "sleep 600"),
    "update-deps": ("--weekly tue 17:00", "true"),
}


def live_a_day(ys):
    """From Monday morning to Tuesday morning, with the lid closed overnight."""
    for name, (flags, command) in SCHEDULES.items():
        ys.add(name, *shlex.split(flags), "--command", command)
    ys.start()
    monday = [f"04T{hour:02}:{minute}" for hour in range(10, 24) for minute in ("00", "20")]
    for moment in [*monday, "05T07:20", "05T08:20", "05T09:00", "05T09:15", "05T09:20", "05T09:41"]:
        ys.advance(datetime.fromisoformat(f"2027-01-{moment}:30Z").timestamp() - ys.now())
        brief = [name for name in SCHEDULES if name != "reindex"]
        eventually(lambda names=brief: all("running" not in ys.statuses(name) for name in names))
        ys.sync()


def svg(screen):
    lines, console = Text.from_ansi(screen.rstrip()).split(allow_blank=True), Console()
    texts = []
    for number, line in enumerate(lines):
        column, spans = 0, []
        for text, style, _ in line.render(console):
            # Each character is placed, so that the columns hold in whatever font the reader has.
            places = [MARGIN + CELL * (column + at + 0.5) for at, each in enumerate(text) if each != " "]
            column += len(text)
            fill = (
                COLOURS[style.color.number] if style and style.color else DIM if style and style.dim else INK
            )
            bold = ' font-weight="bold"' if style and style.bold else ""
            if places:
                x, shown = " ".join(f"{place:g}" for place in places), escape(text.replace(" ", ""))
                spans.append(f'<tspan x="{x}" fill="{fill}"{bold}>{shown}</tspan>')
        if spans:
            texts.append(f'<text y="{MARGIN + 14 + LINE * number}">{"".join(spans)}</text>\n')
    width, height = 2 * MARGIN + CELL * max(map(len, lines)), 2 * MARGIN + LINE * len(lines)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-size="15" text-anchor="middle" '
        "font-family=\"Menlo, 'DejaVu Sans Mono', Consolas, monospace\">\n"
        "<title>ys status: a timeline, what is running, what failed, and what to do</title>\n"
        f'<rect width="{width}" height="{height}" rx="10" fill="{PAPER}"/>\n{"".join(texts)}</svg>\n'
    )


def take(folder, shim):
    ys = Ys(folder)
    try:
        ys.use_clock(shim, "2027-01-04T09:20:00+00:00")
        live_a_day(ys)
        return "\x1b[2m$\x1b[0m ys status\n" + ys.on_terminal("status", columns=COLUMNS)[1]
    finally:
        ys.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        shim, source = Path(temporary, "wallclock.so"), ROOT / "tests/support/wallclock.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
        screen = take(Path(temporary), shim)
    print(screen)
    (ROOT / "docs/status.svg").write_text(svg(screen), encoding="utf-8")
