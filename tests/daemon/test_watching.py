"""--watch with the real daemon, watcher and file system."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import psutil
import pytest

from tests.support.waiting import eventually, need

NOTE = 'printf "%s\\0" "$YS_EVENT" >> ran'


@pytest.fixture
def inbox(ys):
    (ys.work / "inbox").mkdir()
    return ys.work / "inbox"


def watch(ys, pattern="inbox", *flags, settle="0s", command=NOTE):
    ys.add("job", "--watch", pattern, "--settle", settle, *flags, "--command", command)


def ran(ys):
    noted = (ys.work / "ran").read_bytes() if (ys.work / "ran").exists() else b""
    return [os.path.relpath(os.fsdecode(path), ys.work / "inbox") for path in noted.split(b"\0")[:-1]]


def drop(folder, name, text="x"):
    """Put a whole file there in one step."""
    (folder / ".draft").write_text(text)
    (folder / ".draft").rename(folder / name)


def all_that_ran(ys, folder):
    """Files run in order, so once a further one has, no earlier one is still to come."""
    drop(folder, name := f"last-{time.time_ns()}.csv")
    eventually(lambda: any(each.endswith(name) for each in ran(ys)))
    return sorted(each for each in ran(ys) if "last-" not in each)


def watcher_of(daemon):
    children = psutil.Process(daemon).children()
    return next(
        (each for each in children if each.status() != "zombie" and "watcher" in str(each.cmdline())), None
    )


def test_each_new_or_changed_file_runs_once_whatever_its_name(ys, inbox):
    for name in ("old.csv", "changed.csv", "deleted.csv", "chmod.csv"):
        (inbox / name).write_text("old")
    watch(ys, "inbox/**/*.csv", settle="1s")
    ys.start()
    assert all_that_ran(ys, inbox) == []
    odd = ["two\nlines.csv", "'; touch pwned; '$(touch pwned).csv", os.fsdecode(b"caf\xe9.csv"), "-rf.csv"]
    for name in (*odd, "changed.csv", ".hidden.csv", "other.txt"):
        drop(inbox, name)
    (inbox / "deleted.csv").unlink()
    (inbox / "chmod.csv").chmod(0o600)
    (inbox / "new/deep").mkdir(parents=True)
    (inbox / "new/deep/inner.csv").touch()
    (ys.work / "whole").mkdir()
    (ys.work / "whole/moved.csv").touch()
    (ys.work / "whole").rename(inbox / "whole")
    expected = sorted([*odd, "changed.csv", "new/deep/inner.csv", "whole/moved.csv"])
    eventually(lambda: len(ran(ys)) > len(expected))
    assert all_that_ran(ys, inbox) == expected and not (ys.work / "pwned").exists()
    events = [entry["event"] for entry in ys.json("schedule", "runs", "job", "--limit", "0")]
    assert {str(inbox / name) for name in odd} <= set(events)
    assert "lines.csv" in ys("schedule", "runs", "job", "--limit", "0").stdout


def test_a_file_written_in_pieces_runs_once_and_whole(ys, inbox):
    watch(ys, settle="3s", command='wc -c < "$YS_EVENT" >> sizes')
    ys.start()
    with open(inbox / "big", "wb", buffering=0) as file:
        for _ in range(40):
            file.write(b"x")
            time.sleep(0.1)
    ys.settled("job")
    assert ys.lines("sizes") == ["40"]


def test_what_changes_while_no_daemon_runs_is_found(ys, inbox):
    drop(inbox, "old")
    watch(ys)
    drop(inbox, "before the first start")
    ys.start()
    ys.settled("job")
    ys.stop()
    drop(inbox, "old", "changed")
    ys.start()
    ys.settled("job", 2)
    assert all_that_ran(ys, inbox) == ["before the first start", "old"]


def test_a_linked_file_is_watched_at_its_target(ys, inbox):
    (ys.work / "dotfiles").mkdir()
    drop(ys.work / "dotfiles", "real")
    (inbox / "link").symlink_to("../dotfiles/real")
    watch(ys, "inbox/link")
    ys.start()
    for count in (1, 2):
        drop(ys.work / "dotfiles", "real", "x" * 2 * count)
        ys.settled("job", count)
    assert ran(ys) == ["link", "link"]


def test_a_file_that_the_job_moved_away_runs_again_when_it_is_put_back(ys, inbox):
    watch(ys, settle="1s", command=f'{NOTE}; mv "$YS_EVENT" done')
    ys.start()
    drop(inbox, "a")
    ys.settled("job")
    (ys.work / "done").rename(inbox / "a")
    ys.settled("job", 2)
    assert ran(ys) == ["a", "a"]


def test_a_folder_that_returns_runs_only_what_differs(ys, inbox):
    for name in ("same", "changed"):
        drop(inbox, name)
    watch(ys)
    ys.start()
    ys.stop()
    away = inbox.rename(ys.work / "away")
    drop(away, "changed", "longer")
    drop(away, "new")
    ys.start()
    assert not ys.show("job")["attention"]
    away.rename(inbox)
    ys.settled("job", 2)
    assert all_that_ran(ys, inbox) == ["changed", "new"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount")
def test_a_disk_that_is_unplugged_and_plugged_in_again(ys, inbox):
    need("mount", "umount")
    (disk := ys.work / "disk").mkdir()
    drop(disk, "same")
    subprocess.run(["mount", "--bind", disk, inbox], check=True)
    try:
        watch(ys)
        ys.start()
        assert all_that_ran(ys, inbox) == []
        subprocess.run(["umount", inbox], check=True)
        eventually(lambda: all("true" in mark for mark in remembered(ys)))
        drop(disk, "new")
        subprocess.run(["mount", "--bind", disk, inbox], check=True)
        eventually(lambda: "new" in ran(ys))
        assert all_that_ran(ys, inbox) == ["new"]
    finally:
        subprocess.run(["umount", "-l", inbox])


def remembered(ys):
    with closing(sqlite3.connect(ys.home / "state.db")) as db:
        return [mark for (mark,) in db.execute("SELECT mark FROM seen WHERE kind = 'file'")]


@pytest.mark.parametrize("catch_up", [[], ["--catch-up"]])
def test_files_of_a_pause_run_only_with_catch_up(ys, inbox, catch_up):
    watch(ys)
    daemon = ys.start()
    assert watcher_of(daemon)
    ys("schedule", "pause", "job")
    eventually(lambda: not watcher_of(daemon))
    drop(inbox, "during")
    ys("schedule", "resume", "job", *catch_up)
    assert all_that_ran(ys, inbox) == ["during"] * len(catch_up)


@pytest.mark.parametrize("batch", [[], ["--batch"]])
def test_a_job_that_changes_its_own_file_is_stopped(ys, inbox, notified, batch):
    watch(ys, "inbox", *batch, settle="1s", command="echo more >> inbox/a")
    ys.start()
    drop(inbox, "a")
    eventually(lambda: "refused" in ys.statuses("job"), 60)
    assert ys.statuses("job") == ["succeeded"] * 5 + ["refused"] and ys.show("job")["attention"]
    [(title, body)] = eventually(lambda: notified)
    assert title == "job refused an event" and "loop was stopped" in body


def test_a_kill_between_seeing_recording_and_starting_loses_and_repeats_nothing(ys, inbox):
    watch(ys, "inbox", "--lock", "gate")
    ys.add("gate", "--manual", "--lock", "gate", "--command", "until test -e go; do sleep .05; done")
    daemon = ys.start()
    assert all_that_ran(ys, inbox) == []

    # Seen by the watcher, but not recorded: the daemon is frozen, or cannot commit.
    os.kill(daemon, signal.SIGSTOP)
    drop(inbox, "seen")
    time.sleep(0.3)
    watcher = watcher_of(daemon)
    ys.kill_daemon()
    eventually(lambda: watcher.pid not in ys.processes())
    ys.start()
    ys.settled("job", 2)
    with closing(sqlite3.connect(ys.home / "state.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        drop(inbox, "uncommitted")
        time.sleep(0.3)
        ys.kill_daemon()
    ys.start()
    ys.settled("job", 3)

    # Recorded, but not started.
    ys("schedule", "run", "gate")
    drop(inbox, "recorded")
    eventually(lambda: ys.statuses("job")[-1] == "queued")
    ys.kill_daemon()
    (ys.work / "go").touch()
    daemon = ys.start()
    ys.settled("job", 4)

    watcher_of(daemon).kill()
    drop(inbox, "unwatched")
    ys.settled("job", 5)
    assert all_that_ran(ys, inbox) == ["recorded", "seen", "uncommitted", "unwatched"]


def test_kills_during_a_flood_repeat_nothing(ys, inbox):
    watch(ys, "inbox", "--if-running", "allow")
    names = [f"{number:03}" for number in range(300)]
    for part in range(6):
        ys.start()
        for name in names[part::6]:
            drop(inbox, name)
        time.sleep(0.02 * part)
        ys.kill_daemon()
    ys.start()
    assert [entry["status"] for entry in ys.settled("job", 300)] == ["succeeded"] * 300
    assert sorted(ran(ys)) == names


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for a user namespace")
@pytest.mark.parametrize("made", ["before", "after"])
def test_it_scans_when_the_watches_run_out(ys, inbox, made):
    need("unshare")
    watch(ys)

    def make_folders():
        for number in range(20):
            (inbox / str(number)).mkdir()

    if made == "before":
        make_folders()
    limited = 'echo 8 > /proc/sys/user/max_inotify_watches && exec "$@"'
    program, ys.program = ys.program, ["unshare", "-Ur", "sh", "-c", limited, "sh", *ys.program]
    ys.start()
    ys.program = program
    assert all_that_ran(ys, inbox) == []
    if made == "after":
        make_folders()
    assert all_that_ran(ys, inbox / "19") == all_that_ran(ys, inbox / "19") == []


def test_it_scans_when_the_systems_queue_overflows(ys, inbox):
    watch(ys, "inbox/*.csv")
    watcher = watcher_of(ys.start())
    assert all_that_ran(ys, inbox) == []
    watcher.suspend()
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for number in range(int(limit.read())):
            (inbox / f"noise{number % 2}").write_bytes(b"x")
    drop(inbox, "lost.csv")
    watcher.resume()
    eventually(lambda: "lost.csv" in ran(ys))


@pytest.mark.parametrize(
    ("job", "follower"),
    [
        ("true", "echo more >> inbox/a"),
        ('echo more >> "$YS_EVENT"; mv "$YS_EVENT" "$YS_EVENT.done"', "true"),
        ('mv "$YS_EVENT" inbox/$YS_RUN_ID', "true"),
    ],
    ids=["follower", "suffix", "new name"],
)
def test_a_loop_through_a_follower_or_a_rename_is_stopped(ys, inbox, job, follower):
    watch(ys, settle="1s", command=job)
    ys.add("follower", "--after", "job", "--command", follower)
    ys.start()
    drop(inbox, "a")
    eventually(lambda: "refused" in ys.statuses("job"), 60)
    assert ys.statuses("job") == ["succeeded"] * 5 + ["refused"]


def test_only_if_reads_a_batchs_list_and_a_later_file_gets_its_own_answer(ys, inbox):
    line = 'grep -q ready "$YS_EVENT"; said=$?; touch asked; until test -e go; do sleep .05; done; exit $said'
    watch(ys, "inbox", "--batch", "--only-if", line)
    ys.start()
    drop(inbox, "a")
    eventually((ys.work / "asked").exists)
    drop(inbox, "ready")
    eventually(lambda: len(ys.history("job")) == 2)
    (ys.work / "go").touch()
    assert [entry["status"] for entry in ys.settled("job", 2)] == ["skipped", "succeeded"]
