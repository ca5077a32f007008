import json
import os
import sqlite3
from contextlib import closing

import filelock
import pytest

from ys.app.session import Session
from ys.store import outbox, schedule_file
from ys.store.config import load_config
from ys.store.home import Home

JOB = ("--every", "1h", "--", "true")
BY_HAND = {
    "name": "by hand",
    "timing": {"weekly": "Mon-Fri 9am"},
    "target": {"kind": "command", "command": "pwd"},
}


def write(quick, *entries, **extras):
    quick.home.mkdir(exist_ok=True)
    quick.file.write_text(json.dumps({"version": 1, "schedules": entries, **extras}, indent=2))


def test_twenty_concurrent_adds_all_survive(ys):
    ys.start()
    adds = [ys.spawn("schedule", "add", *JOB) for _ in range(20)]
    assert [(add.communicate()[1], add.returncode)[1] for add in adds] == [0] * 20
    assert len({each["name"] for each in ys.json("schedule", "list")}) == 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_entry_written_by_hand_needs_no_id_and_runs_in_the_home_folder(quick, encoding):
    write(quick, BY_HAND)
    quick.file.write_bytes(quick.file.read_text().replace("\n", "\r\n").encode(encoding))
    before = quick.show("by hand")
    assert before["when"] == "Weekdays at 09:00"
    assert quick("schedule", "run", "by hand", "--wait").stdout == f"{quick.user}\n"
    assert quick.json("schedule", "edit", "by hand", "--name", "renamed")["id"] == before["id"]


def test_the_config_can_give_the_default_folder(quick):
    write(quick, BY_HAND)
    quick.configure(f'default_cwd = "{quick.work}"')
    assert quick("schedule", "run", "by hand", "--wait").stdout == f"{quick.work}\n"


def test_entries_that_cannot_be_read_are_refused_and_survive_saves(quick):
    foreign = [
        BY_HAND | {"name": "newer", "teleport": {"to": [1.5, None]}},
        BY_HAND | {"name": "kind", "target": {"kind": "rocket"}},
        BY_HAND | {"name": "typo", "timout": "5m"},
        BY_HAND | {"name": "number", "timeout": 30},
        BY_HAND | {"name": "NEWER"},
        "just text",
        {"id": [], "name": 5},
    ]
    write(quick, *foreign, BY_HAND | {"id": "same"}, BY_HAND | {"id": "same", "name": "copy"}, note="mine")
    before = quick.stored()
    quick.add("job", *JOB)
    assert quick.stored()[:-1] == before and json.loads(quick.file.read_text())["note"] == "mine"
    listed = {each["name"]: each for each in quick.json("schedule", "list")}
    assert {name for name, each in listed.items() if each["state"] != "refused"} == {"job", "by hand"}
    assert "'timeout'" in listed["typo"]["reason"] and "same id" in listed["copy"]["reason"]
    assert "teleport" in quick("schedule", "run", "newer", code=1).stderr
    assert "teleport" in quick("schedule", "show", "newer").stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"version": 1,\n "schedules": [,]}', "line 2, column 16"),
        ("", "line 1"),
        ("[]", "must have the form"),
        ('{"version": 2, "schedules": []}', "Upgrade"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps({"schedules": [0] * 20_001}), "20,000"),
        (None, "vanished"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_never_overwritten_and_the_last_good_one_stands_in(quick, content, words):
    quick.add("job", *JOB)
    quick.file.unlink() if content is None else quick.file.write_text(content)
    for change in (
        ["add", *JOB],
        ["pause", "job"],
        ["remove", "job", "-y"],
        ["edit", "job", "--every", "2h"],
    ):
        assert quick("schedule", *change, code=1).stderr.count(words) == 1
    assert (quick.file.read_text() if quick.file.exists() else None) == content
    done = quick("schedule", "list")
    assert done.stdout.startswith("job") and "ys doctor --restore" in done.stderr


def test_a_file_past_the_size_limit_is_refused(quick):
    write(quick)
    os.truncate(quick.file, 2**40)
    assert "64 MiB" in quick("schedule", "list", code=1).stderr


def test_one_more_than_twenty_thousand_schedules_is_refused(quick):
    write(quick, *({"name": f"n{number}"} for number in range(20_000)))
    assert "20,000" in quick("schedule", "add", *JOB, code=1).stderr


def test_a_write_goes_through_a_link_and_a_dangling_one_is_broken(quick):
    quick.add("first", *JOB)
    dotfile = quick.file.rename(quick.user / "schedules.json")
    quick.file.symlink_to(dotfile)
    quick.add("second", *JOB)
    assert quick.file.is_symlink() and "second" in dotfile.read_text()
    dotfile.unlink()
    assert "does not exist" in quick("schedule", "add", *JOB, code=1).stderr


def test_a_lock_held_too_long_is_named(quick, monkeypatch):
    quick.add("job", *JOB)
    monkeypatch.setattr(schedule_file, "LOCK_WAIT", 0.1)
    with filelock.FileLock(quick.home / "schedules.lock"):
        assert "schedules.lock" in quick("schedule", "pause", "job", code=1).stderr
        assert quick.show("job")["state"] == "on"


def test_a_change_whose_commit_fails_is_undone(quick):
    quick.add("job", *JOB)
    saved = quick.file.read_bytes()
    session = Session(Home(str(quick.home)), print)
    with closing(session), pytest.raises(sqlite3.IntegrityError), session.editing() as ctx:
        ctx.schedules.items.clear()
        ctx.db.execute("PRAGMA defer_foreign_keys = ON")  # fails only at the commit, as a full disk does
        outbox.post(ctx.db, outbox.Message("topic", "title", "body", entry_id="none"), ["desktop"], 0)
    assert quick.file.read_bytes() == saved == (quick.home / "last-good/schedules.json").read_bytes()


def test_reading_changes_no_file(quick):
    quick.add("job", *JOB)
    run = quick.run("job")["id"]

    def files():
        return {path: path.read_bytes() for path in quick.home.rglob("*") if path.is_file()}

    before = files()
    for command in ("list", "show job", "runs job", "logs job"):
        quick("schedule", *command.split())
    for command in ("list", f"show {run}", f"logs {run}", f"wait {run}"):
        quick("run", *command.split())
    assert files() == before


def test_nothing_is_written_in_another_users_home(quick):
    if os.geteuid():
        pytest.skip("needs root")
    quick.add("job", *JOB)
    os.chown(quick.home, 12345, -1)
    before = set(quick.home.rglob("*"))
    for command in (["schedule", "pause", "job"], ["schedule", "run", "job"], ["daemon", "start"]):
        assert "another user" in quick(*command, code=1).stderr
    assert quick.show("job")["state"] == "on" and set(quick.home.rglob("*")) == before


@pytest.mark.parametrize(("other_file", "mode"), [("config.toml", 0o700), ("holiday.jpg", 0o755)])
def test_an_existing_folder_is_made_private_only_if_it_is_for_ys_alone(quick, other_file, mode):
    quick.home.mkdir(mode=0o755)
    (quick.home / other_file).touch()
    quick.add("job", *JOB)
    assert quick.home.stat().st_mode & 0o777 == mode


def test_a_damaged_database_is_set_aside_by_a_change(quick):
    quick.add("job", *JOB)
    (quick.home / "state.db").write_bytes(b"not a database" * 100)
    assert "damaged" in quick("schedule", "list").stderr
    assert "set aside" in quick("schedule", "add", *JOB).stderr
    [aside] = quick.home.glob("state.db.damaged-*")
    assert aside.read_bytes() == b"not a database" * 100 and len(quick.json("schedule", "list")) == 2


def test_a_database_of_a_newer_ys_is_left_alone(quick):
    quick.add("job", *JOB)
    with closing(sqlite3.connect(quick.home / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")
    for command in (["list"], ["pause", "job"]):
        assert "newer ys" in quick("schedule", *command, code=1).stderr


def test_an_unknown_setting_is_reported_with_the_nearest_and_the_rest_holds(quick):
    quick.configure('\ufeffmax_runing = 3\r\nmax_agents = 5\r\n[notify]\r\nrepeat_afer = "1h"')
    said = quick("schedule", "add", *JOB).stderr
    assert "'max_running'" in said and "'repeat_after'" in said
    assert load_config(Home(str(quick.home))).config.max_agents == 5


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("max_running = = 3", "line 1"),
        ("max_running = -1", "max_running"),
        ("[notify]\nrepeat_after = 5", "notify.repeat_after"),
        ('[channels]\nphone = "tgram://SECRET/1"', "url_env"),
        ('[channels]\nphone = { url_env = "tgram://SECRET/1" }', "url_env"),
        ('[notify]\nto = [["tgram://SECRET/1"]]', "notify.to"),
        ('channels = "tgram://SECRET/1"', "channels"),
    ],
)
def test_a_broken_config_refuses_changes_and_the_last_good_one_stays_in_force(quick, toml, words):
    quick.configure("max_running = 7")
    quick.add("job", *JOB)
    quick.configure(toml)
    said = quick("schedule", "add", *JOB, code=1).stderr
    assert words in said and "SECRET" not in said
    assert load_config(Home(str(quick.home))).config.max_running == 7
