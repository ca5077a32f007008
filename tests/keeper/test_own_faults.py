"""When ys itself is at fault, the entry says so, and the job is not blamed."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import ys as package
from tests.support.waiting import eventually, need


@pytest.fixture
def installed(ys, tmp_path):
    """The folder of a copy of the package that `ys` runs, which a test may take away or break."""
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/python3.*[0-9][0-9]/site-packages")
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if each.name != "ys" and each.suffix != ".pth":
            (site / each.name).symlink_to(each)
    ys.program = [str(venv / "bin/python"), "-m", "ys"]
    return shutil.copytree(Path(package.__file__).parent, site / "ys")


def break_function(file, name):
    with file.open("a") as source:
        print(f"\n\ndef {name}(*_, **__):\n    raise NotImplementedError('not on this Python')", file=source)


def test_a_run_is_held_while_ys_is_being_reinstalled(clocked, installed):
    ys = clocked
    (ys.work / "a.env").write_text("A=1")
    ys.add("job", "--hourly", "30", "--env-file", "a.env", "--pause-after", "1", "--command", "echo $A")
    ys.add("first", "--daily", "02:00", "--command", "echo >> started; sleep 600")
    ys.start()
    ys("schedule", "run", "first")
    eventually(lambda: ys.lines("started"))  # so the launcher has loaded, and stays
    away = installed.rename(installed.with_name("~s"))
    ys.advance(1800)
    eventually(lambda: any("No module named" in (entry["reason"] or "") for entry in ys.history("job")))
    away.rename(installed)
    assert [(entry["status"], entry["attempts"]) for entry in ys.settled("job")] == [("succeeded", 1)]
    assert ys("schedule", "logs", "job").stdout == "1\n"


def test_a_run_whose_worker_stays_away_is_refused_with_the_cause(ys, installed):
    ys.add("job", "--every", "1h", "--env-file", "/dev/null", "--", "true")
    (installed / "worker/main.py").write_text("import lost_in_an_upgrade")
    source = installed / "keeper/run.py"
    source.write_text(source.read_text() + "\n_REINSTALL_TAKES = 0\n")
    entry = ys.run("job", code=1)
    assert entry["status"] == "refused" and "lost_in_an_upgrade" in entry["reason"]


@pytest.mark.parametrize(
    ("module", "function", "status"),
    [("system/programs.py", "check_folder", "refused"), ("core/result.py", "retry_wait", "interrupted")],
)
def test_an_error_in_a_keeper_reaches_the_entry_and_the_log(ys, installed, module, function, status):
    ys.add("job", "--every", "1h", "--attempts", "2", "--", "false")
    break_function(installed / module, function)
    ys.spawn("schedule", "run", "job").communicate()
    [entry] = ys.settled("job")
    assert entry["status"] == status and "not on this Python" in entry["reason"]
    assert f"in {function}" in (ys.home / "daemon.log").read_text()


def test_a_launcher_that_cannot_start_refuses_a_run_by_hand_and_fails_the_doctor(ys, installed):
    ys.add("job", "--every", "1h", "--paused", "--", "true")
    [finding] = [each for each in ys.json("doctor")["findings"] if each["area"] == "keeper"]
    assert finding["level"] == "ok"
    break_function(installed / "keeper/launcher.py", "main")
    assert ys.run("job", code=1)["status"] == "refused"
    assert "not on this Python" in (ys.home / "daemon.log").read_text()
    [finding] = [each for each in ys.json("doctor", code=1)["findings"] if each["area"] == "keeper"]
    assert finding["level"] == "problem" and "not on this Python" in finding["message"]


def test_a_daemon_whose_launcher_cannot_start_says_so_and_notifies(clocked, installed, notified):
    ys = clocked
    ys.add("job", "--hourly", "30", "--", "true")
    break_function(installed / "keeper/launcher.py", "main")
    ys.start()
    ys.advance(1800)
    eventually(lambda: [title for title, _ in notified] == ["ys cannot start runs"], 60)
    assert [(each["status"], "daemon.log" in each["reason"]) for each in ys.history("job")] == [
        ("queued", True)
    ]


@pytest.mark.parametrize("daemon", [True, False])
def test_a_job_gets_the_bytes_that_were_saved_whatever_the_locale(ys, tmp_path, daemon):
    need("localedef")
    subprocess.run(
        ["localedef", "-i", "en_US", "-f", "ISO-8859-1", tmp_path / "en_US.ISO-8859-1"], check=True
    )
    latin = {"LOCPATH": str(tmp_path), "LC_ALL": "en_US.ISO-8859-1", "OLD": "caf\udce9"}
    (ys.work / "café ✓").touch()
    line = "ls 'café ✓'; echo $OLD"
    ys.add("job", "--every", "1h", "--wait-for", "path:café ✓" if daemon else "path:.", "--command", line)
    if daemon:
        ys("daemon", "start", env=latin)
    done = ys("schedule", "run", "job", "--wait", env=latin, text=False)
    assert done.stdout == "café ✓\n".encode() + b"caf\xe9\n"
