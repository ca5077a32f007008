"""The `ys` command inside this process, for tables of cases that need no daemon."""

import io
import json
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from tests.support.driver import Ys
from ys.cli.main import main


class QuickYs(Ys):
    def __call__(self, *arguments, code=0, input="", env=None, cwd=None):
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with (
            patch.dict(os.environ, self.env | (env or {}), clear=True),
            patch.object(sys, "argv", ["ys", *map(str, arguments)]),
            patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode()))),
            chdir(cwd or self.work),
            redirect_stdout(streams[0]),
            redirect_stderr(streams[1]),
        ):
            try:
                main()
            except SystemExit as end:
                status = int(end.code or 0)
        done = CompletedProcess(arguments, status, *(s.buffer.getvalue().decode() for s in streams))
        assert code in (None, status) and "fault of its own" not in done.stderr, f"{status}: {done.stderr}"
        return done

    def stored(self):
        return json.loads(self.file.read_text())["schedules"]
