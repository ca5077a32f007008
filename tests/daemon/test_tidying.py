"""What people do to a home while ys uses it: deleting, filling, copying and restoring."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.daemon.test_crashes import HELD, stopped_launcher, titles
from tests.support.waiting import eventually, need
from ys.system import processes


def held_run(ys, *flags, line=HELD):
    ys.add("job", "--hourly", "30", *flags, "--command", line)
    ys.start()
    ys.advance(1800)
    return eventually(lambda: ys.lines("started"))[0]


def empty(folder):
    for each in folder.iterdir():
        shutil.rmtree(each)


def delete_journals(folder):
    for each in folder.glob("*/journal"):
        each.unlink()


def truncate_journals(folder):
    for each in folder.glob("*/journal"):
        each.write_bytes(b"")


@pytest.mark.parametrize("tidy", [empty, shutil.rmtree, delete_journals, truncate_journals])
def test_a_run_whose_files_are_deleted_is_not_repeated_and_keeps_its_outcome(clocked, tidy):
    ys = clocked
    held_run(ys, line=f"exec env -i sh -c '{HELD}; exit 4'")
    tidy(ys.home / "runs")
    ys.kill_daemon()
    ys.start()
    ys.advance(3600)
    assert ys.statuses("job") == ["running", "skipped"]
    (ys.work / "go").touch()
    first = ys.settled("job", 2)[0]
    assert (first["status"], first["exit_code"], len(ys.lines("started"))) == ("failed", 4, 1)


def test_a_run_whose_folder_is_deleted_can_still_be_cancelled(clocked):
    ys = clocked
    run = held_run(ys, "--attempts", "3")
    empty(ys.home / "runs")
    entry = ys.json("run", "cancel", run)
    assert entry["status"] == "cancelled" and "deleted" in entry["notes"][0]


def test_a_run_whose_end_is_deleted_unseen_is_interrupted(clocked, notified):
    ys = clocked
    held_run(ys)
    ys.kill_daemon()
    (ys.work / "go").touch()
    eventually(lambda: not ys.processes())
    empty(ys.home / "runs")
    ys.start()
    eventually(lambda: titles(notified) == ["job was interrupted"])
    assert (ys.statuses("job"), len(ys.lines("started"))) == (["interrupted"], 1)


def test_a_claim_whose_prepared_folder_is_deleted_never_starts(clocked):
    ys = clocked
    ys.add("job", "--hourly", "30", "--command", HELD)
    launcher = stopped_launcher(ys)
    empty(ys.home / "runs")
    processes.send(launcher, signal.SIGCONT)
    ys.stop()
    eventually(lambda: not ys.processes())
    assert (ys.statuses("job"), ys.lines("started")) == (["interrupted"], [])


@pytest.mark.parametrize("name", ["runs", "wake", "daemon.lock", "owners.lock"])
def test_what_is_deleted_under_an_idle_daemon_is_made_again(clocked, name):
    ys = clocked
    ys.add("job", "--hourly", "30", "--", "true")
    daemon = ys.start()
    ys.run("job")
    subprocess.run(["rm", "-r", ys.home / name], check=True)
    ys.advance(1800, wake=False)
    assert [entry["status"] for entry in ys.settled("job", 2)] == ["succeeded"] * 2
    assert ys.json("daemon", "status")["pid"] == daemon


@pytest.fixture
def full_runs(ys):
    """Only runs/ is full, so claims can still be committed."""
    need("mount", "umount")
    if os.geteuid():
        pytest.skip("needs root")
    runs = ys.home / "runs"
    runs.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", runs], check=True)
    with pytest.raises(OSError):
        (runs / "filler").write_bytes(bytes(1_000_000))
    yield runs / "filler"
    ys.close()
    subprocess.run(["umount", "--lazy", runs], check=True)


def test_a_time_that_cannot_start_says_so_and_goes_to_the_missed_rule(clocked, full_runs, notified):
    ys = clocked
    for rule in ("skip", "once", "all"):
        ys.add(rule, "--hourly", "30", "--if-missed", rule, "--command", f"echo $YS_DUE_AT >> {rule}")
    ys.start()
    ys.advance(1800)
    [entry] = ys.history("skip")
    assert entry["status"] == "queued" and "No space left" in entry["reason"]
    ys.advance(3600)
    ys.advance(600)
    full_runs.unlink()
    assert [[entry["status"] for entry in ys.settled(rule, 2)] for rule in ("skip", "once", "all")] == [
        ["missed", "missed"],
        ["missed", "succeeded"],
        ["succeeded", "succeeded"],
    ]
    assert (ys.lines("skip"), ys.lines("once")) == ([], ["2027-01-04T13:30:00+00:00"])
    assert titles(notified).count("ys cannot start runs") == 1


def test_a_claim_left_by_a_dead_daemon_goes_to_the_missed_rule(clocked):
    ys = clocked
    ys.add("job", "--hourly", "30", "--if-missed", "skip", "--command", HELD)
    stopped_launcher(ys)
    ys.close()
    eventually(lambda: ys.statuses("job") == ["queued"])
    ys.advance(600)
    ys.start()
    assert ([entry["status"] for entry in ys.settled("job")], ys.lines("started")) == (["missed"], [])


def test_a_full_disk_is_notified_though_idle_passes_succeed(ys, notified):
    need("mount", "umount")
    if os.geteuid():
        pytest.skip("needs root")
    ys.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", ys.home], check=True)
    try:
        ys.start()
        ys.add("job", "--every", "1h", "--wait-for", "path:disk", "--", "true")
        ys("schedule", "run", "job")
        eventually(lambda: ys.statuses("job") == ["waiting"])
        with pytest.raises(OSError):
            (ys.home / "filler").write_bytes(bytes(4_000_000))
        (ys.work / "disk").mkdir()
        eventually(lambda: "ys cannot start runs" in titles(notified), 60)
    finally:
        ys.close()
        subprocess.run(["umount", "--lazy", ys.home], check=True)


def test_a_restored_backup_repeats_nothing_whose_journal_is_there(clocked, tmp_path):
    ys = clocked
    note = "echo $YS_SCHEDULE $YS_DUE_AT >> started"
    ys.add("once", "--in", "10m", "--command", note)
    ys.add("all", "--hourly", "30", "--if-missed", "all", "--command", note)
    ys("queue", "add", "--command", "echo item >> started")
    shutil.copytree(ys.home, tmp_path / "backup")
    ys.start()
    ys.advance(3 * 3600)
    pruned, *_ = ys.settled("all", 3)
    eventually(lambda: len(ys.lines("started")) == 5 and not ys.json("queue", "list"))
    ys.settled("once")
    ys.stop()
    shutil.rmtree(ys.home / "runs" / pruned["id"])
    shutil.copytree(tmp_path / "backup", ys.home, dirs_exist_ok=True)
    ys.start()
    ys.advance(3600)
    assert sorted(entry["status"] for entry in ys.settled("all", 4)) == ["missed", *["succeeded"] * 3]
    assert (ys.statuses("once"), ys.show("once")["state"]) == (["succeeded"], "done")
    assert [item["state"] for item in ys.json("queue", "list", "--all")] == ["completed"]
    assert len(ys.lines("started")) == len(set(ys.lines("started"))) == 6


@pytest.mark.parametrize("keeper_killed", [False, True])
def test_a_copy_of_a_home_leaves_the_originals_run_alone(clocked, tmp_path, keeper_killed):
    ys = clocked
    run = held_run(ys, "--if-running", "replace")
    if keeper_killed:
        lines = (ys.home / "runs" / run / "journal").read_text().splitlines()
        processes.send(json.loads(lines[1])["runner"], signal.SIGKILL)
    shutil.copytree(ys.home, tmp_path / "copy")
    said = ys("--home", tmp_path / "copy", "run", "cancel", run, code=1).stderr
    assert "already over: interrupted" in said and ys.statuses("job") == ["running"]


def test_two_homes_that_both_start_a_copied_run_each_stop_only_their_own(ys, tmp_path):
    ys.add("job", "--every", "1h", "--wait-for", "path:disk", "--command", HELD)
    ys.start()
    run = ys.json("schedule", "run", "job")["id"]
    ys.stop()
    copy = shutil.copytree(ys.home, tmp_path / "copy")
    (ys.work / "disk").mkdir()
    ys.start(), ys("--home", copy, "daemon", "start")
    eventually(lambda: len(ys.lines("started")) == 2)
    ys("--home", copy, "run", "cancel", run)
    (ys.work / "go").touch()
    assert ys.settled("job")[0]["status"] == "succeeded"


def test_a_database_restored_in_place_under_the_daemon_repeats_nothing(ys):
    ys("queue", "add", "--command", "echo >> started")
    with closing(sqlite3.connect(ys.home / "state.db")) as db, closing(sqlite3.connect(":memory:")) as backup:
        db.backup(backup)
        ys.start()
        eventually(lambda: not ys.json("queue", "list"))
        ys.sync()
        backup.backup(db)
    ys.sync()
    eventually(lambda: not ys.json("queue", "list"))
    assert len(ys.lines("started")) == len(ys.json("run", "list")) == 1


@pytest.mark.parametrize("how", ["in place", "by rename", "from another home"])
def test_a_daemon_is_found_after_a_backup_is_copied_over_its_lock(ys, tmp_path, how):
    lock, other = ys.home / "daemon.lock", tmp_path / "other"
    ys.start()
    ys.stop()
    if how == "from another home":
        ys("--home", other, "daemon", "start")
    old = (other / "daemon.lock" if other.exists() else lock).read_bytes()
    daemon = ys.start()
    if how == "by rename":
        lock.with_suffix(".part").write_bytes(old)
        lock.with_suffix(".part").replace(lock)
        eventually(lambda: ys.json("daemon", "status", code=None)["running"])
    else:
        lock.write_bytes(old)
    assert ys.json("daemon", "status")["pid"] == daemon
    ys.stop()
    eventually(lambda: not processes.identity(daemon))
    ys("--home", other, "daemon", "status", code=0 if other.exists() else 3)


def test_a_schedule_that_is_absent_for_a_while_loses_nothing(clocked):
    ys = clocked
    ys.add("other", "--daily", "03:00", "--", "true")
    older = ys.file.read_bytes()
    ys.add("once", "--in", "10m", "--", "true")
    ys.add("waits", "--in", "1m", "--wait-for", "path:disk", "--", "true")
    newer = ys.file.read_bytes()
    ys.start()
    ys.advance(90)
    eventually(lambda: ys.statuses("waits") == ["waiting"])
    ys.file.write_bytes(older)
    ys.advance(29 * 86400)
    ys.stop(), ys.start()
    ys.file.write_bytes(newer)
    (ys.work / "disk").mkdir()
    assert [ys.settled(name)[0]["status"] for name in ("once", "waits")] == ["succeeded"] * 2


def test_a_schedule_that_stays_absent_is_forgotten_after_thirty_days(clocked):
    ys = clocked
    ys.add("waits", "--every", "1h", "--wait-for", "path:disk", "--", "true")
    ys.start()
    ys("schedule", "run", "waits")
    ys.edit_file(lambda schedules: schedules.clear())
    ys.sync()
    ys.advance(31 * 86400)
    assert not ys.json("run", "list", "--status", "waiting", "--status", "queued")


@pytest.mark.parametrize(
    "change",
    [
        "cursor = json_set(cursor, '$.novel', 1)",
        "cursor = json_set(cursor, '$.after', 'soon')",
        "cursor = json_set(cursor, '$.last_wall', 'noon')",
        "standing = '[1'",
    ],
)
def test_state_that_cannot_be_read_refuses_only_its_own_schedule(clocked, notified, change):
    ys = clocked
    odd = ys.add("odd", "--hourly", "30", "--", "true")["id"]
    ys.add("fine", "--hourly", "30", "--", "true")
    with closing(sqlite3.connect(ys.home / "state.db")) as db, db:
        db.execute(f"UPDATE schedules SET {change} WHERE id = ?", (odd,))
    ys.start()
    ys.advance(1800)
    assert ys.settled("fine")[0]["status"] == "succeeded" and not ys.history("odd")
    assert {each["name"]: each["state"] for each in ys.json("schedule", "list")}["odd"] == "refused"
    assert [each["fix"] for each in ys.json("status", code=1)["attention"]] == ["ys schedule resume odd"]
    assert "state.db" in ys("schedule", "show", "odd").stdout
    eventually(lambda: titles(notified) == ["odd cannot run"])
    ys("schedule", "resume", "odd")
    ys.advance(3600)
    assert ys.settled("odd")[0]["status"] == "succeeded"


def test_a_queue_item_that_cannot_be_read_stops_no_other(ys):
    odd = ys.json("queue", "add", "--", "true")["id"]
    ys("queue", "add", "--", "touch", "ran")
    with closing(sqlite3.connect(ys.home / "state.db")) as db, db:
        db.execute("UPDATE queue SET job = json_set(job, '$.novel', 1) WHERE id = ?", (odd,))
    ys.start()
    eventually((ys.work / "ran").exists)


def test_folders_left_by_a_kill_during_a_take_are_cleared_away(ys):
    ended = subprocess.Popen(["true"])
    ended.wait()
    for name in (f"0123456789ab.{ended.pid}", "0123456789ac.new", "notes.txt"):
        (ys.home / "runs" / name).mkdir(parents=True)
    ys.start()
    eventually(lambda: os.listdir(ys.home / "runs") == ["notes.txt"])


def test_a_condition_ends_with_a_daemon_that_is_killed(ys):
    ys.add("job", "--every", "1h", "--wait-for", "command:echo >> asked; sleep 600", "--", "true")
    ys.start()
    ys("schedule", "run", "job")
    eventually(lambda: ys.lines("asked"))
    ys.kill_daemon()
    eventually(lambda: not ys.processes())
