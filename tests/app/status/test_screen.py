"""How `ys status` looks."""

import json
import re
import shlex
import subprocess
import tempfile
from xml.etree import ElementTree

import pytest
import time_machine
from rich.cells import cell_len

from tests.app.status import picture
from tests.support.waiting import eventually, need
from ys import Client
from ys.cli.render.status import screen
from ys.cli.render.timeline import DUE, NOTHING, NOW, OUTCOMES, elided, step_for

NAMES = ["backup", "写真のバックアップ", "🚀 deploy", "cafe\u0301", "a very long name " * 8]


def many(count):
    names = [f"{NAMES[number % 5]} {number}" for number in range(count)]
    target = {"kind": "command", "argv": ["true"]}
    return [{"name": name, "timing": {"daily": "15:00"}, "target": target} for name in names]


def drawn(world, width, height=None):
    with time_machine.travel(world.now, tick=False):
        return screen(
            Client(world.home.folder).status(step=step_for(width), ask_daemon=False), width, "ys", height
        )


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def test_every_mark_has_its_own_shape():
    shapes = [mark.text for mark in (*OUTCOMES.values(), DUE, NOTHING, NOW)]
    assert len(set(shapes)) == len(shapes) and set(map(cell_len, shapes)) == {1}


def test_a_long_name_keeps_its_end():
    assert elided("backup-of-the-photos-2026", 16) == "backup-of-t…2026"
    assert elided("写真のバックアップ 12", 12) == "写真のバ… 12"


def test_the_whole_screen(world):
    world.add("backup", daily="18:00", pause_after=1)
    world.add("写真", every="6h")
    world.tick()
    world.go("2027-01-04 18:00")
    world.end("backup", "failed")
    world.end("写真")
    world.go("2027-01-05 09:30")
    ids = world.running()[0].id[:8], world.history("backup")[0].id[:8]
    assert [line.rstrip() for line in drawn(world, 80)] == [
        "Tue 5 Jan 09:30  ·  daemon not running  ·  2 schedules  ·  2 need attention",
        "",
        "          12    18    Tue   06 now 12    18    Wed   06    NEXT   WHEN",
        "backup  ········✗···············│························  off    Daily at 18:00",
        "写真    ········✓·····○········▶│·····•·····•·····•·····•  in 6h  Every 6 hours",
        "✓ succeeded  ✗ failed  ○ missed  ▶ running  • due  · is 1 hour",
        "",
        "Running and waiting",
        f"  ▶ 写真    {ids[0]}  for 0s      running",
        "",
        "Failed in the last day",
        f"  ✗ backup  {ids[1]}  15h30m ago  failed",
        "",
        "Needs attention",
        "  daemon: none is running, so nothing fires",
        "    ys daemon start",
        f"  backup: {world.view('backup').state.reason}",
        "    ys schedule resume backup",
    ]


@pytest.mark.parametrize("count", [1, 5, 60])
def test_it_fits_any_terminal_and_the_rows_line_up(world, quick, count):
    world.add(daily="09:00")
    quick.file.write_text(json.dumps({"schedules": many(count)}))
    world.tick()
    world.go("2027-01-04 15:00")
    for _ in range(count // 2):
        world.end(status="failed")
    for width, height in [
        (40, 10),
        (60, 3),
        (74, 24),
        (80, 24),
        (80, None),
        (140, 50),
        (160, None),
        (250, 1),
    ]:
        lines = drawn(world, width, height)
        assert max(map(cell_len, lines)) <= width and len(lines) <= (height or len(lines))
        bars = [cell_len(line.partition(NOW.text)[0]) for line in lines if NOW.text in line]
        assert len(set(bars)) <= 1 and (height or len(bars) == count)
        assert (height or 24) < 10 or any("ys daemon start" in line for line in lines)
        assert (height or 24) < 24 or bars


def test_watch_needs_a_terminal(quick):
    assert "ys status --json" in quick("status", "--watch", code=2).stderr


@pytest.fixture
def tmux(quick):
    need("tmux")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short

        def command(*words):
            argv = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.check_output(argv, env=quick.env, text=True)

        command("new-session", "-d", "-x", "80", "-y", "24", "/bin/sh", "-i")
        yield command
        command("kill-server")


def test_watch_follows_changes_and_resizes_and_puts_the_terminal_back(quick, tmux):
    quick.add("first", "--daily", "09:00", "--", "true")
    raw = quick.work / "raw"

    def shown(*wanted):
        def probe():
            text = tmux("capture-pane", "-p")
            return all(each in text for each in wanted) and text

        return eventually(probe)

    def modes():
        return tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").split()

    tmux("pipe-pane", f"cat > {shlex.quote(str(raw))}")
    line = f'before=$(stty -g); {shlex.join(quick.program)} status --watch; echo "ended $?"'
    tmux("send-keys", line + '; [ "$before" = "$(stty -g)" ] && echo as it "was"', "Enter")
    shown("1 schedule", "is 1 hour")
    assert modes() == ["1", "0", "0"]
    quick.edit_file(lambda schedules: schedules.extend(many(200)))
    shown("201 schedules", "more schedules", "ys daemon start")
    tmux("resize-window", "-x", "160", "-y", "50")
    eventually(lambda: shown("201 schedules", "is 30 minutes", "ys daemon start").count("│") > 30)
    tmux("send-keys", "C-c")
    shown("ended 0", "as it was")
    assert modes() == ["0", "1", "1"]
    eventually(lambda: b"ended 0" in raw.read_bytes())
    assert not re.search(rb"\x1b\[\d?[JK]", raw.read_bytes())


def test_the_picture_is_self_contained():
    text = (picture.ROOT / "docs/status.svg").read_text()
    tags = {element.tag.rpartition("}")[2] for element in ElementTree.fromstring(text).iter()}
    assert tags == {"svg", "title", "rect", "text", "tspan"}


@pytest.mark.exhaustive
def test_the_picture_is_up_to_date(tmp_path, wallclock):
    def words(svg):
        return re.sub(r"[0-9a-f]{8}|\d+m", "", "".join(ElementTree.fromstring(svg).itertext()))

    fresh = picture.svg(picture.take(tmp_path, wallclock))
    assert words(fresh) == words((picture.ROOT / "docs/status.svg").read_text())
