"""Files that are pipes, devices, folders, huge or slow to parse. Each gets an answer that names it."""

import errno
import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.waiting import need
from ys.notify.channel import Undelivered
from ys.notify.routes import secret_on_file
from ys.store import schedule_file
from ys.store.config import load_config
from ys.store.home import Home
from ys.system import files

ADD = ("schedule", "add", "--daily", "01:00")


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**31)


@pytest.fixture(
    params=[
        (os.mkfifo, "pipe"),
        (lambda path: path.symlink_to("/dev/zero"), "device"),
        (os.mkdir, "folder"),
        (sparse, "larger than the limit"),
    ],
    ids=["pipe", "device", "folder", "huge"],
)
def odd(request, monkeypatch):
    """Makes the odd file at a path, and returns the words that its refusal must have."""
    monkeypatch.setattr(files, "WRITER_WAIT", 0.01)
    make, words = request.param

    def put(path):
        path.parent.mkdir(exist_ok=True)
        make(path)
        return words

    return put


@pytest.mark.parametrize(
    "command",
    [
        (*ADD, "--env-file", "odd", "--", "true"),
        (*ADD, "--test", "smoke", "--inputs-file", "odd"),
        ("schedule", "import", "odd"),
        ("schedule", "import", "--crontab", "odd"),
    ],
    ids=["env file", "inputs", "export", "crontab"],
)
def test_a_named_file_is_refused(quick, odd, command):
    words = odd(quick.work / "odd")
    done = quick(*command, code=None)
    assert done.returncode and "odd'" in done.stderr
    assert words in done.stderr.replace("directory", "folder")


@pytest.mark.parametrize("name", ["config.toml", "schedules.json"])
def test_a_file_of_the_home_and_its_copy_are_refused(quick, odd, name):
    words = odd(quick.home / name)
    odd(quick.home / "last-good" / name)
    said = quick(*ADD, "--", "true", code=1).stderr
    assert name in said and words in said


def link_to_pipe(path):
    os.mkfifo(path.with_name("pipe"))
    path.symlink_to("pipe")


@pytest.mark.parametrize("make", [os.mkfifo, link_to_pipe, sparse])
def test_an_odd_copy_is_replaced_by_a_save(quick, make):
    quick.add("first", "--daily", "01:00", "--", "true")
    copy = quick.home / "last-good/schedules.json"
    copy.unlink()
    make(copy)
    quick.add("second", "--daily", "01:00", "--", "true")
    assert [each["name"] for each in quick.stored()] == ["first", "second"]
    assert not copy.is_symlink() and copy.read_bytes() == quick.file.read_bytes()


def test_secrets_env_is_refused(tmp_path, odd):
    home = Home(str(tmp_path))
    with pytest.raises(Undelivered, match=f"secrets.env.*{odd(home.secrets)}"):
        secret_on_file("URL", home)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A=x" + " " * 900_000 + "y", "spaces"),
        (f"A=x{' ' * 9000}y\n" * 100, "spaces"),
        ("A=\n" * 300_000, "lines"),
    ],
    ids=["one run", "many runs", "lines"],
)
def test_an_env_file_that_is_slow_to_parse(quick, text, words):
    (quick.work / "slow.env").write_text(text)
    said = quick(*ADD, "--env-file", "slow.env", "--", "true", code=1).stderr
    assert "slow.env" in said and words in said


@pytest.mark.parametrize(
    "line", ["a" + ".a" * 400_000 + " = 1", "['a'" + ' . "a"' * 100_000 + "]"], ids=["key", "table"]
)
def test_a_config_key_that_is_slow_to_parse(quick, line):
    quick.configure(f"max_running = 3\n{line}\n")
    assert "config.toml: The key at line 2" in load_config(Home(str(quick.home))).broken


def test_a_config_full_of_unknown_keys_still_counts(quick):
    quick.configure("".join(f"key{n} = 1\n" for n in range(5000)) + "max_running = 3\n")
    loaded = load_config(Home(str(quick.home)))
    assert (loaded.config.max_running, len(loaded.warnings)) == (3, 50)


def test_millions_of_entries_are_refused_unparsed(quick, monkeypatch):
    (quick.work / "many.json").write_bytes(b'{"schedules": [' + b"{}," * 20_000_000 + b"{}]}")
    monkeypatch.delattr(json, "loads")
    assert "many.json holds more than the limit" in quick("schedule", "import", "many.json", code=2).stderr


@pytest.mark.parametrize(("count", "words"), [(20_000, "20,000 bad"), (700_000, "limit of 600,000 values")])
def test_one_entry_full_of_bad_values(quick, count, words):
    entry = {"name": "a", "timing": {"daily": "01:00"}, "target": {"kind": "command", "argv": [0] * count}}
    assert words in quick("schedule", "import", "-", input=json.dumps({"schedules": [entry]}), code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_is_inside_a_string_is_no_value(monkeypatch, encoding):
    monkeypatch.setattr(schedule_file, "VALUE_LIMIT", 20)
    content = json.dumps({"schedules": [{"name": "a", "stdin": '\\"{},' * 50}]}).encode(encoding)
    assert [item.name for item in schedule_file.parse_schedules(content, "file").items.values()] == ["a"]


def test_a_slow_pipe_is_imported(ys):
    need("bash")
    line = f"ys schedule import --json --crontab <(sleep {files.WRITER_WAIT + 2}; echo '@daily df')"
    done = subprocess.run(["bash", "-c", line], env=ys.env, capture_output=True, check=True)
    assert [each["name"] for each in json.loads(done.stdout)] == ["df"]


@pytest.mark.parametrize(("error", "plain_syncs"), [(None, 0), (errno.ENOTSUP, 2)])
def test_a_save_on_macos_empties_the_drives_cache(tmp_path, monkeypatch, error, plain_syncs):
    asked, synced = [], []

    def fcntl(descriptor, request):
        asked.append((os.fstat(descriptor).st_ino, request))
        if error:
            raise OSError(error, os.strerror(error))

    monkeypatch.setattr(files, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=fcntl))
    monkeypatch.setattr(os, "fsync", synced.append)
    files.write_atomically(tmp_path / "file", b"new")
    assert asked == [((tmp_path / "file").stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]
    assert len(synced) == plain_syncs
