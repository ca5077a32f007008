"""Timings as people type them, in flags and in the file."""

import re
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ys.core.durations import LONGEST, parse_duration
from ys.core.times.flags import TIMING_FLAGS, timing_from_flags
from ys.core.times.parse import instant, parse_moment
from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing
from ys.errors import BadValue
from ys.text import compact, printable

PARIS = ZoneInfo("Europe/Paris")
NOW = instant("2027-01-01T12:00:00", PARIS)


def typed(flags, base=None, now=NOW):
    return timing_from_flags(flags, now, PARIS, base and Timing.from_json(base))


@pytest.mark.parametrize(
    ("key", "stored", "ways"),
    [
        ("daily", "09:00", ["9:00", "9am", " 9 A.M. ", "09:00:00"]),
        ("daily", "21:30", ["9:30 PM", "9:30pm", "9:30\u202fPM"]),
        ("daily", "12:00", ["12pm", "noon"]),
        ("every", "1h30m", ["90m", "1.5 hours", "1 hour and 30 minutes", "5400s"]),
        ("hourly", 0, ["00", ":00", 0]),
        ("weekly", "mon,tue,wed,thu,fri 09:00", ["Mon-Fri 9:00", "weekdays at 9am", "monday – friday 9am"]),
        ("weekly", "tue,thu 21:30", ["Thu, Tues 9:30 PM", "tuesdays and thursdays 21:30"]),
        ("monthly", "1 09:00", ["1st 9am", "01 9:00", "first at 9 am"]),
        ("cron", "5 4 L * sat", [" 05  04 l * SAT "]),
        ("rrule", "FREQ=WEEKLY;BYDAY=MO,FR", ["rrule:byday=fr, mo;interval=1;freq=weekly;"]),
        (
            "at",
            "2027-11-06T18:00:00",
            ["2027-11-06 18:00", "2027/11/6 6pm", "6 Nov 2027 at 18:00", "Nov 6, 2027 6pm"],
        ),
        (
            "at",
            "2027-11-06T17:00:00+00:00",
            ["2027-11-06T18:00+01:00", "2027-11-06T17:00:00.000Z", "20271106T120000-05"],
        ),
    ],
)
def test_spellings_of_one_timing(key, stored, ways):
    for way in ways:
        assert Timing.from_json({key: way}) == typed({key: way}) == Timing.from_json({key: stored})
        assert typed({key: way}).to_json() == {key: stored}


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("18:00", "2027-01-01T18:00:00"),
        ("12:00", "2027-01-02T12:00:00"),
        ("tomorrow 9:00", "2027-01-02T09:00:00"),
        ("9am tomorrow", "2027-01-02T09:00:00"),
        ("Today at 9pm", "2027-01-01T21:00:00"),
        ("11:30Z", "2027-01-01T11:30:00+00:00"),
        ("2027-02-03", "2027-02-03T00:00:00"),
    ],
)
def test_moments(text, iso):
    assert parse_moment(text, NOW, PARIS) == iso


def test_flags_are_resolved():
    assert typed({"in": "90s"}, now=NOW + 0.2).at == "2027-01-01T11:01:31+00:00"
    assert typed({"at": "18:00", "tz": "asia/tokyo"}) == Timing(at="2027-01-02T18:00:00", tz="Asia/Tokyo")
    assert typed({"daily": "9am", "until": "2027-02-03"}).until == "2027-02-03T23:59:59"
    assert typed({"on_start": True, "cooldown": "0s"}).to_json() == {"on_start": True, "cooldown": "0s"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("daily", "not a timing"),
        ({}, "Nothing says when"),
        ({"dayly": "9am"}, "Did you mean 'daily'"),
        ({"daily": "9"}, "like 09:00"),
        ({"daily": "13pm"}, "'13pm'"),
        ({"daily": ["9am"]}, "one string"),
        ({"every": 3600}, "has no unit"),
        ({"hourly": True}, "0 to 59"),
        ({"weekly": "mon"}, "and then a time"),
        ({"monthly": "30 9am"}, "'last'"),
        ({"cron": "@reboot"}, "--on-start"),
        ({"rrule": "DTSTART:20270101T090000\nRRULE:FREQ=DAILY"}, "--start"),
        ({"rrule": "FREQ=DAILY;BYSECOND=0,30"}, "once a minute"),
        ({"rrule": "FREQ=WEEKLY;BYDAY=2MO"}, "FREQ=MONTHLY"),
        ({"rrule": "FREQ=DAILY;COUNT=100001", "start": "2027-01-01"}, "100,000"),
        ({"at": "18:00"}, "needs a date"),
        ({"at": "2027-02-30"}, "not on the calendar"),
        ({"at": "0001-01-01"}, "before 1900"),
        ({"at": "2027-02-01", "on_start": True}, "fires once"),
        ({"daily": "9am", "cooldown": "0s"}, "only with"),
        ({"daily": "9am", "tz": "paris"}, "Did you mean 'Europe/Paris'"),
        ({"daily": "9am", "tz": "America/Argentina"}, "not a time zone"),
        ({"daily": "9am", "tz": "../../etc/passwd"}, "not a time zone"),
        ({"daily": "9am", "start": "2027-02-02", "until": "2027-02-01"}, "is before"),
        (
            {"daily": "9am", "start": "2027-02-01T12:00Z", "until": "2027-02-01 12:30", "tz": "CET"},
            "is before",
        ),
    ],
)
def test_refused_in_the_file(data, message):
    with pytest.raises(BadValue, match=re.escape(message)):
        Timing.from_json(data)


@pytest.mark.parametrize(
    ("flags", "base", "message"),
    [
        ({"at": "today 9am"}, None, "--at 'today 9am' is in the past"),
        ({"in": "0s"}, None, "--in: '0s'"),
        ({"in": "1h", "at": "18:00"}, None, "--in and --at"),
        ({"daily": "9am", "until": "2026-01-01"}, None, "--until '2026-01-01' is in the past"),
        ({"daily": "9am", "until": "today"}, None, "no time to come"),
        ({"every": "1h", "start": "2027-03-28 02:30"}, None, "--start '2027-03-28 02:30' does not exist"),
        ({"rrule": "FREQ=DAILY;COUNT=2", "start": "2020-01-01"}, None, "no time to come"),
        ({"rrule": "FREQ=DAILY;INTERVAL=7;BYDAY=MO"}, None, "no time to come"),
        ({"every": "1h", "dst_gap": "skip"}, None, "--dst-gap applies only"),
        ({"cooldown": "1h"}, {"daily": "9am"}, "--cooldown applies only with --on-start"),
        ({"daily": "10am"}, {"daily": "9am", "until": "2020-01-01"}, "unset --until"),
        ({"daily": None}, {"daily": "9am"}, "Nothing says when"),
    ],
)
def test_refused_flags(flags, base, message):
    with pytest.raises(BadValue, match=re.escape(message)):
        typed(flags, base)


FULL = {
    "daily": "09:00",
    "on_start": True,
    "cooldown": "1h",
    "tz": "UTC",
    "start": "2020-01-01T00:00:00",
    "dst_gap": "skip",
}


@pytest.mark.parametrize(
    ("base", "flags", "result"),
    [
        (FULL, {}, FULL),
        (FULL, {"hourly": "5"}, FULL | {"daily": None, "hourly": 5}),
        (FULL, {"every": "2h"}, FULL | {"daily": None, "dst_gap": None, "every": "2h"}),
        (FULL, {"at": "18:00"}, {"at": "2027-01-01 18:00", "tz": "UTC"}),
        (FULL, {"on_start": None}, FULL | {"on_start": None, "cooldown": None}),
        (FULL, {"on_start": False, "tz": None}, FULL | {"on_start": None, "cooldown": None, "tz": None}),
        (
            {"at": "2020-01-01"},
            {"at": "2020-01-01 00:00", "jitter": "1m"},
            {"at": "2020-01-01", "jitter": "1m"},
        ),
        ({"daily": "9am", "until": "2020-01-01"}, {"until": None}, {"daily": "9am"}),
    ],
)
def test_edits(base, flags, result):
    assert typed(flags, base) == Timing.from_json(result)


@pytest.mark.parametrize(
    ("data", "words", "real_time"),
    [
        ({"at": "2027-04-12 16:00"}, "12 Apr 2027 at 16:00", False),
        ({"at": "2027-04-12T14:00:30Z"}, "12 Apr 2027 at 16:00:30", True),
        ({"every": "2h"}, "Every 2 hours", True),
        ({"every": "1h"}, "Every hour", True),
        ({"every": "90m"}, "Every 1 hour 30 minutes", True),
        ({"hourly": 0}, "Hourly at :00", True),
        ({"daily": "9am", "on_start": True}, "Daily at 09:00, and when the daemon starts", False),
        ({"weekly": "mon-fri 9am"}, "Weekdays at 09:00", False),
        ({"weekly": "sun 9am"}, "Sundays at 09:00", False),
        ({"weekly": "thu,mon 9am"}, "Mon, Thu at 09:00", False),
        ({"monthly": "1 9am"}, "Monthly on the 1st at 09:00", False),
        ({"monthly": "last 9am"}, "Monthly on the last day at 09:00", False),
        ({"cron": "0 9 * * 1-5"}, "Cron 0 9 * * 1-5", False),
        ({"cron": "0 0-23 * * *"}, "Cron 0 0-23 * * *", True),
        ({"rrule": "RRULE:FREQ=HOURLY"}, "FREQ=HOURLY", False),
        ({"on_start": True}, "When the daemon starts", False),
    ],
)
def test_in_words(data, words, real_time):
    timing = Timing.from_json(data)
    assert (timing.in_words(PARIS), timing.real_time, timing.once) == (words, real_time, "at" in data)


@pytest.mark.parametrize(
    ("data", "note"),
    [
        ({"cron": "*/45 * * * *"}, "--every 45m"),
        ({"cron": "0 */5 * * *"}, "--every 5h"),
        ({"cron": "0 0 */2 * *"}, "--every 2d"),
        ({"cron": "*/15 */6 * */3 *"}, None),
        ({"every": "5m", "jitter": "10m"}, "5m apart"),
        ({"cron": "0,10 9 * * *", "jitter": "1h"}, "10m apart"),
        ({"rrule": "FREQ=HOURLY", "jitter": "2h"}, "1h apart"),
        ({"daily": "9am", "jitter": "1h"}, None),
    ],
)
def test_notes(data, note):
    assert [note in text for text in Timing.from_json(data).notes()] == ([True] if note else [])


def joined(pieces, between="", size=6):
    return st.lists(st.sampled_from(pieces.split("|")), min_size=1, max_size=size).map(between.join)


CLOCKS = joined("0|9|12|24|:|:30|:60|am| PM|noon|²|٣", size=3)
DAYS = joined("mon|Fri|sundays|weekends|-|,| |1|31st|last|s", size=3)
MOMENTS = joined(
    "0001-01-01|9999-12-31|2027-03-28|1 feb 2030|tomorrow|now|T23:59:59| 2:30|Z|-23:59|+24|.5", size=3
)
DURATIONS = joined("0|1|36500|999999999999|.|.5|s|m|d| weeks|-|,", size=4)
CRON_FIELDS = st.sampled_from(["*", "1", "*/5"]) | joined("*|0|7|31|-|/|,|L|feb|sun|²", size=3)
RULE_PARTS = (
    "INTERVAL=7|INTERVAL=1000000|COUNT=3|COUNT=0|UNTIL=99991231T235959Z|UNTIL=00010101|BYMONTH=2|BYMONTHDAY=-31|"
    "BYDAY=53MO|BYDAY=-5SU,TU|BYDAY=|BYWEEKNO=-53|BYYEARDAY=366|BYSETPOS=-366|BYSETPOS=1|BYHOUR=2|WKST=SU|X"
)
KINDS = {
    "at": MOMENTS,
    "in": DURATIONS,
    "every": DURATIONS,
    "hourly": CLOCKS,
    "daily": CLOCKS,
    "weekly": st.tuples(DAYS, CLOCKS | st.just("9am")),
    "monthly": st.tuples(DAYS, CLOCKS | st.just("9am")),
    "cron": st.lists(CRON_FIELDS, min_size=5, max_size=5).map(" ".join),
    "rrule": st.builds(
        "FREQ={};{}".format,
        joined("YEARLY|MONTHLY|WEEKLY|DAILY|HOURLY|MINUTELY", size=1),
        joined(RULE_PARTS, ";", 3),
    ),
}


def gives_a_timing_or_a_refusal(flags):
    try:
        timing = typed(flags)
    except BadValue as error:
        assert "--" in str(error) and printable(str(error)) == str(error)
        return
    assert Timing.from_json(timing.to_json()) == timing
    assert all([timing.in_words(PARIS), *timing.notes()])
    times = list(islice(Timetable(timing, PARIS, NOW).after(NOW), 3))
    assert times and times[0] > NOW and times == sorted(set(times))


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_nearly_right_input(kind, data):
    extra = st.fixed_dictionaries({}, optional={"start": MOMENTS, "until": MOMENTS, "jitter": st.just("1h")})
    gives_a_timing_or_a_refusal({kind: data.draw(KINDS[kind])} | data.draw(st.just({}) | extra))


@given(st.sampled_from(sorted(TIMING_FLAGS)), st.text(st.characters(exclude_categories=())))
def test_any_text(key, text):
    gives_a_timing_or_a_refusal({key: text} if key in KINDS else {"daily": "9am", key: text})


@pytest.mark.parametrize("key", sorted(TIMING_FLAGS))
@pytest.mark.parametrize("piece", ["1", "1 ", "mon,x", "a"])
def test_huge_value_is_refused_briefly(key, piece):
    with pytest.raises(BadValue) as refusal:
        typed({key: piece * 100_000})
    assert len(str(refusal.value)) < 300


@given(st.integers(0, LONGEST))
def test_durations_read_back(seconds):
    assert parse_duration(compact(seconds)) == seconds
