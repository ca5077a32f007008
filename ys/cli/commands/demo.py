"""`ys demo`: the real commands, against a home that is deleted afterwards."""

import os
import shlex
import subprocess
import sys
import tempfile

import click

from ys.cli.render.output import show
from ys.errors import Refused

_TOUR = [
    "daemon start",
    "schedule add --name backup --daily 02:00 -- tar czf notes.tgz notes",
    """schedule add --name hello --in 2s --wait --command 'echo "Hello, due $YS_DUE_AT"'""",
    "schedule list",
    "schedule logs hello",
]


@click.command()
def demo() -> None:
    """Watch a schedule fire, in a throwaway home."""
    with tempfile.TemporaryDirectory(prefix="ys-demo-") as folder:
        env = {name: value for name, value in os.environ.items() if name != "YS_HOST"} | {"YS_HOME": folder}

        def ys(line: str) -> int:
            show(f"\n$ ys {line}", "bold")
            argv = [sys.executable, "-P", "-m", "ys", *shlex.split(line)]
            return subprocess.call(argv, env=env, cwd=folder)

        show(f"This uses {folder} as its home, and leaves yours alone.", "dim")
        try:
            if any(map(ys, _TOUR)):
                raise Refused("The demo stopped at the command above.")
        finally:
            ys("daemon stop")
