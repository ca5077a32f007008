"""Timings and durations that are valid, or nearly, and do not mean what their author thinks."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ys.cli.options import FLAGS
from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing

START = datetime(2027, 1, 1, tzinfo=UTC)
DURATION_FLAGS = [flag.name for flag in FLAGS.values() if "DURATION" in (flag.metavar or "")]


def times(**timing):
    table = Timetable(Timing.from_json(timing), ZoneInfo("UTC"), int(START.timestamp()))
    return set(table.between(START.timestamp(), (START + timedelta(800)).timestamp(), 10_000).newest)


@pytest.mark.parametrize("flag", DURATION_FLAGS)
def test_a_capital_m_is_refused_in_each_flag(quick, flag):
    when = () if flag in ("in", "every") else ("--on-start", "--daily", "02:00")
    output = quick("schedule", "add", *when, f"--{flag}", "2M", "--", "true", code=2).stderr
    assert f"--{flag}: '2M' is ambiguous" in output and "2m" in output and "--monthly" in output


@pytest.mark.parametrize(
    "command",
    [
        ("schedule", "edit", "job", "--grace", "1 M"),
        ("schedule", "edit", "job", "--every", "1M15d"),
        ("schedule", "preview", "--every", "1.5M"),
        ("queue", "add", "--timeout", "1M", "--", "true"),
    ],
)
def test_a_capital_m_is_refused_by_each_command(quick, command):
    quick.add("job", "--every", "1h", "--", "true")
    assert "ambiguous" in quick(*command, code=2).stderr


@pytest.mark.parametrize(("typed", "stored"), [("1H30M", "1h30m"), ("5MIN", "5m"), ("2 Minutes", "2m")])
def test_a_capital_that_can_only_be_minutes(quick, typed, stored):
    assert quick.add("job", "--every", typed, "--", "true")["timing"] == {"every": stored}


def test_a_stored_capital_m_is_still_minutes(quick):
    quick.configure('[notify]\nrepeat_after = "5M"')
    quick.add("job", "--every", "1h", "--", "true")
    quick.edit_file(lambda entries: entries[0].update(timing={"every": "1M"}, timeout="2M"))
    quick("schedule", "import", "-", input=quick.file.read_text().replace('"job"', '"copy"'))
    quick("schedule", "edit", "job", "--jitter", "5s")
    assert [(each["timing"]["every"], each["timeout"]) for each in quick.stored()] == [("1m", "2m")] * 2


@pytest.mark.parametrize(
    ("clock", "dates", "months", "weekdays"),
    [
        ("0 7", "1-7", "*", "mon"),
        ("0,30 7,19", "8-14", "1,7", "0,tue"),
        ("5 0", "13", "*", "fri"),
        ("5 0", "29-31", "*", "sat"),
        ("5 0", "1,L", "*", "1-5"),
        ("5 0", "1-31", "*", "mon"),
        ("5 0", "1-7", "*", "0-6"),
    ],
)
def test_the_rule_in_the_note_fires_when_both_day_fields_match(clock, dates, months, weekdays):
    (note,) = Timing(cron=f"{clock} {dates} {months} {weekdays}").notes()
    both = times(cron=f"{clock} {dates} {months} *") & times(cron=f"{clock} * {months} {weekdays}")
    assert both and times(rrule=re.search(r"--rrule '(.*)'", note)[1]) == both


@pytest.mark.parametrize("cron", ["0 7 1-7 * *", "0 7 * * mon", "0 7 1-7 * */7", "0 7 1-31 * 0-6", "@weekly"])
def test_no_note_where_one_day_field_decides(cron):
    assert Timing(cron=cron).notes() == []


def test_each_command_gives_the_note_on_both_day_fields(quick):
    for done in (
        quick("schedule", "add", "--name", "job", "--cron", "0 7 1-7 * mon", "--", "true"),
        quick("schedule", "edit", "job", "--cron", "0 7 1-7 * 1"),
        quick("schedule", "preview", "--cron", "0 7 1-7 * mon"),
        quick("schedule", "import", "--crontab", "-", input="0 7 1-7 * mon df\n"),
    ):
        assert "--rrule 'FREQ=MONTHLY;BYDAY=1MO;BYHOUR=7;BYMINUTE=0'" in done.stderr


@pytest.mark.parametrize(
    ("rule", "start", "days"),
    [
        ("INTERVAL=3;BYWEEKNO=1;BYDAY=MO", "2029-12-31", ["2029-12-31", "2033-01-03", "2035-12-31"]),
        ("INTERVAL=2;BYWEEKNO=1;BYDAY=SU;WKST=SU", "2028-12-31", ["2028-12-31", "2030-12-29", "2033-01-02"]),
    ],
)
def test_an_interval_counts_week_numbering_years(rule, start, days):
    table = Timetable(Timing(rrule=f"FREQ=YEARLY;{rule}", start=start), ZoneInfo("UTC"), 0)
    due = table.after(START.timestamp())
    assert [str(datetime.fromtimestamp(next(due), UTC).date()) for _ in days] == days


def test_a_week_without_a_day_gets_a_note():
    assert "all seven days" in Timing(rrule="FREQ=YEARLY;BYWEEKNO=1").notes()[0]
    assert Timing(rrule="FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO").notes() == []
