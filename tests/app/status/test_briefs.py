"""The cached briefs of the list and the status always equal those worked out afresh."""

import json
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
import time_machine

import ys as package
from ys.app.schedules import briefs, views
from ys.core.enums import Status
from ys.core.result import RunResult
from ys.errors import Refused
from ys.store import cache
from ys.store.database import transaction
from ys.text import DAY, HOUR

KINDS = {
    "daily": {"daily": "14:30"},
    "zoned": {"daily": "09:00", "tz": "Asia/Tokyo"},
    "interval": {"every": "5h"},
    "frequent": {"cron": "*/20 * * * *"},
    "jittered": {"daily": "16:00", "jitter": "2h"},
    "once": {"at": "2027-01-05 10:00"},
    "ending": {"daily": "13:00", "until": "2027-01-06 18:00"},
    "watched": {"weekly": "fri 08:00", "alert_after": "30h"},
    "halting": {"hourly": "15", "pause_after": 1},
    "at start": {"on_start": True},
}


@pytest.fixture
def world(world):
    """The world's daemon holds no lock, so readers are told of it."""
    with patch.object(briefs, "running_daemon", lambda _: True):
        yield world


def read(world):
    """The list and the status at the world's time."""
    client = package.Client(world.home.folder)
    with time_machine.travel(world.now, tick=False), patch("ys.app.session.local_zone", lambda: world.zone):
        rows = [row.to_json() for row in client.schedule_rows()]
        return rows, client.status(ask_daemon=False).to_json(), client.status(step=1200).to_json()


@contextmanager
def counting():
    """Collect the names of the schedules that are worked out."""
    names, real = set(), views.view_of

    def view_of(ctx, item, idle=False):
        names.add(item.name)
        return real(ctx, item, idle)

    with patch.object(views, "view_of", view_of):
        yield names


def checked(world):
    """Compare a read with one that keeps nothing, and return its rows and the names that it worked out."""
    with counting() as names:
        found = read(world)
    with (
        patch.object(views, "validity_of", lambda _: None),
        patch.object(briefs, "_holding", lambda *_: iter(())),
    ):
        assert found == read(world)
    return {row["name"]: row for row in found[0]}, names


def edit_by_hand(world, name, /, **changes):
    document = json.loads(world.home.schedules.read_text())
    next(each for each in document["schedules"] if each["name"] == name).update(changes)
    world.home.schedules.write_text(json.dumps(document))


@pytest.fixture
def warm(world):
    world.add(daily="14:30")
    world.add("other", daily="20:00")
    world.tick()
    assert checked(world)[1] == {"job", "other"}
    assert checked(world)[1] == set()
    return world


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 2, 3))])
def test_whatever_happens(world, seed):
    dice, backup = random.Random(seed), sqlite3.connect(":memory:")
    names = dice.sample(sorted(KINDS), 7)
    for name in names:
        world.add(name, **KINDS[name])
    world.tick()
    world.db.backup(backup)

    def wait(seconds):
        world.now += seconds

    def restore():
        backup.backup(world.db)
        world.restart()

    def move():
        world.zone = ZoneInfo(dice.choice(["UTC", "Europe/Paris", "America/Los_Angeles"]))

    def end():
        while (running := world.running()) and running[0].id in world._keeper.journals:
            world.end(status=dice.choice(["succeeded", "succeeded", "failed"]))

    actions = [
        *[lambda: wait(dice.choice([1, 600, HOUR, 5 * HOUR, DAY]))] * 4,
        *[world.tick, end, lambda: (world.tick(), end())] * 2,
        lambda: wait(-dice.choice([1, 2 * HOUR, 3 * DAY])),
        lambda: world.pause(dice.choice(names), dice.choice([None, "2027-01-06 12:00"])),
        lambda: world.resume(dice.choice(names)),
        lambda: edit_by_hand(world, dice.choice(names), cwd=dice.choice(["/tmp", "~", None, 5])),
        lambda: edit_by_hand(world, dice.choice(names), timing={"after": [dice.choice([*names, "gone"])]}),
        lambda: world.configure(dice.choice(["", 'default_cwd = "/usr"'])),
        lambda: world.db.backup(backup),
        restore,
        move,
    ]
    spared = 0
    with closing(backup):
        for _ in range(50):
            with suppress(Refused):
                dice.choice(actions)()
            spared += len(names) - len(checked(world)[1])
    assert spared > 20


@pytest.mark.parametrize("name", KINDS)
def test_as_time_passes_with_no_daemon(world, name):
    world.add(name, **KINDS[name])
    world.add("paused", **KINDS[name])
    world.pause("paused", "2027-01-05 09:30")
    world.tick()
    start = world.now
    for hours in (0, 1, 2.5, 4, 5, 21.5, 22, 30, 54, 54.001, 1, -2, -50):
        for second in (-1, 0):
            world.now = start + hours * HOUR + second
            checked(world)


def test_the_end_of_a_timing_passes_after_its_last_time(world):
    world.add(daily="13:00", until="2027-01-04 18:00")
    world.live("2027-01-04 14:00")
    checked(world)
    rows, names = checked(world)
    assert (rows["job"]["state"], names) == ("done", set())
    world.now += 4 * HOUR + 1
    assert checked(world)[0]["job"]["state"] == "expired"


def test_a_run_changes_only_its_own_row(warm):
    warm.go("2027-01-04 14:30")
    rows, names = checked(warm)
    assert (rows["job"]["state"], rows["job"]["outcomes"], names) == ("running", ["running"], {"job"})
    with closing(warm._keeper.journals.pop(warm.running()[0].id)) as taken:  # no daemon sees the end
        taken.conclude({"end": RunResult(Status.FAILED)._asdict(), "ended_at": warm.now})
    assert checked(warm)[0]["job"]["outcomes"] == ["failed"]
    warm.tick()
    assert checked(warm)[1] == {"job"}
    rows, names = checked(warm)
    assert (rows["job"]["state"], rows["job"]["outcomes"], names) == ("on", ["failed"], set())


def test_an_edit_changes_only_its_own_row(warm):
    warm.edit(daily="15:45")
    rows, names = checked(warm)
    assert "15:45" in rows["job"]["when"] and names == {"job"}
    edit_by_hand(warm, "other", name="renamed")
    rows, names = checked(warm)
    assert (rows.keys(), names) == ({"job", "renamed"}, {"renamed"})
    edit_by_hand(warm, "job", name="Renamed")
    assert checked(warm)[0]["renamed"]["state"] == "refused"


def test_a_removal_leaves_the_other_rows_and_the_next_list_reads_no_entry(warm):
    document = json.loads(warm.home.schedules.read_text())
    warm.home.schedules.write_text(json.dumps(document | {"schedules": document["schedules"][1:]}))
    rows, names = checked(warm)
    assert (rows.keys(), names) == ({"other"}, set())
    with patch.object(briefs, "all_briefs", side_effect=AssertionError):  # the status has its own import
        assert read(warm)[0] == list(rows.values())


def test_a_follower_shows_what_became_of_those_before_it(warm):
    warm.add("second", after=["job"])
    warm.add("third", after=["second"])
    warm.tick()
    checked(warm)
    assert checked(warm)[1] == set()
    edit_by_hand(warm, "job", name="first")
    assert checked(warm)[0]["second"]["when"] == "After first succeeds"
    edit_by_hand(warm, "first", timing={"after": ["third"]})
    assert "cycle" in checked(warm)[0]["third"]["reason"]


def test_a_writer_that_knows_nothing_of_the_cache(warm):
    warm.db.execute("UPDATE schedules SET cursor = json_set(cursor, '$.halted', json('true'))")
    assert checked(warm)[0]["job"]["state"] == "off"


def test_a_workspace_is_deleted(warm, tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    edit_by_hand(warm, "job", workspace=str(folder), cwd=None)
    checked(warm)
    assert checked(warm)[1] == set()
    folder.rmdir()
    assert checked(warm)[0]["job"]["state"] == "no-workspace"


@pytest.mark.parametrize(
    "change",
    [
        lambda: patch.object(briefs, "_CODE", ["upgraded"]),
        lambda: patch.object(cache, "_CODE", b"upgraded"),
        lambda: patch.object(cache, "zones_mark", lambda: "new rules"),
    ],
)
def test_an_upgrade_of_ys_or_of_the_zones(warm, change):
    with change():
        assert checked(warm)[1] == {"job", "other"}


def test_a_damaged_cache(warm):
    file = warm.home.cache / "briefs"
    file.write_bytes(file.read_bytes().replace(b"14:30", b"14:31"))
    assert checked(warm)[1] == {"job", "other"}


@pytest.mark.parametrize(
    ("file", "text"), [("config.toml", "typo = 1"), ("config.toml", "["), ("schedules.json", "{")]
)
def test_a_warning_is_given_each_time(warm, quick, file, text):
    (quick.home / file).write_text(text)
    with time_machine.travel(warm.now, tick=False):
        assert all(file in quick("schedule", "list").stderr for _ in range(3))


def test_reading_needs_no_write_lock(warm):
    (warm.home.cache / "briefs").unlink()
    with transaction(warm.db):
        assert checked(warm)[1] == {"job", "other"}
        assert checked(warm)[1] == set()


def test_a_list_from_the_cache_imports_no_models(ys):
    ys.add("job", "--at", "2099-01-01 00:00", "--", "true")
    ys("schedule", "list")
    assert not (ys.home / "cache" / "briefs").exists()
    ys.start()
    first = ys("schedule", "list").stdout
    command = [sys.executable, "-X", "importtime", "-m", "ys", "schedule", "list"]
    second = subprocess.run(command, env=ys.env, capture_output=True, text=True, check=True)
    assert second.stdout == first
    imported = {line.split("|")[-1].strip() for line in second.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"ys.options", "ys.core.schedule", "pydantic", "rich", "tzlocal"}
