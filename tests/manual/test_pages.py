"""The man pages, and the examples and keys in docs/files.md and docs/from-cron.md."""

import re
import runpy
import subprocess
from pathlib import Path
from typing import get_args

import pytest

from tests.support.waiting import need
from ys.core.crontab import name_for, read_crontab
from ys.core.job import Target
from ys.core.schedule import Schedule
from ys.core.times.timing import KEYS, Timing
from ys.store.config import Config, load_config
from ys.store.home import Home
from ys.store.schedule_file import parse_schedules

ROOT = Path(__file__).parents[2]
MAN = ROOT / "man"
FILES = (ROOT / "docs/files.md").read_text()


def example(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def test_the_pages_are_in_step_with_their_sources():
    made = runpy.run_path(str(MAN / "generate.py"))["pages"]()
    kept = {str(path.relative_to(MAN)): path.read_text() for path in MAN.glob("man[15]/*")}
    stale = sorted(path for path in made.keys() | kept.keys() if made.get(path) != kept.get(path))
    assert not stale, "run: python man/generate.py"


def test_the_pages_render_without_warnings_and_link_to_pages_that_exist():
    need("groff")
    pages = sorted(MAN.glob("man?/*"))
    shown = {}
    for page in pages:
        done = subprocess.run(
            ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", page], capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), page.name
        shown[page.name] = done.stdout
    links = {
        f"{name}.{number}" for name, number in re.findall(r"(ys[a-z-]*)\((\d)\)", "".join(shown.values()))
    }
    assert links == shown.keys()
    for text in ("WHEN (ONE)", "--weekly DAYS HH:MM", "EXAMPLES", "--command 'git fetch --all | tail -1'"):
        assert text in shown["ys-schedule-add.1"]
    assert '"kind": "command"' in shown["ys-schedules.5"] and "max_agents" in shown["ys-config.5"]


def test_the_example_files_load(tmp_path):
    backup, deps = parse_schedules(example(FILES, "json").encode(), "example").items.values()
    assert (backup.usable().alert_after, deps.usable().enabled) == (2 * 86400, False)
    (tmp_path / "config.toml").write_text(example(FILES, "toml"))
    loaded = load_config(Home(str(tmp_path)))
    assert (loaded.broken, loaded.warnings, loaded.config.history.outputs) == (None, (), 20)


@pytest.mark.parametrize("kind", KEYS[:8])
def test_the_example_timings_load(kind):
    value = re.search(rf'^\| `{kind}` \| `"?(.*?)"?` \|$', FILES, re.M)[1]
    assert list(Timing.from_json({kind: value}).to_json()) == [kind]


def test_the_example_crontab_gets_the_names_given():
    text = (ROOT / "docs/from-cron.md").read_text()
    jobs = read_crontab(example(text, "crontab").encode(), "example", False).jobs
    assert "These become `{}`, `{}` and `{}`.".format(*map(name_for, jobs)) in text


def test_every_key_is_documented():
    keys = {*Schedule.fields(), *KEYS, *(key for kind in get_args(Target) for key in kind.fields())}
    for key, field in Config.fields().items():
        if field.models:
            place = f"{key}.NAME" if field.default == {} else key
            keys |= {f"{place}.{each}" for each in field.models[0].fields()}
        else:
            keys.add(key)
    assert keys - set(re.findall(r"`([\w.]+)`", FILES.replace(".PATH.", ".NAME."))) == set()
