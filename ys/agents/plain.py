"""An agent defined in the config: its output is its answer, and its exit code is all its report."""

import os

from ys.agents.adapter import Adapter, Launch, Report
from ys.agents.failure import AgentFailure

KEPT = 1 << 20


class PlainReport(Report):
    def stdout(self, line: str) -> None:
        if len(self.answer) < KEPT:
            self.answer += line + "\n"
        self._log(line)

    def end(self, exit_code: int | None) -> None:
        self.final, self.used_tools = exit_code is not None, True  # what it did is not known
        if exit_code == os.EX_TEMPFAIL:
            self.failure = AgentFailure("passing", " ".join(self.remarks) or f"Exit code {exit_code}")


ADAPTER = Adapter(lambda task, setting: Launch([]), PlainReport)
