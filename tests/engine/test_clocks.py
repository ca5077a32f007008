from zoneinfo import ZoneInfo

import pytest

from tests.support.world import at
from ys.core.cursor import PlanInputs
from ys.core.plan import next_start, plan

NEW_YORK, PARIS = ZoneInfo("America/New_York"), ZoneInfo("Europe/Paris")


def test_a_restart_in_the_second_pass_of_a_repeated_hour_runs_nothing_again(world):
    world.zone, world.now = NEW_YORK, at("2027-11-07T00:00-04:00")
    world.add(daily="01:30")
    world.live("2027-11-07T01:10-05:00")
    world.restart()
    world.live("2027-11-08T02:00-05:00")
    assert world.story(form="%d %H:%M%z") == ["07 01:30-0400 succeeded", "08 01:30-0500 succeeded"]


def test_an_interval_keeps_its_pace_through_restarts_and_long_runs(world):
    world.add(every="1h")
    for _ in range(19):
        world.restart()
        world.go(600 + 1)
        if world.running() and world.now - world.running()[0].started_at >= 600:
            world.end()
    assert [line[:8] for line in world.story()] == ["04 13:00", "04 14:00", "04 15:00"]


@pytest.mark.parametrize(
    ("start", "following"), [({}, "04 14:20"), ({"start": "2027-01-04 13:00"}, "04 14:00")]
)
def test_an_interval_noticed_late_counts_from_then_unless_it_has_a_start(world, start, following):
    world.add(every="1h", **start)
    world.go("2027-01-04 13:20")
    assert (world.story(), world.next()) == (["04 13:00 running"], following)


def test_going_west_does_not_fire_the_same_wall_time_again(world):
    world.zone = PARIS
    world.add(daily="14:00")
    world.live("2027-01-04T14:30+01:00")
    world.zone = NEW_YORK
    world.live("2027-01-05T15:00-05:00")
    assert world.story() == ["04 08:00 succeeded", "05 14:00 succeeded"]


def test_going_west_before_it_fired_keeps_the_day(world):
    world.zone = PARIS
    world.add(daily="14:00")
    world.zone = NEW_YORK
    world.tick()
    assert world.next() == "04 14:00"


@pytest.mark.parametrize("timing", [{"daily": "09:00"}, {"at": "2027-01-05 09:00"}])
def test_going_east_past_a_wall_time_does_not_lose_it(world, timing):
    world.zone, world.now = NEW_YORK, at("2027-01-04T10:00-05:00")
    world.add(**timing)
    world.go("2027-01-05T08:00-05:00")
    world.zone = PARIS
    world.tick()
    assert world.story() == ["05 09:00 running"]


def test_a_schedule_with_its_own_zone_ignores_the_computers(world):
    world.add(daily="14:00", tz="Europe/Paris")
    world.zone = NEW_YORK
    world.live("2027-01-05T09:00-05:00")
    assert world.story() == ["04 08:00 succeeded", "05 08:00 succeeded"]


def test_a_small_step_back_repeats_nothing(world):
    world.add(hourly="0")
    world.live("2027-01-04 15:30")
    world.go("2027-01-04 12:30")
    world.live("2027-01-04 16:30")
    assert world.story() == [f"04 {hour}:00 succeeded" for hour in (13, 14, 15, 16)]


def test_a_new_timing_after_a_step_back_counts_from_now_but_repeats_nothing(world):
    world.add(hourly="0")
    world.live("2027-01-04 13:30")
    world.go("2027-01-04 12:10")
    world.edit(cron="0,30 * * * *")
    world.live("2027-01-04 13:45")
    assert world.story() == ["04 13:00 succeeded", "04 12:30 succeeded", "04 13:30 succeeded"]


def test_times_missed_in_a_false_future_still_run_and_the_one_that_ran_does_not(world):
    world.add(daily="02:00")
    world.go("2027-01-07 09:00")
    world.end()
    world.go("2027-01-04 13:00")
    world.restart()
    world.live("2027-01-08 09:00")
    false_future = ["05 02:00 missed", "06 02:00 missed", "07 02:00 succeeded"]
    assert world.story() == [*false_future, "05 02:00 succeeded", "06 02:00 succeeded", "08 02:00 succeeded"]


@pytest.mark.parametrize(
    "timing",
    [{"every": "1h"}, {"hourly": "0", "if_missed": "all"}, {"hourly": "0", "until": "2028-01-01"}],
)
def test_a_clock_years_ahead_is_forgotten_once_it_is_put_right(world, timing):
    world.add(**timing)
    world.go("2031-06-01 00:10")
    while world.running():
        world.end()
    world.go("2027-01-04 12:00")
    world.go("2027-01-04 13:00")
    assert world.story(form="%Y-%m-%d %H:%M")[-1] == "2027-01-04 13:00 running"


def test_a_clock_years_behind_leaves_no_gap_to_work_through_once_it_is_put_right(world):
    world.add(hourly="0", if_missed="all")
    world.live("2027-01-04 13:30")
    world.go("2001-01-01 00:30")
    world.live("2001-01-01 01:30")
    world.go("2027-01-04 14:00")
    assert world.story(form="%Y %H:%M") == [
        "2027 13:00 succeeded",
        "2001 01:00 succeeded",
        "2027 14:00 running",
    ]


def delayed_start(world):
    view = world.view()
    return next_start(view.item.schedule, view.cursor, PlanInputs(world.now, world.zone))


def test_lateness_counts_from_the_delayed_time(world):
    world.add(daily="02:00", jitter="10h", grace="1s", if_missed="skip")
    for late, status in [(1, "running"), (2, "missed")] * 2:
        due, start = world.view().next_at, delayed_start(world)
        before = len(world.history())
        world.go(start - 1 - world.now)
        assert len(world.history()) == before and due <= start < due + 36000
        world.go(1 + late)
        assert (world.history()[-1].due_at, world.history()[-1].status) == (due, status)
        if world.running():
            world.end()


def test_jitter_varies_and_never_reaches_the_next_time(world):
    world.add(every="10m", jitter="1d")
    world.live("2027-01-04 17:00")
    delays = [entry.started_at - entry.due_at for entry in world.history()]
    assert len(delays) >= 29 and len(set(delays)) > 10 and max(delays) < 600


def test_on_start_keeps_its_cooldown_and_a_start_held_back_does_not_extend_it(world):
    world.add(on_start=True)
    for hours in (0, 4, 2, 1):
        world.restart()
        world.go(hours * 3600)
        if world.running():
            world.end()
    assert world.story() == ["04 12:00 succeeded", "04 18:00 succeeded"]
    assert {entry.trigger for entry in world.history()} == {"start"}


def test_on_start_does_not_fire_when_it_is_added_to_a_running_daemon(world):
    world.tick()
    world.add(on_start=True, cooldown="0s")
    world.go(60)
    assert (world.history(), world.view().state.word) == ([], "on")


def test_a_catch_up_and_on_start_make_one_run(world):
    world.add(daily="02:00", on_start=True, if_running="allow")
    world.go("2027-01-05 09:00")
    assert world.story() == ["05 02:00 running", "05 09:00 skipped"]


def test_cooldown_boot_fires_once_for_each_boot(world):
    view = world.add(on_start=True, cooldown="boot")
    cursor, fired = view.cursor, []
    for boot in ("a", "a", "b"):
        result = plan(view.item.schedule, cursor, [], PlanInputs(world.now, world.zone), boot)
        cursor = result.cursor
        fired.append(len(result.records))
    assert fired == [1, 0, 1]


@pytest.mark.parametrize("timing", [{"at": "2027-01-18 09:00"}, {"weekly": "mon 09:00"}])
def test_the_last_time_missed_in_a_false_future_runs_too(world, timing):
    world.add(if_missed="skip", **timing)
    world.go("2027-01-20 12:00")
    world.go("2027-01-04 13:00")
    world.live("2027-01-19 12:00")
    assert world.story()[-1] == "18 09:00 succeeded"


def test_sleeping_through_what_was_a_false_future_leaves_entries(world):
    world.add(every="1d", if_missed="skip")
    world.go("2027-01-07 15:00")
    world.go("2027-01-04 13:00")
    world.go("2027-01-07 14:00")
    assert world.story()[3:] == ["05 13:00 missed", "06 13:00 missed", "07 13:00 missed"]


def test_a_one_time_schedule_that_ran_stays_done_through_clock_steps(world):
    world.add(at="2027-01-04 13:00")
    world.live("2027-01-04 14:00")
    world.go("2026-12-30 12:00")
    world.go("2027-01-04 15:00")
    assert (len(world.history()), world.view().state.word) == (1, "done")


def test_going_west_makes_nothing_due_that_was_past_when_it_was_saved(world):
    world.zone = PARIS
    world.add(weekly="mon 09:00")
    world.go("2027-01-08 12:00")
    world.zone = NEW_YORK
    world.tick()
    assert (world.story(), world.next()) == ([], "11 09:00")


def test_going_west_does_not_bring_an_expired_schedule_back(world):
    world.zone = PARIS
    world.add(hourly="0", until="2027-01-04 15:30")
    world.live("2027-01-04T16:00+01:00")
    world.zone = NEW_YORK
    assert (world.view().state.word, world.next()) == ("expired", None)
