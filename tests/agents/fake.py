"""Fake agents for quick tests, which replay what the real CLIs printed (see record.py)."""

import json
import shlex
import sys
from pathlib import Path

HERE = Path(__file__).parent
ANSWER = "Two packages are behind.\nUpgrade café-client first."
HANG = {"lines": [], "exit": None}


def recording(agent, scenario):
    """As {"lines": [[1 or 2, TEXT], ...], "exit": CODE}. With no code, the CLI had to be stopped."""
    return json.loads((HERE / "recordings" / f"{agent}.json").read_text(encoding="utf-8"))[scenario]


class FakeAgent:
    """A program called `agent` in `folder`, which the test puts on a PATH.

    Each call plays the next of `plays`, and the last repeats. A play is a recording or its name: answer,
    denied, 401, 500, dropped, 429 (with a Retry-After of two minutes) or 429-long (of an hour).
    """

    def __init__(self, folder, *plays, agent="claude"):
        self.agent, self.program, self.state = agent, folder / agent, folder / f".{agent}"
        self.state.mkdir(parents=True, exist_ok=True)
        start = shlex.join([sys.executable, "-ISX", "utf8", str(HERE / "replay.py"), str(self.state)])
        self.program.write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        self.program.chmod(0o755)
        self.script(*plays or ["answer"])

    def script(self, *plays):
        """Set what it plays from now on, and forget earlier calls."""
        plays = [recording(self.agent, play) if isinstance(play, str) else play for play in plays]
        (self.state / "plays.json").write_text(json.dumps(plays))
        (self.state / "calls.jsonl").write_text("")

    def hold(self):
        """Calls start, but print nothing and do not end until `release`."""
        (self.state / "hold").touch()

    def release(self):
        (self.state / "hold").unlink()

    def calls(self):
        """The argv, stdin, env, cwd, pid and time (`at`) of each call."""
        whole_lines = (self.state / "calls.jsonl").read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]
