"""Findings about single schedules."""

import subprocess
import threading
from types import SimpleNamespace

from tests.support.waiting import need
from ys.app.doctor import schedules
from ys.app.schedules import checks
from ys.cli.commands.doctor import wrapped
from ys.service import macos_access


def test_each_fault_is_found_and_weighed(ys, write, doctor, monkeypatch):
    monkeypatch.setattr(macos_access, "sys", SimpleNamespace(platform="darwin", executable="/python"))
    (ys.user / "Documents").mkdir()
    write(
        sound={},
        one={"cwd": "/gone"},
        two={"cwd": "/gone"},
        off={"cwd": "/gone", "enabled": False},
        over={"cwd": "/gone", "timing": {"cron": "0 3 * * *", "until": "2020-01-01T00:00"}},
        waits={"cwd": "/gone/disk", "wait_for": ["path:/gone/disk"]},
        program={"target": {"kind": "command", "argv": ["no-such-program"]}, "notify_to": ["pager"]},
        secrets={"env_file": "/gone.env"},
        invalid={"if_mised": "skip"},
        mac={"cwd": "~/Documents"},
    )
    doctor(code=1)
    for level, words, names in [
        ("problem", "The folder '/gone' does not exist", ["one", "two"]),
        ("warning", "It is off for now", ["off"]),
        ("warning", "wait for their conditions", ["waits"]),
        ("problem", "'no-such-program' is not on its PATH", ["program"]),
        ("warning", "'pager' is not in config.toml", ["program"]),
        ("problem", "/gone.env", ["secrets"]),
        ("problem", "Did you mean 'if_missed'?", ["invalid"]),
        ("warning", "macOS may silently deny", ["mac"]),
        ("ok", "2 other schedules", []),
    ]:
        assert doctor.said(level, "schedules", words)["schedules"] == names


def test_a_blocked_schedule(clocked, doctor):
    clocked.add("busy", "--every", "1m", "--if-missed", "all", "--", "true")
    clocked.advance(8 * 86400)
    clocked.start()
    assert "problem\tschedules\t'busy': It is blocked" in clocked("doctor", code=1).stdout


def test_what_needs_attention_is_no_clean_bill(ys, doctor):
    ys.add("backup", "--daily", "02:00", "--pause-after", "1", "--", "false")
    ys.start()
    ys.run("backup", code=1)
    doctor(env={"YS_HOST_VIA": "box"})
    assert doctor.said("warning", "schedules", "--pause-after", "`ys --host box status`")["schedules"] == [
        "backup"
    ]


def test_a_check_that_hangs_holds_up_no_other(ys, write, doctor, monkeypatch):
    monkeypatch.setattr(schedules, "CHECK_LIMIT", 2)
    disk_answers, check_folder = threading.Event(), checks.check_folder
    monkeypatch.setattr(
        checks, "check_folder", lambda folder: disk_answers.wait() if folder == "/" else check_folder(folder)
    )
    write(hangs={"cwd": "/"}, later={"cwd": "/gone"})
    assert doctor(code=1).said("problem", "schedules", "did not end in time")["schedules"] == ["hangs"]
    assert doctor.said("problem", "schedules", "/gone")["schedules"] == ["later"]
    monkeypatch.setattr(schedules, "_MAX_THREADS", 1)
    assert doctor(code=1).said("warning", "schedules", "Not checked")["schedules"] == ["later"]
    disk_answers.set()  # lets the threads that were left behind end


def test_many_schedules_with_one_fault_make_one_line(ys, write, doctor):
    write(**{f"job{number}": {"cwd": "/gone" if number % 10 == 0 else "/"} for number in range(2000)})
    said = ys("doctor", code=1).stdout
    assert "'job0', 'job10', 'job20' and 197 more: The folder '/gone'" in said
    assert "No fault found in 1,800 other schedules" in said


def test_a_smoke_test_that_nobody_has_approved(ys, write, doctor):
    need("git")
    subprocess.run(["git", "init", "-q", ys.work], check=True)
    test = ys.work / ".yardsort/tests/smoke.yaml"
    test.parent.mkdir(parents=True)
    test.write_text("id: smoke\nname: Smoke\nversion: 1\nsteps: [{id: one, action: run, program: date}]\n")
    write(smoke={"workspace": str(ys.work), "target": {"kind": "test", "test": "smoke"}})
    assert doctor(code=1).faults("schedules") == [doctor.said("problem", "schedules", "ys approve")]


def test_a_command_is_not_broken_across_lines():
    assert wrapped("Fix: ys daemon start", 20) == ["Fix: ys daemon start"]
    lines = wrapped("Fix: Check the URL, then run: ys --host box notify test phone", 20)
    assert lines == ["Fix: Check the URL,", "then run:", "ys --host box notify test phone"]
