"""Due times: the libraries' traps, long gaps, old schedules and the ends of the calendar."""

import subprocess
import sys
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from ys.core.times.parse import instant, rfc3339
from ys.core.times.timetable import COUNT_LIMIT, Timetable
from ys.core.times.timing import Timing
from ys.errors import BadValue

UTC = ZoneInfo("UTC")
NOW = instant("2027-01-01T00:00:00", UTC)  # a Friday
YEAR = 365 * 86400


def table(anchor=NOW, local=UTC, **timing):
    return Timetable(Timing.from_json(timing), local, anchor)


def first(count, **timing):
    return [rfc3339(due, UTC)[:16] for due in islice(table(**timing).after(NOW), count)]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 9 5-5 * *", ["01-05", "02-05"]),
        ("0 9 */2 * mon", ["01-11", "01-25", "02-01"]),
        ("0 9 1-31/2 * mon", ["01-01", "01-03", "01-04"]),
        ("0 9 1-31 * mon", ["01-01", "01-02"]),
        ("0 9 15 * 0-7", ["01-01", "01-02"]),
        ("0 9 1-7 * */7", ["01-03", "02-07"]),
        ("0 9 30 2 mon", ["02-01", "02-08"]),
        ("0 9 * * fri-mon", ["01-01", "01-02", "01-03", "01-04", "01-08"]),
        ("0 9 * * 7-1", ["01-03", "01-04", "01-10"]),
        ("0 9 1 nov-feb *", ["01-01", "02-01", "11-01"]),
        ("0 9 30-1 * *", ["01-01", "01-30", "01-31", "02-01", "03-01"]),
    ],
)
def test_cron_days(cron, days):
    assert first(len(days), cron=cron) == [f"2027-{day}T09:00" for day in days]


@pytest.mark.parametrize(
    "cron",
    ["0 9 * * * *", "0 9 * * * * 2027", "R * * * *", "H * * * *", "0 9 15W * *", "0 9 LW * *", "0 9 * * 5L"],
)
def test_extensions_of_croniter_are_refused(cron):
    with pytest.raises(BadValue, match=r"cron has five|not supported"):
        table(cron=cron)


def test_leap_day_on_a_sunday_is_found_decades_ahead():
    assert first(2, cron="0 0 29 2 */7") == ["2032-02-29T00:00", "2060-02-29T00:00"]


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1",
        "FREQ=HOURLY;INTERVAL=2;BYHOUR=9",
        "FREQ=MINUTELY;BYSETPOS=2",
        "FREQ=DAILY;BYSETPOS=2",
        "FREQ=MONTHLY;BYDAY=1MO;BYMONTHDAY=20",
    ],
)
def test_rule_that_never_matches(rule):
    with pytest.raises(BadValue, match="never matches"):
        table(rrule=rule)


def test_plain_and_numbered_weekdays_add_up():
    """dateutil wants a day to match both, and so finds none."""
    assert first(3, rrule="FREQ=MONTHLY;BYDAY=MO,1TU") == [
        "2027-01-04T00:00",
        "2027-01-05T00:00",
        "2027-01-11T00:00",
    ]


def test_position_counts_in_the_whole_first_week():
    """dateutil counts from the start, and so takes that Friday for the week's first working day."""
    assert first(1, rrule="FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1;BYHOUR=9") == ["2027-01-04T09:00"]


@pytest.mark.parametrize(
    ("until", "count"), [("20270103", 3), ("20270103T090000", 3), ("20270102T235959Z", 2)]
)
def test_until_of_a_rule_is_inclusive(until, count):
    assert len(first(9, rrule=f"FREQ=DAILY;BYHOUR=9;UNTIL={until}", tz="Europe/Paris")) == count


def test_rule_without_start_keeps_the_phase_of_the_day_it_was_saved():
    saved = instant("2027-01-01T23:30:00", UTC)  # already the 2nd in Paris
    due = table(saved, rrule="FREQ=DAILY;INTERVAL=3;BYHOUR=9", tz="Europe/Paris").next(saved + 10 * 86400)
    assert rfc3339(due, UTC) == "2027-01-14T08:00:00+00:00"


def test_old_rule_is_not_searched_from_its_start():
    """Stepping through these minutes from 1900 would outlast the test's timeout."""
    start, now = instant("1900-01-01T00:00:00", UTC), instant("9000-01-01T00:00:00", UTC)
    due = table(rrule="FREQ=MINUTELY;INTERVAL=7", start="1900-01-01").next(now)
    assert now < due <= now + 420 and (due - start) % 420 == 0


@pytest.mark.parametrize("timing", [{"cron": "* * * * *"}, {"rrule": "FREQ=MINUTELY"}, {"every": "1m"}])
@pytest.mark.parametrize("minutes", [0, 2, COUNT_LIMIT, YEAR // 60, 50 * YEAR // 60])
def test_gap_of_a_minutely_timing(timing, minutes):
    end = NOW + minutes * 60
    span = table(**timing).between(NOW, end + 0.5, 3)
    assert span.newest == [due for due in (end - 120, end - 60, end) if due > NOW]
    assert span.first == (NOW + 60 if minutes else None)
    assert span.exact == (minutes <= COUNT_LIMIT or "every" in timing)
    assert span.count == minutes if span.exact else COUNT_LIMIT < span.count < minutes
    assert table(**timing).between(NOW, end, 0).newest == []


def test_newest_of_a_long_gap_may_lie_far_before_its_end():
    span = table(cron="* * * 1-3 *").between(NOW, NOW + YEAR - 1, 1)
    assert (span.exact, span.newest) == (False, [instant("2027-03-31T23:59:00", UTC)])


@pytest.mark.parametrize("timing", [{"daily": "00:00"}, {"every": "1d"}, {"rrule": "FREQ=DAILY"}])
def test_start_and_until_are_inclusive(timing):
    assert first(9, **timing, start="2027-02-01", until="2027-02-02 00:00") == [
        "2027-02-01T00:00",
        "2027-02-02T00:00",
    ]


def test_times_without_a_calendar():
    assert table(every="1h").next(NOW - YEAR) == NOW + 3600
    assert table(on_start=True).between(0, NOW, 5) == (None, 0, True, [])
    assert list(table(at="2027-01-01").after(NOW - 0.5)) == [NOW]
    assert table(at="2027-01-01").next(NOW) is None


def test_only_a_timing_without_a_zone_follows_the_computer():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert table(local=tokyo, daily="10:00").next(NOW) == NOW + 3600
    assert table(local=tokyo, daily="10:00", tz="UTC").next(NOW) == NOW + 36000


def test_wall_time_in_a_repeat_or_a_gap():
    zone = ZoneInfo("America/New_York")
    assert rfc3339(instant("2027-11-07T01:30:00", zone), zone) == "2027-11-07T01:30:00-04:00"
    assert rfc3339(instant("2027-03-14T02:30:00", zone), zone) == "2027-03-14T03:00:00-04:00"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago", "America/New_York"])
@pytest.mark.parametrize(
    "timing",
    [
        {"hourly": 0},
        {"monthly": "last 23:00"},
        {"every": "1d"},
        {"rrule": "FREQ=YEARLY;BYWEEKNO=1,52;BYSETPOS=-1"},
    ],
)
@pytest.mark.parametrize("iso", ["0001-01-01T00:00:00", "9999-12-25T00:00:00", "9999-12-31T23:59:59"])
def test_ends_of_the_calendar(zone, timing, iso):
    now = instant(iso, ZoneInfo(zone))
    ours = table(now, tz=zone, until="9999-12-31", **timing)
    times = list(islice(ours.after(now), 3))
    assert all(due > now and rfc3339(due, ours.zone) for due in times)
    assert ours.between(now, max(times, default=now + YEAR), 3).newest == times
    assert len(times) == 3 or iso.startswith("9999")


def test_ordinary_timings_load_no_calendar_library():
    program = """
import sys, zoneinfo
from ys.core.times.flags import Timetable, Timing
for data in {"daily": "9am"}, {"weekly": "mon-fri 9:00"}, {"cron": "*/5 * * 1 1-5"}, {"every": "2h"}:
    assert Timetable(Timing.from_json(data), zoneinfo.ZoneInfo("UTC"), 0).next(0)
print(*{"croniter", "dateutil", "pydantic"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
