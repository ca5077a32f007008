"""Upgrading ys in place, under the running daemon of an earlier release."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import psutil
import pytest

import ys as package
from tests.support.waiting import eventually, need
from tests.support.web import server

EARLIER = "66a4d43"
CURRENT = Path(package.__file__).parent


@pytest.fixture
def earlier(ys, tmp_path):
    """The folder of the earlier release's package, which `ys` runs."""
    need("git")
    archive = subprocess.run(
        ["git", "archive", EARLIER, "ys"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs commit {EARLIER} in the git history")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/python3.*[0-9][0-9]/site-packages")
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if each.name != "ys" and each.suffix != ".pth":
            (site / each.name).symlink_to(each)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(site, filter="data")
    ys.program = [str(venv / "bin/python"), "-m", "ys"]
    return site / "ys"


@pytest.fixture
def web():
    with server() as web:
        yield web


def test_schedules_go_on_through_an_upgrade(clocked, earlier, web):
    ys = clocked
    ys.configure(
        f'[notify]\nto = ["hook"]\n[channels]\nhook = {{ url = "json://127.0.0.1:{web.port}/hook" }}'
    )
    (ys.work / "a.env").write_text("WORD=from-the-file")
    jobs = {
        "plain": ["--ping", f"{web.url}/ping", "--command", "echo plain >> plain"],
        "env": ["--env-file", "a.env", "--command", "echo $WORD >> env"],
        "waits": ["--wait-for", "path:a.env", "--command", "echo waited >> waits"],
        "fails": ["--notify", "always", "--command", "exit 3"],
    }
    for name, flags in jobs.items():
        ys.add(name, "--hourly", "30", *flags)
    ys.add(
        "long", "--daily", "02:00", "--command", "touch began; until test -e go; do sleep .1; done; echo end"
    )
    daemon = ys.start()
    ys("schedule", "run", "long")
    eventually((ys.work / "began").exists)

    assert not (earlier / "keeper").exists()
    shutil.rmtree(earlier)
    shutil.copytree(CURRENT, earlier)

    (ys.work / "go").touch()
    assert [(run["status"], run["exit_code"]) for run in ys.settled("long")] == [("succeeded", 0)]
    assert ys("schedule", "logs", "long").stdout == "end\n"

    def sent(path):
        return [request for request in web.requests if request.path.startswith(path)]

    def check_due_time(number):
        ys.set_clock(f"2027-01-04T{11 + number}:30:00+00:00")
        # First the effects: the history is read in this process, whose clock has not been moved.
        words = [word for word in ("plain", "from-the-file", "waited") for _ in range(number)]
        eventually(lambda: ys.lines("plain") + ys.lines("env") + ys.lines("waits") == words)
        eventually(lambda: len(sent("/hook")) == len(sent("/ping/0")) == number)
        for name in jobs:
            expected = "failed" if name == "fails" else "succeeded"
            assert [run["status"] for run in ys.settled(name, number)] == [expected] * number, name
        assert "fails" in json.loads(sent("/hook")[-1].body)["title"]

    check_due_time(1)

    launchers = [child for child in psutil.Process(daemon).children() if "launcher" in str(child.cmdline())]
    assert len(launchers) == 1
    launchers[0].kill()
    eventually(lambda: launchers[0].pid not in ys.processes())
    check_due_time(2)
    assert ys.json("daemon", "status")["pid"] == daemon

    ys.stop()
    assert ys.start() != daemon
    check_due_time(3)
    assert "Traceback" not in (ys.home / "daemon.log").read_text()
