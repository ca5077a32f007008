"""Everything that follows from the declarations in ys/options.py."""

import runpy
import subprocess
import sys
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

import pytest

from ys.app.schedules.changes import build_job, build_schedule
from ys.cli.commands.schedule_save import add
from ys.cli.options import changes_from
from ys.core.durations import LONGEST_RETRY_DELAY
from ys.core.job import Target
from ys.core.schedule import Schedule
from ys.core.times.timing import KEYS
from ys.errors import SPELL_AS_FLAGS, BadValue
from ys.mcp.tools import TOOLS
from ys.options import OPTIONS, Shorthands, declared, normalized


@pytest.fixture(scope="module")
def man_page():
    pages = runpy.run_path(str(Path(__file__).parents[2] / "man/generate.py"))["pages"]()
    return pages["man1/ys-schedule-add.1"].replace("\\-", "-")


def schedule_from(options):
    return build_schedule(None, normalized({"id": "a", "name": "a", **options}), 0, ZoneInfo("UTC"))


@pytest.mark.parametrize("option", OPTIONS.values(), ids=list(OPTIONS))
def test_each_option_is_in_the_model_the_flags_the_man_page_and_mcp(option, man_page):
    stored = {*Schedule.fields(), *KEYS, *(key for kind in get_args(Target) for key in kind.fields())}
    assert (option.key in stored) != (option.key in declared(Shorthands))
    assert option.key in [param.name for param in add.params]
    assert ("-- PROGRAM" if option.key == "argv" else f"\\fB--{option.name}") in man_page
    for tool in "create_schedule", "update_schedule":
        assert (option.key in TOOLS[tool].parameters) == (option.key != "inputs_file")


def test_flags_and_python_values_give_the_same_schedule():
    flags = (
        "--weekly mon 09:00 --retry-on 75 --env A=1 --notify-to phone,mail --if-missed SKIP --cwd /srv -- x"
    )
    typed = add.make_context("add", flags.split()).params
    from_flags = changes_from({key: value for key, value in typed.items() if key in OPTIONS})
    values = {"weekly": "mon 09:00", "retry_on": [75], "env": {"A": "1"}, "notify_to": "phone, mail"}
    values |= {"if_missed": "skip", "cwd": Path("/srv"), "argv": ["x"]}
    assert schedule_from(from_flags) == schedule_from(values)
    assert schedule_from(values).notify_to == ("phone", "mail")
    assert normalized(normalized(values)) == normalized(values)


def test_the_stored_keys_keep_their_order():
    options = {"ping": "http://a", "grace": "1m", "env": {"A": ""}, "path": "/bin", "cwd": "/", "in_": "1h"}
    stored = schedule_from(
        options | {"shell": "bash", "command": "x", "paused_until": "2030-01-01"}
    ).to_json()
    assert " ".join(stored) == "id name revision enabled timing target cwd path env ping paused_until grace"
    assert list(stored["target"]) == ["kind", "command", "shell"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("attempts", 6),
        ("retry_delay", "6m"),
        ("retry_on", [0]),
        ("retry_on", "x"),
        ("timeout", "2M"),
        ("lock", " "),
        ("env", {"A B": "1"}),
        ("wait_for", "rain"),
        ("shell", ""),
        ("model", "big"),
        ("if_missed", "twice"),
        ("daily", "25:00"),
        ("cooldown", "1h"),
    ],
)
def test_a_bad_value_names_its_option_as_the_caller_spells_it(key, value):
    spelling = SPELL_AS_FLAGS.set(False)
    try:
        with pytest.raises(BadValue) as caught:
            schedule_from({"command": "x", "daily": "02:00", key: value})
    finally:
        SPELL_AS_FLAGS.reset(spelling)
    assert caught.value.option == key and str(caught.value).startswith(key) and "--" not in str(caught.value)


def test_a_string_is_not_taken_for_a_program_and_its_arguments():
    with pytest.raises(BadValue, match="list of words"):
        build_job({"argv": "restic backup"})


def test_the_declarations_load_no_pydantic():
    program = "import sys, ys.cli.options; print(*{'pydantic', 'ys.core'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_the_first_retry_delay_has_the_limit_of_the_doubled_ones():
    assert OPTIONS["retry_delay"].most == LONGEST_RETRY_DELAY
