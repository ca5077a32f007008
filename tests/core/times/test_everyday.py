"""Times by name, phrases, exceptions, and notations in words."""

from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ys.core.times.flags import timing_from_flags
from ys.core.times.parse import parse_dated, parse_moment, rfc3339
from ys.core.times.phrases import read_phrase, split_reminder
from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing
from ys.errors import BadValue

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 6, 12, tzinfo=BERLIN).timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("typed", "ahead", "back"),
    [
        ("friday 9am", "2027-01-08T09:00", "2027-01-01T09:00"),
        ("On Fri, at 9:30 pm", "2027-01-08T21:30", "2027-01-01T21:30"),
        ("9am on friday", "2027-01-08T09:00", "2027-01-01T09:00"),
        ("next friday 9am", "2027-01-08T09:00", "2027-01-08T09:00"),
        ("last friday", "2027-01-01T00:00", "2027-01-01T00:00"),
        ("wednesday 9am", "2027-01-13T09:00", "2027-01-06T09:00"),
        ("wednesday 5pm", "2027-01-06T17:00", "2026-12-30T17:00"),
        ("next wednesday 5pm", "2027-01-13T17:00", "2027-01-13T17:00"),
        ("jan 5 9am", "2028-01-05T09:00", "2027-01-05T09:00"),
        ("7th of January noon", "2027-01-07T12:00", "2026-01-07T12:00"),
        ("feb 29", "2028-02-29T00:00", "2024-02-29T00:00"),
        ("5 January 2027 9:00", "2027-01-05T09:00", "2027-01-05T09:00"),
        ("noon", "2027-01-07T12:00", "2027-01-06T12:00"),
        ("in 20 minutes", "2027-01-06T11:20", "2027-01-06T11:20"),
        ("in an hour", "2027-01-06T12:00", "2027-01-06T12:00"),
    ],
)
def test_a_time_by_name_is_its_next_or_its_last(typed, ahead, back):
    assert [parse_moment(typed, NOW, BERLIN, past=past)[:16] for past in (False, True)] == [ahead, back]


@pytest.mark.parametrize("typed", ["friday 9", "monkey 9am", "feb 30", "next week", "in 2M", "5 foo", "in"])
def test_an_unclear_time_is_refused(typed):
    with pytest.raises(BadValue):
        parse_moment(typed, NOW, BERLIN)


@pytest.mark.parametrize("typed", ["friday 9am", "jan 5", "in 20 minutes"])
def test_a_stored_time_must_mean_the_same_whenever_it_is_read(typed):
    with pytest.raises(BadValue):
        parse_dated(typed)


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("daily 2am", "Daily at 02:00"),
        ("Every day at 9:30", "Daily at 09:30"),
        ("every 2h", "Every 2 hours"),
        ("every hour", "Every hour"),
        ("hourly 15", "Hourly at :15"),
        ("mon-fri 9am", "Weekdays at 09:00"),
        ("weekdays at 9am", "Weekdays at 09:00"),
        ("every friday 9am", "Fridays at 09:00"),
        ("fridays 9am", "Fridays at 09:00"),
        ("friday 9am", "8 Jan 2027 at 09:00"),
        ("friday, noon", "8 Jan 2027 at 12:00"),
        ("5 January 2028 at 9:00", "5 Jan 2028 at 09:00"),
        ("monthly last 18:00", "Monthly on the last day at 18:00"),
        ("0 9 * * mon", "Cron 0 9 * * mon"),
        ("manual", "Only when asked"),
    ],
)
def test_a_phrase_becomes_a_timing(phrase, words):
    assert timing_from_flags(read_phrase(phrase), NOW, BERLIN).in_words(BERLIN) == words


@pytest.mark.parametrize(
    ("words", "when"),
    [
        ("friday 9am Call the dentist", "friday 9am"),
        ("friday Call", "friday"),
        ("in 20 minutes tea", "in 20 minutes"),
        ("20m tea", "20m"),
        ("20m 2 days left", "20m"),
        ("tomorrow at 9:00 5 things", "tomorrow at 9:00"),
        ("friday 3 things at 5", "friday"),
        ("friday at the office, water the plants", "friday"),
    ],
)
def test_a_reminders_time_need_not_be_quoted(words, when):
    assert split_reminder(words.split(), NOW, BERLIN) == (when, words.removeprefix(when).strip())


@pytest.mark.parametrize(
    "unread",
    ["at 17", "at 3", "around 5pm", "by noon", "@5", "5 o'clock", "1730", "morning", "in the evening"],
)
def test_a_time_of_day_that_cannot_be_read_does_not_become_the_text(unread):
    with pytest.raises(BadValue, match=f"{unread}.? looks like a part of the time"):
        split_reminder(f"monday {unread} Call the bank".split(), NOW, BERLIN)


def coming(count, **flags):
    table = Timetable(timing_from_flags(flags, NOW, BERLIN), BERLIN, int(NOW))
    return [rfc3339(due, BERLIN)[5:16] for due in islice(table.after(NOW), count)]


def test_holidays_dates_and_windows_leave_times_out():
    bavaria = {"except": ["holidays:de-by", "2027-01-08..2027-01-10"]}
    assert coming(2, daily="18:00", **bavaria) == ["01-07T18:00", "01-11T18:00"]
    assert coming(1, daily="18:00", **{"except": ["holidays:DE-BE"]}) == ["01-06T18:00"]
    assert coming(3, hourly=0, between="11pm-0:00") == ["01-06T23:00", "01-07T00:00", "01-07T23:00"]
    assert coming(2, every="1d", between="06:00-07:00") == ["01-08T06:00", "01-09T06:00"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"except": ["12-25"]}, "with its year"),
        ({"except": ["25/12/2027"]}, "day first or month first"),
        ({"except": ["2027-12-25 09:00"]}, "with its year"),
        ({"except": ["2027-08-14..2027-08-01"]}, "ends before it begins"),
        ({"except": ["holidays:XX"]}, "not the code of a country"),
        ({"except": ["holidays:dec"]}, "not the code of a country"),
        ({"except": ["holidays:DE-ZZ"]}, "not a part of DE"),
        ({"except": ["2020-01-01..9999-12-31"]}, "no time to come"),
        ({"between": "9-17"}, "not a time of day"),
        ({"between": "09:00-09:00"}, "two different times"),
        ({"between": "09:00-17:00"}, "no time to come"),
    ],
)
def test_a_bad_exception_is_refused(flags, message):
    with pytest.raises(BadValue, match=message):
        timing_from_flags({"daily": "02:00", **flags}, NOW, BERLIN)


@given(
    base=st.sampled_from(
        [{"cron": "*/30 * * * *"}, {"daily": "02:30"}, {"every": "50m", "start": "2027-01-01"}]
    ),
    zone=st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]),
    around=st.sampled_from(["2027-03-26", "2027-04-01", "2027-09-03", "2027-10-01", "2027-10-29"]),
    window=st.lists(st.integers(0, 47), min_size=2, max_size=2, unique=True),
    offset=st.integers(0, 5),
)
def test_exceptions_only_filter_the_timetable_also_as_the_clocks_change(base, zone, around, window, offset):
    zone, first = ZoneInfo(zone), datetime.fromisoformat(f"{around}T00:00Z").timestamp()
    last, day = first + 6 * 86400, date.fromisoformat(around) + timedelta(offset)
    opens, closes = (f"{half // 2:02}:{half % 2 * 30:02}" for half in window)

    def is_due(due):
        here = rfc3339(due, zone)
        late, early = opens <= here[11:16], here[11:16] <= closes
        return here[:10] != str(day) and (late and early if opens < closes else late or early)

    whole = Timetable(Timing.from_json(base), zone, 0).between(first, last, 1000).newest
    table = Timetable(
        Timing.from_json(base | {"except": [str(day)], "between": f"{opens}-{closes}"}), zone, 0
    )
    assert table.between(first, last, 1000).newest == list(filter(is_due, whole))
    if any(map(is_due, whole)):
        assert list(takewhile(lambda due: due <= last, table.after(first))) == list(filter(is_due, whole))


@pytest.mark.parametrize(
    ("timing", "words"),
    [
        ({"cron": "0 10,14,18 * * 1-5"}, "At 10:00, 14:00 and 18:00, Monday to Friday"),
        ({"cron": "*/15 9-17 * * *"}, "Every 15 minutes, between 09:00 and 17:59"),
        ({"cron": "0 */5 * * *"}, "At 00:00, 05:00, 10:00, 15:00 and 20:00"),
        ({"cron": "*/25 * * * *"}, "At 0, 25, and 50 minutes past the hour"),
        ({"cron": "0 0 1,15 * 1"}, "At 00:00, on day 1 and 15 of the month, or on Monday"),
        ({"cron": "0 0 */15 * 1"}, "At 00:00, on day 1, 16, and 31 of the month, only on Monday"),
        ({"cron": "0 0 1-31 * 1"}, "At 00:00"),
        (
            {"cron": "5 4 1,L jan *"},
            "At 04:05, on day 1 of the month and on the last day of the month, only in January",
        ),
        ({"cron": "@weekly"}, "At 00:00, only on Sunday"),
        (
            {"rrule": "FREQ=MONTHLY;BYDAY=1MO,-1FR;BYHOUR=9"},
            "Every month, on the 1st Monday and the last Friday, at 09:00",
        ),
        (
            {"rrule": "FREQ=WEEKLY;INTERVAL=2", "start": "2027-01-06T08:15"},
            "Every 2 weeks, on Wednesday, at 08:15",
        ),
        (
            {"rrule": "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=17;BYSETPOS=-1"},
            "Every month, on Monday to Friday, at 17:00, only the last of these in each month",
        ),
        ({"rrule": "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO"}, "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO"),
        ({"daily": "09:00", "except": ["holidays:GB"]}, "Daily at 09:00, except holidays in GB"),
    ],
)
def test_a_notation_is_spelled_out_as_ys_understands_it(timing, words):
    assert Timing.from_json(timing).in_words(BERLIN, spelled_out=True) == words
