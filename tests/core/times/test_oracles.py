"""Random timings, against independent implementations."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from dateutil.rrule import rrulestr

from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing
from ys.errors import BadValue

CHANGES = {
    "America/New_York": ("2027-03-14", "2027-11-07"),
    "Europe/Dublin": ("2027-03-28", "2027-10-31"),
    "America/Santiago": ("2026-09-06", "2026-04-05"),
    "America/Havana": ("2025-03-09", "2025-11-02"),
    "America/Nuuk": ("2025-03-30", "2025-10-26"),
    "Australia/Lord_Howe": ("2027-10-03", "2027-04-04"),
    "Pacific/Chatham": ("2027-09-26", "2027-04-04"),
    "Antarctica/Troll": ("2027-03-28", "2027-10-31"),
    "America/St_Johns": ("2010-03-14", "2010-11-07"),  # at 00:01, so the repeated hour straddles midnight
    "Pacific/Apia": ("2011-12-30",),  # a whole day is missing
}


def field(rng, low, high):
    first = rng.randint(low, high - 1)
    last = rng.randint(first + 1, high)
    step = rng.randint(2, 5)
    return rng.choice(
        ["*", f"*/{step}", f"{first}", f"{first},{last}", f"{first}-{last}", f"{first}-{last}/{step}"]
    )


def table(zone, **timing):
    return Timetable(Timing.from_json(timing), ZoneInfo(zone), 0)


def test_cron_days_agree_with_cronsim():
    rng = random.Random(1)
    for _ in range(200):
        days = rng.choice([field(rng, 1, 31), field(rng, 1, 31), "L", "15,L"])
        cron = f"5 9 {days} {field(rng, 1, 12)} {field(rng, 0, 7)}"
        start = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(rng.randrange(2000))
        try:
            ours = table("UTC", cron=cron)
        except BadValue:
            assert days in ("29", "30", "31") or days[:2] in ("30", "31")
            continue
        expected = [on.timestamp() for on in islice(CronSim(cron, start), 25)]
        assert expected and list(islice(ours.after(start.timestamp()), len(expected))) == expected, cron


@pytest.mark.parametrize(
    "zone", [zone for zone in CHANGES if zone not in ("Pacific/Apia", "America/St_Johns")]
)
def test_cron_around_clock_changes_agrees_with_cronsim(zone):
    """cronsim follows real time when the minute or the hour starts with `*`; ys when all 24 hours match.

    So they differ on `*/15 2`, `0 */2` and `0 0-23`, which are left to the walk below. So are changes
    that are not from one whole hour to another, which cronsim's steps of an hour can jump over.
    """
    rng = random.Random(zone)
    for day in CHANGES[zone]:
        start = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)) - timedelta(hours=30)
        for _ in range(20):
            minute, hour = field(rng, 0, 59), rng.choice(["*", field(rng, 0, 4), "23", "0,23"])
            if hour != "*" and "*" in minute + hour:
                continue
            if hour == "*" and zone in ("Australia/Lord_Howe", "Pacific/Chatham"):
                continue
            cron, end = f"{minute} {hour} * * *", start.timestamp() + 3 * 86400
            expected = takewhile(end.__ge__, (on.timestamp() for on in CronSim(cron, start)))
            ours = table(zone, cron=cron).between(start.timestamp(), end, 10_000)
            assert ours.newest == sorted(set(expected)), cron


def walk(clock, hours, minutes, skip_gap):
    """The rules for gaps and repeats, applied to what the clock shows in each real minute."""
    minute, latest = timedelta(minutes=1), clock[0][1]
    for instant, wall in clock[1:]:
        walls = [wall]
        if len(hours) < 24:
            walls = [latest + minute * n for n in range(1, (wall - latest) // minute + 1)]
        if any(on.hour in hours and on.minute in minutes for on in (walls[-1:] if skip_gap else walls)):
            yield instant
        latest = max(latest, wall)


@pytest.mark.parametrize("zone", CHANGES)
def test_cron_around_clock_changes_agrees_with_a_walk_through_each_minute(zone):
    rng = random.Random(zone)
    for day in CHANGES[zone]:
        middle = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())
        instants = range(middle - 86400, middle + 86400, 60)
        clock = [(at, datetime.fromtimestamp(at, ZoneInfo(zone)).replace(tzinfo=None)) for at in instants]
        for hours in (range(24), range(0, 24, 2), [0, 23], [1], [2, 3]):
            for gap in ("next", "skip"):
                minutes = rng.sample(range(0, 60, 15), rng.randint(1, 4))
                cron = f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *"
                ours, expected = (
                    table(zone, cron=cron, dst_gap=gap),
                    list(walk(clock, hours, minutes, gap == "skip")),
                )
                assert ours.between(instants[0], instants[-1], 10_000).newest == expected, (cron, gap)
                assert [ours.next(due - 0.5) for due in expected] == expected
                assert [ours.next(due) for due in expected[:-1]] == expected[1:]


@pytest.mark.parametrize("interval", [1, 2, 3])
@pytest.mark.parametrize("position", [None, 1, -1])
def test_week_numbers_agree_with_the_iso_calendar(interval, position):
    rng, end = random.Random(interval), datetime(2070, 7, 1, tzinfo=UTC)
    for _ in range(8):
        start = datetime(rng.randrange(2020, 2034), 1, 1, tzinfo=UTC) + timedelta(rng.randint(-4, 4))
        weeks, days = rng.sample([1, 52, 53, -1, -52, -53], 2), rng.sample(range(7), 2)
        expected = []
        for year in range(start.isocalendar().year, end.year + 1, interval):
            size = datetime(year, 12, 28).isocalendar().week
            numbers = {week if week > 0 else size + 1 + week for week in weeks if abs(week) <= size}
            dates = sorted(datetime.fromisocalendar(year, n, day + 1) for n in numbers for day in days)
            chosen = {None: dates, 1: dates[:1], -1: dates[-1:]}[position]
            expected += [
                on.timestamp() for each in chosen if start <= (on := each.replace(tzinfo=UTC)) <= end
            ]
        names = ",".join(["MO", "TU", "WE", "TH", "FR", "SA", "SU"][day] for day in days)
        rule = f"FREQ=YEARLY;INTERVAL={interval};BYWEEKNO={weeks[0]},{weeks[1]};BYDAY={names}"
        ours = table(
            "UTC", rrule=rule + (f";BYSETPOS={position}" if position else ""), start=str(start.date())
        )
        assert ours.between(0, end.timestamp(), 999).newest == expected, (rule, start)
        assert [ours.next(due) for due in expected[:-1]] == expected[1:], (rule, start)


def random_rule(rng):
    """Leaves out where ys follows the RFC and dateutil does not: see test_calendars.py."""

    def some(values, most=3):
        return ",".join(map(str, rng.sample(list(values), rng.randint(1, most))))

    days = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
    freq = rng.choice(["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY"])
    choices = [{}, {"BYDAY": some(days)}, {"BYMONTHDAY": some([1, 13, 28, -1, -9])}]
    if freq in ("YEARLY", "MONTHLY"):
        choices += [{"BYDAY": some(["1MO", "-1FR", "2TU", "5SU", "-2WE"])}, {"BYDAY": "FR", "BYMONTHDAY": 13}]
    if freq == "YEARLY":
        choices += [
            {"BYWEEKNO": some([2, 20, 51, -3]), "BYDAY": some(days)},
            {"BYYEARDAY": some([1, 60, 366, -1])},
        ]
    parts = {
        "FREQ": freq,
        "INTERVAL": rng.choice(
            [1, 1, 11, 13] if freq.endswith(("HOURLY", "MINUTELY", "DAILY")) else [1, 2, 3, 5]
        ),
    }
    parts |= rng.choice(choices)
    optional = {
        "BYHOUR": some(range(24)),
        "BYMINUTE": some(range(60)),
        "BYSECOND": rng.randrange(60),
        "WKST": rng.choice(days),
        "COUNT": rng.randint(1, 30),
    }
    if freq != "WEEKLY":
        optional["BYSETPOS"] = rng.choice(["1", "-1", "1,3", "-1,2,-2"])
    if freq not in ("MINUTELY", "HOURLY") and not parts.keys() & {"BYYEARDAY", "BYWEEKNO"}:
        optional["BYMONTH"] = some(range(1, 13), 6)
    parts |= {name: value for name, value in optional.items() if rng.random() < 0.35}
    return ";".join(f"{name}={value}" for name, value in parts.items())


@pytest.mark.parametrize("seed", range(4))
def test_rules_agree_with_dateutil(seed):
    rng, compared = random.Random(seed), 0
    for _ in range(60):
        rule, start = random_rule(rng), datetime(2020, 1, 1) + timedelta(seconds=rng.randrange(10**8))
        try:
            ours = table("UTC", rrule=rule, start=start.isoformat())
        except BadValue as error:
            assert "never matches" in str(error)
            assert next(iter(rrulestr(rule, dtstart=start)), datetime.max).year > start.year + 99, rule
            continue
        theirs = takewhile(lambda on: on.year < 2120, islice(rrulestr(rule, dtstart=start), 12))
        expected = [on.replace(tzinfo=UTC).timestamp() for on in theirs]
        end = expected[-1] if len(expected) == 12 else datetime(2120, 1, 1, tzinfo=UTC).timestamp() - 1
        assert ours.between(0, end, 99).newest == expected, (rule, start)
        assert [ours.next(due) for due in expected[:-1]] == expected[1:], (rule, start)
        compared += 1
    assert compared > 50
