"""Many runs in one keeper: each keeps what it would have alone."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.daemon.test_crashes import HELD
from tests.support.waiting import eventually, need
from ys.keeper import journal
from ys.system import processes

MANY = 12


def add_many(ys, count=MANY, **special):
    """Schedules due at 12:30 that wait for the file `go`, and the `special` ones with their own settings."""
    ys.configure("max_running = 0")
    plain = {f"job-{number}": {} for number in range(count)}
    schedules = []
    for name, settings in (special | plain).items():
        target = {"kind": "command", "command": settings.pop("line", f"{HELD}; echo $YS_SCHEDULE")}
        schedules.append(
            {"name": name, "timing": {"hourly": 30}, "cwd": str(ys.work), "target": target, **settings}
        )
    ys.file.write_text(json.dumps({"version": 1, "schedules": schedules}))
    return list(plain)


def fire(ys, started):
    daemon = ys.start()
    ys.set_clock("2027-01-04T12:29:58Z")
    eventually(lambda: len(ys.lines("started")) == started, 60)
    return daemon


def keeper_of(ys, name):
    folder = ys.home / "runs" / ys.history(name)[0]["id"]
    return eventually(lambda: journal.read(folder)[0].get("runner"))


def finish(ys, names):
    (ys.work / "go").touch()
    return [ys.settled(name)[0]["status"] for name in names]


@pytest.mark.parametrize(("count", "keepers"), [(8, 8), (MANY, 4)])
def test_a_few_runs_have_a_keeper_each_and_more_share(clocked, count, keepers):
    ys = clocked
    names = add_many(ys, count)
    daemon = fire(ys, count)
    assert len({keeper_of(ys, name) for name in names}) == keepers
    assert finish(ys, names) == ["succeeded"] * count
    eventually(lambda: ys.processes() == {daemon})  # nothing stays while nothing runs


def test_a_cancel_a_timeout_and_a_flood_reach_only_their_own_run(clocked):
    ys = clocked
    escaping = "setsid sleep 600 & echo $! >> pids; (env -i sleep 600 & echo $! >> pids); "
    special = {
        "cancelled": {"line": escaping + HELD},
        "slow": {"line": HELD, "timeout": "2s"},
        "flood": {"line": "echo >> started; head -c 50000000 /dev/zero; exit 3"},
    }
    names = add_many(ys, **special)
    fire(ys, MANY + 3)
    ys.kill_daemon()
    assert ys.json("run", "cancel", ys.history("cancelled")[0]["id"])["status"] == "cancelled"
    assert [processes.identity(int(pid)) for pid in ys.lines("pids")] == [None, None]
    assert (ys.settled("slow")[0]["status"], ys.settled("flood")[0]["exit_code"]) == ("timed_out", 3)
    assert finish(ys, names) == ["succeeded"] * MANY
    assert ys("schedule", "logs", names[3]).stdout == f"{names[3]}\n"


def test_a_killed_keeper_interrupts_only_its_own_runs_and_none_starts_again(clocked):
    ys = clocked
    names = add_many(ys)
    fire(ys, MANY)
    victim = keeper_of(ys, names[0])
    expected = ["interrupted" if keeper_of(ys, name) == victim else "succeeded" for name in names]
    processes.send(victim, signal.SIGKILL)
    assert finish(ys, names) == expected and len(ys.lines("started")) == MANY


def test_a_low_limit_on_open_files_means_more_keepers(clocked):
    need("prlimit")
    ys = clocked
    names = add_many(ys, 60)
    ys.program = ["prlimit", "--nofile=32:32", *ys.program]
    fire(ys, 60)
    assert finish(ys, names) == ["succeeded"] * 60


def test_a_folder_on_a_dead_mount_holds_up_no_other_run(clocked):
    need("mount", "umount")
    if os.geteuid() or not os.path.exists("/dev/fuse"):
        pytest.skip("needs root and /dev/fuse")
    ys = clocked
    (dead := ys.work / "dead").mkdir()
    names = add_many(ys, **{f"stuck-{number}": {"cwd": str(dead)} for number in range(4)})
    with open("/dev/fuse", "r+b", buffering=0) as device:  # nobody ever answers on it
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
        subprocess.run(
            ["mount", "-i", "-t", "fuse", "-o", options, "none", dead], pass_fds=[device.fileno()], check=True
        )
        try:
            fire(ys, MANY)
            assert finish(ys, names) == ["succeeded"] * MANY and ys.statuses("stuck-0") == ["running"]
        finally:
            device.close()
            subprocess.run(["umount", "--lazy", "--no-canonicalize", dead], check=True)


def test_a_run_records_its_cpu_time_and_peak_memory(ys):
    program = "import time; data = b'x' * 200_000_000\nwhile time.process_time() < 0.5: pass"
    ys.add("job", "--every", "1h", "--", sys.executable, "-c", program)
    entry = ys.run("job")
    assert 0.45 < entry["cpu_seconds"] < 5 and 200e6 < entry["peak_memory"] < 260e6


def test_a_cancel_reaches_what_an_earlier_attempt_left_in_its_session(clocked):
    ys = clocked
    line = f"[ $YS_ATTEMPT = 2 ] || {{ env -i sleep 600 & echo $! >> pids; exit 1; }}; {HELD}"
    add_many(ys, retried={"line": line, "attempts": 2, "retry_delay": "1s"})
    fire(ys, MANY + 1)
    ys("run", "cancel", ys.history("retried")[0]["id"])
    assert not processes.identity(int(ys.lines("pids")[0]))
