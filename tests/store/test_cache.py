"""What has been validated is kept, is never stale, and keeps pydantic out of the daemon and of reads."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

import ys as package
from tests.support.waiting import eventually
from ys.core.fields import from_stored, validated
from ys.core.job import Job
from ys.daemon import settings as daemon_settings
from ys.errors import SPELL_AS_FLAGS, BadValue
from ys.store import cache, schedule_file
from ys.store.config import load_config
from ys.store.home import Home
from ys.store.schedule_file import load_schedules

TARGET = {"kind": "command", "command": "true"}
READ = """
import json, sys
from ys.store.config import load_config
from ys.store.home import Home
from ys.store.schedule_file import load_schedules
home = Home(sys.argv[1])
found = [item.problem or item.schedule.attempts for item in load_schedules(home).items.values()]
print(json.dumps([found, load_config(home).config.max_running, "pydantic" in sys.modules]))
"""


def entry(name, **settings):
    return {"name": name, "timing": {"daily": "9am"}, "target": TARGET, **settings}


def write(home, *entries):
    home.schedules.write_text(json.dumps({"schedules": entries}))


def read(home, **env):
    """In a new process: each entry's attempts or problem, max_running, and whether pydantic was loaded."""
    argv = [sys.executable, "-P", "-c", READ, home.folder]
    return json.loads(subprocess.check_output(argv, env=os.environ | env))


def attempts(schedules):
    return [item.schedule.attempts for item in schedules.items.values()]


@pytest.fixture
def home(tmp_path):
    home = Home(str(tmp_path / "home"))
    home.prepare()
    write(home, entry("a", attempts=2))
    home.settings.write_text("max_running = 7")
    return home


def test_unchanged_files_are_read_without_pydantic_even_if_invalid(home):
    write(home, entry("a", attempts=2), entry("b", attempts=9))
    home.settings.write_text("max_running = -1")
    home.good_settings.write_text("max_running = 7")
    first = read(home)
    assert first[0][0] == 2 and "attempts: '9'" in first[0][1] and first[1:] == [7, True]
    assert read(home) == [first[0], 7, False]
    assert [path.stat().st_mode & 0o777 for path in home.cache.iterdir()] == [0o600] * 3


def test_a_save_keeps_what_it_validated_and_forgets_what_it_removed(quick):
    quick.add("job", "--daily", "01:00", "--tz", "Asia/Tokyo", "--attempts", "3", "--", "true")
    quick.add("gone", "--daily", "01:00", "--env", "TOKEN=hunter2", "--", "true")
    quick("schedule", "remove", "gone", "-y")
    assert b"hunter2" not in (quick.home / "cache/schedules").read_bytes()
    assert read(Home(str(quick.home))) == [[3], 64, False]


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(home):
    assert (attempts(load_schedules(home)), load_config(home).config.max_running) == ([2], 7)
    for path, old, new in (home.schedules, "2", "3"), (home.settings, "7", "8"):
        before = path.stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (attempts(load_schedules(home)), load_config(home).config.max_running) == ([3], 8)


def test_only_the_edited_entry_is_validated(home, monkeypatch):
    write(home, entry("a"), entry("b"), entry("A", attempts=4))
    load_schedules(home)
    seen, validate = [], schedule_file.validate_entry
    monkeypatch.setattr(schedule_file, "validate_entry", lambda text: seen.append(text) or validate(text))
    write(home, entry("b"), entry("A", attempts=4))
    assert attempts(load_schedules(home)) == [1, 4]
    assert [json.loads(text)["name"] for text in seen] == ["A"]


def test_a_kept_problem_is_worded_for_each_caller(home):
    write(home, entry("a", target={"kind": "command", "argv": ["x"], "shell": "sh"}))
    assert "--shell goes with --command" in load_schedules(home).find("a").problem
    spelling = SPELL_AS_FLAGS.set(False)
    try:
        assert "shell goes with command" in load_schedules(home).find("a").problem
    finally:
        SPELL_AS_FLAGS.reset(spelling)


def test_an_upgrade_that_keeps_the_version_number_validates_again(home, tmp_path):
    code = shutil.copytree(Path(package.__file__).parent, tmp_path / "code/ys")
    assert read(home, PYTHONPATH=str(code.parent))[0] == [2]
    options = code / "options.py"
    options.write_text(options.read_text().replace("least=1, most=5)", "least=3, most=10)"))
    assert "attempts: '2' is not allowed" in read(home, PYTHONPATH=str(code.parent))[0][0]


def test_a_process_that_was_upgraded_under_keeps_nothing(home, monkeypatch):
    monkeypatch.setattr(cache, "_code_mark", lambda: b"newer")
    assert attempts(load_schedules(home)) == [2] and not home.cache.exists()


def test_a_zone_that_comes_or_goes_is_noticed(home, tmp_path):
    zone = tmp_path / "zones/Mars/Olympus"
    zone.parent.mkdir(parents=True)
    write(home, entry("a", timing={"daily": "9am", "tz": "Mars/Olympus"}))
    env = {"PYTHONTZPATH": str(tmp_path / "zones")}
    assert "not a time zone" in read(home, **env)[0][0]
    zone.write_bytes((cache._origin("tzdata").with_name("zoneinfo") / "UTC").read_bytes())
    assert read(home, **env)[0] == [1]
    zone.unlink()
    assert "not a time zone" in read(home, **env)[0][0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b":2", b":4").replace(b": 7", b": 9")),
        lambda path: os.truncate(path, 100),
        lambda path: path.write_bytes(b""),
        lambda path: (path.unlink(), os.mkfifo(path)),
        lambda path: (path.unlink(), path.mkdir()),
        Path.unlink,
    ],
    ids=["changed", "cut", "empty", "pipe", "folder", "deleted"],
)
def test_a_damaged_cache_loses_nothing(home, damage):
    load_schedules(home), load_config(home)
    for name in "schedules", "config":
        damage(home.cache / name)
    assert (attempts(load_schedules(home)), load_config(home).config.max_running) == ([2], 7)


def test_a_full_disk_loses_nothing(home):
    program = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n{READ}"
    printed = subprocess.check_output([sys.executable, "-B", "-c", program, home.folder])
    assert json.loads(printed) == [[2], 7, True] and not list(home.cache.iterdir())


def test_reading_makes_no_file_in_an_unused_home_or_another_users(home, tmp_path, monkeypatch):
    unused = Home(str(tmp_path / "unused"))
    unused.config.mkdir()
    write(unused, entry("a", attempts=2))
    assert attempts(load_schedules(unused)) == [2] and list(unused.config.iterdir()) == [unused.schedules]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert attempts(load_schedules(home)) == [2] and not home.cache.exists()


def test_the_daemon_obeys_edits_by_hand_and_never_loads_pydantic(ys):
    home = Home(str(ys.home))
    ys.configure("max_running = 7")
    write(home, entry("bad", attempts=9))
    pid = ys.start()
    ys.configure(f'default_cwd = "{ys.work}"')
    due = datetime.fromtimestamp(int(time.time()) + 3, UTC).isoformat()
    write(home, entry("soon", timing={"at": due}, target={"kind": "command", "command": "echo ran > out"}))
    eventually(lambda: ys.lines("out") == ["ran"])
    ys("queue", "add", "--command", "echo queued >> out")
    eventually(lambda: ys.lines("out") == ["ran", "queued"])
    ys.sync()
    if hasattr(psutil.Process, "memory_maps"):
        libraries = " ".join(each.path for each in psutil.Process(pid).memory_maps())
        assert "sqlite" in libraries and "pydantic" not in libraries


def test_the_daemon_and_the_worker_import_neither_pydantic_nor_filelock(home):
    program = """
import sys, ys.daemon.loop, ys.worker.main
from ys.daemon.settings import Settings
from ys.store.home import Home
settings = Settings(Home(sys.argv[1]))
settings.reload_config(), settings.reload_schedules()
print(settings.schedules.find("a").schedule.attempts, settings.loaded.config.max_running)
print(*{"pydantic", "filelock"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program, home.folder]).split() == [b"2", b"7"]


def test_the_daemon_can_do_without_openssl_and_gets_the_same_digests(home):
    program = """
import sys
from ys.daemon.imports import import_without_openssl
import_without_openssl()
import ys.daemon.loop
from ys.store.home import Home
from ys.store.schedule_file import parse_schedules
print(parse_schedules(Home(sys.argv[1]).schedules.read_bytes(), "file").find("a").digest)
print(*{"_hashlib", "_ssl"} & sys.modules.keys())
import ssl
"""
    if not (find_spec("_sha2") or find_spec("_sha256")):
        pytest.skip("this Python has only OpenSSL's hashes")
    printed = subprocess.check_output([sys.executable, "-c", program, home.folder], text=True)
    assert printed.split() == [load_schedules(home).find("a").digest]


def test_the_daemon_keeps_the_last_good_files_until_its_child_can_run(home, monkeypatch):
    monkeypatch.setattr(daemon_settings, "_VALIDATE_AGAIN_AFTER", 0)
    settings = daemon_settings.Settings(home)

    def reload():
        settings.reload_config(), settings.reload_schedules()
        return attempts(settings.schedules), settings.loaded.config.max_running

    assert reload() == ([2], 7)
    write(home, entry("a", attempts=3))
    home.settings.write_text("max_running = 8")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", shutil.which("false"))
        assert reload() == ([2], 7) and "cannot be checked" in str(settings.schedules.broken)
        shutil.rmtree(home.cache)
        assert reload() == ([2], 7)
    assert reload() == ([3], 8) and not settings.schedules.broken


@pytest.mark.parametrize(
    "newer",
    [
        {"timout": "5m"},
        {"target": TARGET | {"shel": "sh"}},
        {"target": {"kind": "workflow", "workflow": "w", "pins": {"w": {"version": 1}}}},
        {"target": {"kind": "rocket"}},
        {"target": {"kind": "command"}},
        {"notify": "sometimes"},
        {"attempts": 9},
        {"wait_for": ["rain"]},
        {"env": {"A": 1}},
    ],
    ids=str,
)
def test_a_stored_job_of_a_newer_ys_is_refused_at_the_same_key_as_a_written_one(newer):
    errors = []
    for build in from_stored, validated:
        with pytest.raises(BadValue) as caught:
            build(Job, {"target": TARGET} | newer)
        errors.append(str(caught.value))
    assert "does not know" not in errors[1] or errors[0] == errors[1]
    assert errors[1].startswith(errors[0].partition(":")[0]) or errors[1].endswith(errors[0])
