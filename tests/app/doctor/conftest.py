import json
import os
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from ys.cli.main import cli


class Doctor:
    """`ys doctor` in this process, which is much quicker, with the variables of the test's `ys`."""

    def __init__(self, ys):
        self._ys = ys

    def __call__(self, *flags, code=0, env=None):
        with patch.dict(os.environ, self._ys.env | (env or {}), clear=True):
            result = CliRunner().invoke(cli, ["doctor", "--json", *flags], catch_exceptions=False)
        report = json.loads(result.stdout)
        assert (result.exit_code, report["ok"]) == (code, not code), report
        assert all(bool(each["fix"]) == (each["level"] != "ok") for each in report["findings"])
        self.findings = report["findings"]
        return self

    def said(self, level, area, *words):
        """The one finding of this kind with all these words in its message or its fix."""
        found = [
            each
            for each in self.findings
            if (each["level"], each["area"]) == (level, area)
            and all(word in f"{each['message']} {each['fix']}" for word in words)
        ]
        assert len(found) == 1, json.dumps(self.findings, indent=1)
        return found[0]

    def faults(self, area):
        return [each for each in self.findings if each["area"] == area and each["level"] != "ok"]


@pytest.fixture
def doctor(ys):
    """On a machine whose service manager answers every question with yes."""
    systemctl = ys.user / "bin/systemctl"
    systemctl.parent.mkdir()
    systemctl.write_text("#!/bin/sh\n")
    systemctl.chmod(0o755)
    ys.env["PATH"] = f"{systemctl.parent}:{ys.env['PATH']}"
    return Doctor(ys)


@pytest.fixture
def write(ys):
    """Writes schedules.json by hand, from the settings in which each schedule differs from a valid one."""

    def write(**schedules):
        valid = {"timing": {"cron": "0 3 1 1 *"}, "target": {"kind": "command", "argv": ["true"]}}
        entries = [{"name": name, **valid, **settings} for name, settings in schedules.items()]
        ys.home.mkdir(0o700, exist_ok=True)
        ys.file.write_text(json.dumps({"version": 1, "schedules": entries}))
        ys.file.chmod(0o600)

    return write
