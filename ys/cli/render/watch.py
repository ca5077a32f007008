"""`ys status --watch`: the screen, kept live."""

import os
import select
import shutil
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import zip_longest

import click

from ys.app.status.overview import daemon_answers, overview
from ys.cli.render.status import screen
from ys.cli.render.table import width_of
from ys.cli.render.timeline import step_for
from ys.store.home import Home

REFRESH, ASK_DAEMON = 2.0, 30.0
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l"  # the other screen, no cursor, no wrapping
_LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l"


def keep_live(home: Home, program: str) -> None:
    signals, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell)
    for number in (signal.SIGWINCH, signal.SIGTSTP):
        signal.signal(number, lambda *_: None)
    for number in (signal.SIGTERM, signal.SIGQUIT):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            with _whole_terminal():
                if not _draw_until_stopped(home, program, signals):
                    return
            os.kill(os.getpid(), signal.SIGSTOP)


@contextmanager
def _whole_terminal() -> Iterator[None]:
    with ExitStack() as undo:
        if sys.stdin.isatty():
            undo.callback(termios.tcsetattr, sys.stdin, termios.TCSAFLUSH, termios.tcgetattr(sys.stdin))
            tty.setcbreak(sys.stdin)
        undo.callback(click.echo, _LEAVE, nl=False)
        click.echo(_ENTER, nl=False)
        yield


def _draw_until_stopped(home: Home, program: str, signals: int) -> bool:
    """Return True at Ctrl-Z, and False at q."""
    shown: list[str | None] = []
    sources = [signals, *([sys.stdin.fileno()] if sys.stdin.isatty() else [])]
    answers, ask_at = None, 0.0
    while True:
        if not answers or time.monotonic() >= ask_at:
            answers, ask_at = daemon_answers(home), time.monotonic() + ASK_DAEMON
        began = time.monotonic()
        width, height = size if all(size := os.get_terminal_size()) else shutil.get_terminal_size()
        lines = screen(overview(home, answers, step_for(width)), width, program, height)
        lines += [""] * (height - len(lines))
        _overwrite(shown, lines, width)
        shown = list(lines)
        rest = max(REFRESH, 4 * (time.monotonic() - began))  # a huge home must not keep a core busy
        for source in select.select(sources, [], [], rest)[0]:
            heard = os.read(source, 1024)
            if source != signals:
                if not heard or b"q" in heard:
                    return False
            elif signal.SIGTSTP in heard:
                return True
            else:
                shown = []


def _overwrite(shown: list[str | None], lines: list[str], width: int) -> None:
    """Only the lines that changed, in one write, and nothing is cleared first: so nothing flickers."""
    changes = [
        f"\x1b[{number};1H{new}{' ' * (width - width_of(click.unstyle(new)))}"
        for number, (old, new) in enumerate(zip_longest(shown[: len(lines)], lines), 1)
        if old != new
    ]
    click.echo("".join(changes), nl=False)
