"""Findings about the home's files, and `--restore`."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.waiting import need
from ys.store import database
from ys.store.home import Home
from ys.store.schedule_file import load_schedules, save_schedules


@pytest.fixture
def home(ys, write):
    """A home that ys has used, with one schedule, which is off."""
    write(backup={"enabled": False})
    home = Home(str(ys.home))
    database.open_for_writing(home).close()
    save_schedules(home, load_schedules(home))
    return home


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def need_root():
    if os.geteuid():
        pytest.skip("needs root")


def test_a_fresh_home_has_no_problem_and_is_not_made(ys, doctor):
    doctor("--restore").said("ok", "restore", "nothing was restored")
    assert {each["area"] for each in doctor.findings if each["level"] != "ok"} == {
        "daemon",
        "service",
        "channels",
    }
    doctor.said("warning", "service", "ys service install")
    assert not ys.home.exists()


def cut_short(path):
    path.write_text('{"version": 1,\n "schedules": [}')


def folder_in_its_place(path):
    path.unlink()
    path.mkdir()


def linked(path):
    real = path.parent.parent / "dotfiles/ys/schedules.json"
    path.unlink()
    path.symlink_to(real)
    return real


def broken_behind_a_link(path):
    linked(path).parent.mkdir(parents=True)
    cut_short(path)


@pytest.mark.parametrize(
    ("damage", "words", "kept"),
    [
        (cut_short, "line 2, column 16", 1),
        (os.unlink, "has vanished", 0),
        (linked, "which does not exist", 0),
        (broken_behind_a_link, "line 2, column 16", 1),
        (folder_in_its_place, "cannot be read", 1),
    ],
)
def test_a_broken_schedules_file_is_found_and_restored(ys, home, doctor, damage, words, kept):
    good = ys.file.read_bytes()
    damage(ys.file)
    before, link = contents(ys.home), ys.file.is_symlink()
    doctor(code=1).said("problem", "files", words, "ys doctor --restore")
    assert contents(ys.home) == before

    doctor("--restore").said("ok", "restore", "is back, with 1 schedule")
    assert (ys.file.read_bytes(), ys.file.is_symlink(), ys.file.stat().st_mode & 0o777) == (good, link, 0o600)
    doctor("--restore").said("ok", "restore", "nothing was restored")
    beside = [path.is_file() and path.read_bytes() for path in ys.home.glob("schedules.json.broken-*")]
    assert beside == [before.get(ys.file)] * kept


def test_with_no_good_copy_nothing_is_restored(ys, write, doctor):
    write()
    cut_short(ys.file)
    doctor("--restore", code=1).said("problem", "restore", "no last good")
    doctor.said("problem", "files", "line 2", "no last good copy")
    assert ys.file.read_text().endswith("[}")


def test_the_config(ys, doctor):
    ys.configure('max_runing = 3\n[notify]\nto = ["phone"]')
    doctor().said("warning", "files", "Did you mean 'max_running'?")
    doctor.said("warning", "files", "notify.to names 'phone'")
    ys.configure("max_running = ")
    doctor(code=1).said("problem", "files", "config.toml", "Invalid value")
    ys.configure("[notify]\nto = []")
    doctor().said("warning", "channels", "nobody is notified")


def test_modes(ys, home, doctor):
    assert doctor().faults("files") == []
    ys.configure('[channels]\nphone = { url = "json://127.0.0.1/x" }')
    home.secrets.touch()
    for path in (home.state, home.secrets, home.schedules, home.settings):
        path.chmod(0o755)
    home.database.chmod(0o400)
    assert {each["fix"] for each in doctor(code=1).faults("files")} == {
        f"chmod 700 {home.state}",
        *(f"chmod 600 {path}" for path in (home.secrets, home.schedules, home.settings)),
        f"chmod u+w {home.database}",
    }


def test_owners(ys, home, doctor):
    need_root()
    os.chown(home.database, 4242, 4242)
    doctor(code=1).said("problem", "files", f"chown -R 0 {home.database}")
    os.chown(home.state, 4242, 4242)
    cut_short(ys.file)
    before = contents(ys.home)
    doctor("--restore", code=1).said("problem", "files", "without sudo")
    assert contents(ys.home) == before


def test_a_file_in_place_of_the_home(ys, doctor):
    ys.home.touch()
    doctor(code=1).said("problem", "files", "is not a folder")


@pytest.mark.parametrize(
    ("options", "code", "line"),
    [
        ("size=1m", 1, "problem\tfiles\tThe disk of {} has 1 MiB free"),
        ("size=50m", 0, "warning\tfiles\tThe disk of {} has 50 MiB free"),
        ("ro", 1, "problem\tfiles\tys cannot write in {}"),
    ],
)
def test_the_disk(ys, doctor, options, code, line):
    need_root()
    need("unshare", "mount")
    ys.home.mkdir()
    mounted = f'mount -t tmpfs -o {options} none "$YS_HOME" && exec "$@"'
    ys.program = ["unshare", "--mount", "sh", "-c", mounted, "sh", sys.executable, "-m", "ys"]
    assert line.format(ys.home) in ys("doctor", code=code).stdout


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_damaged_database_is_found_and_left_alone(ys, home, doctor, offset):
    with home.database.open("r+b") as file:
        file.seek(offset)
        file.write(b"garbage!" * 1024)
    before = contents(ys.home)
    doctor(code=1).said("problem", "database", "is damaged", "ys daemon stop")
    doctor.said("ok", "schedules", "1 schedule")
    assert contents(ys.home) == before

    database.replace_if_damaged(home)
    doctor().said("warning", "database", "was set aside as", "state.db.damaged-")


def test_a_database_of_a_newer_ys(home, doctor):
    with closing(sqlite3.connect(home.database)) as db:
        db.execute("PRAGMA user_version = 999")
    doctor(code=1).said("problem", "database", "Upgrade ys")
    doctor.said("ok", "schedules", "1 schedule")
