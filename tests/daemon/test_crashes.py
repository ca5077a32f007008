import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

from tests.support.waiting import eventually, need
from ys.keeper import journal
from ys.system import processes

HELD = "echo $YS_RUN_ID >> started; until [ -e go ]; do sleep 0.05; done"


def children_of(pid):
    return [process.identity for process in processes.TABLE.processes() if process.parent == pid]


def stopped_launcher(ys):
    """Start the daemon, freeze the launcher that it starts for 12:30, and let that time come."""
    daemon = ys.start()
    ys.set_clock("2027-01-04T12:29:50.5Z")
    [launcher] = eventually(lambda: [each for each in children_of(daemon) if is_launcher(each)])
    processes.send(launcher, signal.SIGSTOP)
    ys.set_clock("2027-01-04T12:30Z")
    return launcher


def is_launcher(identity):
    with suppress(psutil.Error):
        return "ys.keeper.launcher" in str(psutil.Process(int(identity.partition(":")[0])).cmdline())


def titles(notified):
    return [title for title, _ in notified]


def test_jobs_outlive_a_killed_daemon_with_output_timeout_and_exit_code(clocked, notified):
    ys = clocked
    ys.add("once", "--in", "1h", "--command", f"echo before; {HELD}; echo after; exit 7")
    ys.add("slow", "--in", "1h", "--timeout", "4s", "--command", "echo >> started; sleep 600")
    ys.start()
    ys.advance(3600)
    eventually(lambda: len(ys.lines("started")) == 2)
    ys.kill_daemon()
    assert ys.settled("slow")[0]["status"] == "timed_out"
    ys.start()
    assert ys.statuses("once") == ["running"]
    ys.kill_daemon()
    (ys.work / "go").touch()
    assert [(entry["status"], entry["exit_code"]) for entry in ys.settled("once")] == [("failed", 7)]
    ys.start()
    eventually(lambda: "once failed" in titles(notified))
    assert ys("schedule", "logs", "once").stdout == "before\nafter\n" and len(ys.lines("started")) == 2


def test_a_job_that_kills_the_daemon_does_not_fire_again(clocked):
    ys = clocked
    daemon = ys.start()
    ys.add("job", "--hourly", "30", "--command", f"kill -9 {daemon}; echo >> started")
    ys.advance(1800, wake=False)
    ys.settled("job")
    assert ys.start() != daemon
    assert (ys.statuses("job"), len(ys.lines("started"))) == (["succeeded"], 1)


def test_a_daemon_killed_before_its_claim_leaves_the_time_to_the_next(clocked):
    ys = clocked
    ys.add("job", "--hourly", "30", "--command", "echo >> started")
    ys.start()
    with closing(sqlite3.connect(ys.home / "state.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        ys.advance(1800, wake=False)
        eventually(lambda: "locked" in (ys.home / "daemon.log").read_text())
        assert ys.json("daemon", "status")["running"] and not ys.lines("started")
        ys.kill_daemon()
    ys.start()
    assert (len(ys.settled("job")), len(ys.lines("started"))) == (1, 1)


@pytest.mark.parametrize("old_launcher", [signal.SIGKILL, signal.SIGCONT], ids=["killed", "late"])
def test_a_claim_that_no_keeper_took_is_started_once(clocked, old_launcher):
    ys = clocked
    ys.add("job", "--hourly", "30", "--command", "echo >> started")
    launcher = stopped_launcher(ys)
    ys.kill_daemon()
    assert ys.statuses("job") == ["running"] and not ys.lines("started")
    ys.start()
    assert ys.settled("job")[0]["status"] == "succeeded"
    processes.send(launcher, old_launcher)
    ys.stop()
    eventually(lambda: not ys.processes())
    assert len(ys.lines("started")) == 1


def test_a_claim_lost_with_its_launcher_is_sent_again_unless_it_was_cancelled(clocked):
    ys = clocked
    ys.add("job", "--hourly", "30", "--if-running", "allow", "--command", "echo $YS_RUN_ID >> started")
    launcher = stopped_launcher(ys)
    ys("run", "cancel", ys.history("job")[0]["id"])
    kept = ys.json("schedule", "run", "job")["id"]
    processes.send(launcher, signal.SIGKILL)
    assert [entry["status"] for entry in ys.settled("job", 2)] == ["cancelled", "succeeded"]
    assert ys.lines("started") == [kept]


def test_a_claim_of_an_earlier_boot_is_interrupted_and_never_started(ys, notified):
    ys.add("job", "--every", "1h", "--command", HELD)
    run = ys.json("schedule", "run", "job")["id"]
    eventually(lambda: ys.lines("started"))
    ys.close()
    shutil.rmtree(ys.home / "runs" / run)  # as if it had not reached the disk before the power went
    with closing(sqlite3.connect(ys.home / "state.db")) as db, db:
        db.execute("UPDATE entries SET memo = json_set(memo, '$.boot', 'earlier')")
    ys.start()
    eventually(lambda: titles(notified) == ["job was interrupted"])
    assert (ys.statuses("job"), ys.lines("started")) == (["interrupted"], [run])


def test_a_killed_keepers_job_still_overlaps_and_still_times_out(clocked):
    ys = clocked
    ys.add("job", "--hourly", "30", "--timeout", "1h", "--command", HELD)
    ys.start()
    ys.advance(1800)
    [run] = eventually(lambda: ys.lines("started"))
    folder = ys.home / "runs" / run
    processes.send(
        eventually(lambda: "process" in journal.read(folder)[0] and journal.read(folder)[0]["runner"]), 9
    )
    ys.advance(3600)
    assert ys.statuses("job") == ["running", "skipped"]
    with (folder / "journal").open("a") as file:  # as if the hour had passed
        print(json.dumps({"deadline": 1}), file=file)
    eventually(lambda: ys.statuses("job") == ["timed_out", "skipped"])


def test_a_process_that_reuses_an_id_is_never_signalled(ys):
    ys.add("job", "--every", "1h", "--timeout", "1h", "--command", HELD)
    ys.start()
    run = ys.json("schedule", "run", "job")["id"]
    eventually(lambda: ys.lines("started"))
    ys.kill_daemon()
    processes.send(journal.read(ys.home / "runs" / run)[0]["runner"], signal.SIGKILL)
    ys.close()
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as bystander:
        try:
            reused = f"{bystander.pid}:1"  # the same id, with the start time of the process that has gone
            (ys.home / "daemon.lock").write_text(json.dumps({"pid": bystander.pid, "identity": reused}))
            with (ys.home / "runs" / run / "journal").open("a") as file:
                print(json.dumps({"runner": reused, "process": reused, "deadline": 1}), file=file)
            ys("daemon", "status", code=3)
            ys.stop()
            ys("run", "cancel", run, code=1)
            assert ys.start() != bystander.pid
            assert ys.statuses("job") == ["interrupted"] and bystander.poll() is None
        finally:
            bystander.kill()


def test_a_damaged_database_is_set_aside_and_a_run_that_is_going_is_not_overlapped(clocked, notified):
    ys = clocked
    ys.add("job", "--hourly", "30", "--command", HELD)
    ys("schedule", "run", "job")
    eventually(lambda: ys.lines("started"))
    with (ys.home / "state.db").open("r+b") as file:
        file.seek(4096)  # the header stays sound, so the damage is met only by a query
        file.write(b"\xff" * 200_000)
    ys.advance(3 * 3600)
    ys.start()
    eventually(lambda: titles(notified) == ["ys has lost its history"])
    assert list(ys.home.glob("state.db.damaged-*"))
    ys.advance(1800)
    (ys.work / "go").touch()
    assert [entry["status"] for entry in ys.settled("job", 2)] == ["succeeded", "skipped"]


@pytest.fixture
def small_disk(ys):
    need("mount", "umount")
    if os.geteuid():
        pytest.skip("needs root")
    ys.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", ys.home], check=True)
    yield ys.home / "filler"
    ys.close()
    subprocess.run(["umount", "--lazy", ys.home], check=True)


def test_a_full_disk_starts_nothing_unrecorded_and_loses_nothing(clocked, small_disk, notified):
    ys = clocked
    ys.add("going", "--daily", "02:00", "--command", f"{HELD}; head -c 100000 /dev/zero; exit 5")
    ys.add("due", "--hourly", "30", "--command", "echo >> fired")
    daemon = ys.start()
    run = ys.json("schedule", "run", "going")["id"]
    eventually(lambda: ys.lines("started"))
    with pytest.raises(OSError):
        small_disk.write_bytes(bytes(4_000_000))
    (ys.work / "go").touch()
    ys.advance(1800, wake=False)
    assert "Error" in ys("schedule", "pause", "due", code=1).stderr
    eventually(lambda: "ys cannot start runs" in titles(notified), 60)
    assert not ys.lines("fired")
    small_disk.unlink()
    assert [entry["status"] for entry in ys.settled("due")] == ["succeeded"]
    entry = ys.json("run", "show", run)
    assert entry["exit_code"] == 5 and "could not be stored" in entry["notes"][0]
    assert ys.json("daemon", "status")["pid"] == daemon


def test_a_broken_file_and_a_lasting_refusal_are_each_told_once_a_restart_included(clocked, notified):
    ys = clocked
    (ys.work / "gone").mkdir()
    ys.add("refused", "--hourly", "30", "--cwd", "gone", "--", "true")
    ys.add("quiet", "--hourly", "30", "--cwd", "gone", "--notify", "never", "--", "true")
    ys.add("fine", "--hourly", "30", "--", "true")
    (ys.work / "gone").rmdir()
    ys.start()
    ys.file.write_text("{ oops")
    ys.advance(1800)
    eventually(lambda: len(notified) == 2)
    ys.stop(), ys.start()
    ys.advance(3600)
    assert [entry["status"] for entry in ys.settled("refused", 2)] == ["refused", "refused"]
    assert [entry["status"] for entry in ys.settled("fine", 2)] == ["succeeded", "succeeded"]
    ys.advance(60)
    assert "2 need attention" in ys("schedule", "list").stderr
    ys.stop()
    assert sorted(titles(notified)) == ["refused cannot run", "schedules.json needs fixing"]
    assert ys.file.read_text() == "{ oops"


def test_the_daemon_ends_when_its_home_is_deleted(ys):
    ys.start()
    shutil.rmtree(ys.home)
    eventually(lambda: not ys.processes())
