import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ys.core.crontab import SIZE_LIMIT, read_crontab
from ys.core.times.timing import Timing
from ys.errors import BadValue

HERE = Path(__file__).parent
PERSONAL = (HERE / "personal.txt").read_bytes()


def read(text, system=False):
    return read_crontab(text.encode(), "jobs", system)


def only(text, system=False):
    (job,) = read(text, system).jobs
    return job.settings


def output(settings):
    target = settings["target"]
    return subprocess.run(
        [target.get("shell", "/bin/sh"), "-c", target["command"]],
        env={"PATH": settings["path"], **settings.get("env", {})},
        input=settings.get("stdin", ""),
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout.removesuffix("\n")


def test_personal_jobs_do_what_they_did_under_cron():
    crontab = read_crontab(PERSONAL, "personal.txt", False)
    assert [(job.line, job.settings["timing"], output(job.settings)) for job in crontab.jobs] == [
        (8, {"cron": "25 11 * * tue,fri"}, "hello  there|a=b|$HOME/bin:$(echo no)|"),
        (9, {"cron": "0 1,13 * * 7"}, "padded"),
        (10, {"cron": "30 23 */6 * *"}, "# tab ☕"),
        (12, {"cron": "@daily"}, "later a (b)"),
        (15, {"cron": "0 6 * * *"}, "first\nsecond"),
        (16, {"on_start": True, "cooldown": "boot"}, "up"),
        (18, {"cron": "45 17 * * 1-5", "tz": "Asia/Kolkata"}, "/bin/bash"),
    ]
    mail, literal, repeat, percent = crontab.notes
    assert literal.startswith("line 6: a shell would expand")
    assert mail.startswith("line 2: MAILTO")
    assert repeat.startswith("line 13: it repeats line 12")
    assert percent.startswith("line 15: a bare %")


@pytest.mark.parametrize(
    "saved",
    [
        PERSONAL + b"\n",
        b"\xef\xbb\xbf" + PERSONAL,
        PERSONAL.replace(b"\n", b"\r\n"),
        PERSONAL.replace(b"\n", b"\r"),
        PERSONAL.replace(b"\n", b"\n\t "),
    ],
    ids=["final newline", "BOM", "CRLF", "CR", "indented"],
)
def test_however_it_was_saved(saved):
    assert read_crontab(saved, "jobs", False) == read_crontab(PERSONAL, "jobs", False)


def test_system_file():
    content = (HERE / "system.txt").read_bytes()
    crontab = read_crontab(content, "system.txt", True)
    (job,) = crontab.jobs
    assert job.user == "root"
    assert job.settings == {
        "target": {"kind": "command", "command": "echo hourly"},
        "timing": {"cron": "17 * * * *", "jitter": "5m"},
        "path": "/usr/bin:/bin",
    }
    assert "as you" in crontab.notes[0]
    assert "'root' looks like a user column" in read_crontab(content, "system.txt", False).notes[0]


@pytest.mark.parametrize("line", ["@daily root", "@daily /bin/backup now", "@daily backup"])
def test_system_line_needs_user_and_command(line):
    with pytest.raises(BadValue, match="a user and then a command"):
        read(line, system=True)


def test_bad_line_is_named():
    with pytest.raises(BadValue, match=r"(?s)bad-line\.txt.*line 2: .*'25' is not a valid hour"):
        read_crontab((HERE / "bad-line.txt").read_bytes(), "bad-line.txt", False)


def test_all_bad_lines_are_reported_together():
    bad = {
        "0 9 * * *": "no command",
        "@daily": "no command",
        "@daily %input": "no command",
        "@dayly x": "Did you mean '@daily'",
        "0 9 * * echo hi": "'echo' is not a valid day of the week",
        "* * * * * * echo": "more than five",
        "export A=1": "neither NAME=value",
        'A="x" # why': "closing quote",
        "CRON_TZ=Europe/Pariss": "Europe/Paris",
        "RANDOM_DELAY=soon": "'soon'",
        "@daily echo \0": "UTF-8",
        "30~10 * * * * x": "backwards",
        "1," * 100_000 + "1 * * * * x": "five time fields",
    }
    with pytest.raises(BadValue) as refusal:
        read("@daily fine\n" + "\n".join(bad))
    reported = str(refusal.value).splitlines()[1:]
    for number, (message, part) in enumerate(zip(reported, bad.values(), strict=True), 2):
        assert message.startswith(f"  line {number}: ") and part in message


@pytest.mark.parametrize(
    ("text", "command", "stdin"),
    [
        (r"date +\%F", "date +%F", None),
        ("date +%F", "date +", "F\n"),
        ("cat%", "cat", None),
        ("cat%a%", "cat", "a\n"),
        (r"cat%a\%b%%c\d\\%e", "cat", "a%b\n\nc\\d\\\\\ne\n"),
        (r"echo a\\b", r"echo a\b", None),
        (r"echo a\\%b", "echo a\\", "b\n"),
        ("A=1 env  ", "A=1 env", None),
        ("echo a\\ ", "echo a\\ ", None),
        ("tr -d '\r\x0c\u2028'", "tr -d '\r\x0c\u2028'", None),
        ("-n -q backup -n", "backup -n", None),
    ],
)
def test_command_and_input(text, command, stdin):
    settings = only(f"* * * * * {text}\n")
    assert (settings["target"]["command"], settings.get("stdin")) == (command, stdin)


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("A = b  c  ", {"A": "b  c"}),
        ("A=' b '  ", {"A": " b "}),
        ("A=b # c", {"A": "b # c"}),
        ("A=", {"A": ""}),
        (r"A=50%\%", {"A": r"50%\%"}),
        ("'A'=1 2 3 4 5 6", {"A": "1 2 3 4 5 6"}),
        ("MAILTO=me@example.org", {"MAILTO": "me@example.org"}),
        ("LOGNAME=other", None),
    ],
)
def test_variables(line, env):
    assert only(f"{line}\n@daily x").get("env") == env


def test_variables_apply_to_later_jobs_only():
    first, second, third = read(
        "@daily x\nPATH=/opt/bin\nHOME=/srv\nCRON_TZ=UTC\nRANDOM_DELAY=90\n@daily x\n"
        "CRON_TZ=\nRANDOM_DELAY=0\n@daily x"
    ).jobs
    assert (first.settings["path"], first.home) == ("/usr/bin:/bin", None)
    assert (second.settings["path"], second.home) == ("/opt/bin", "/srv")
    assert second.settings["timing"] == {"cron": "@daily", "tz": "UTC", "jitter": "1h30m"}
    assert third.settings["timing"] == {"cron": "@daily"}


def test_comment_is_the_line_right_above_in_any_encoding():
    jobs = read_crontab(b"# caf\xe9\n\n@daily a\n## Nightly backup \n@daily b\n@daily c", "jobs", False).jobs
    assert [job.comment for job in jobs] == [None, "Nightly backup", None]


def test_job_switched_off_by_an_impossible_date_is_left_out():
    crontab = read("0 0 31 2 * never\n@daily x")
    assert [job.line for job in crontab.jobs] == [2]
    assert "line 1: its date never comes" in crontab.notes[0]


def test_backward_range_gets_a_note():
    assert "backwards" in read("0 22-2 * * * x").notes[0]
    assert read("0 2-22 * * sat-sun x").notes == []


def test_forms_of_other_crons():
    assert only("-5 * * * * root x", system=True)["timing"] == {"cron": "5 * * * *"}
    assert only("@every_minute x")["timing"] == {"cron": "* * * * *"}
    picked = {only(f"10~12 3 * * * job{n}")["timing"]["cron"] for n in range(30)}
    assert picked == {"10 3 * * *", "11 3 * * *", "12 3 * * *"}
    assert only("~/2 3 * * * x")["timing"]["cron"] in ("0-59/2 3 * * *", "1-59/2 3 * * *")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (SIZE_LIMIT + 1), "1 MiB"),
        ("".join(f"@reboot job{n}\n" for n in range(20_001)), "20,000"),
        ("".join(f"V{n}=1\n" for n in range(101)), "limit of 100"),
        ("nonsense\n" * 100_000, "Is this a crontab"),
    ],
    ids=["size", "jobs", "variables", "errors"],
)
def test_limits(text, limit):
    with pytest.raises(BadValue, match=limit):
        read(text)


PIECES = [
    "* ",
    "* * * * ",
    "0 ",
    "@daily ",
    "@reboot ",
    "root ",
    "A",
    "CRON_TZ=",
    "RANDOM_DELAY=",
    "-n ",
    "mon",
]
TEXT = st.lists(st.sampled_from([*PIECES, *"\n\r\t %\\#=\"'~-/,5²\xa0"])).map("".join).map(str.encode)


@given(st.binary() | TEXT | TEXT.map(lambda text: b"* * * * * x" + text), st.booleans())
def test_any_file_gives_jobs_or_a_refusal(content, system):
    try:
        crontab = read_crontab(content, "jobs", system)
    except BadValue as error:
        assert "line " in str(error)
        return
    for job in crontab.jobs:
        assert job.settings["target"]["command"].strip()
        assert json.loads(json.dumps(job.settings, ensure_ascii=False).encode()) == job.settings
        assert Timing.from_json(job.settings["timing"]).to_json() == job.settings["timing"]
