import pytest

from tests.support.world import at


@pytest.mark.parametrize(
    ("rule", "wakes", "story"),
    [
        ("once", "2027-01-07 09:00", ["05 02:00 missed", "06 02:00 missed", "07 02:00 running"]),
        ("skip", "2027-01-07 09:00", ["05 02:00 missed", "06 02:00 missed", "07 02:00 missed"]),
        ("skip", "2027-01-07 02:05", ["05 02:00 missed", "06 02:00 missed", "07 02:00 running"]),
        ("skip", "2027-01-05 02:05:01", ["05 02:00 missed"]),
        ("all", "2027-01-07 09:00", ["05 02:00 running", "06 02:00 queued", "07 02:00 queued"]),
    ],
)
@pytest.mark.parametrize("restart", [False, True])
def test_waking_and_starting_apply_the_missed_rule(world, rule, wakes, story, restart):
    world.add(daily="02:00", if_missed=rule)
    world.tick()
    if restart:
        world.restart()
    world.go(wakes)
    assert world.story() == story


def test_only_a_run_past_the_grace_is_a_catch_up(world):
    world.add(hourly="0", grace="10m")
    world.go("2027-01-04 13:10")
    world.end()
    world.go("2027-01-04 14:10:01")
    assert [entry.trigger for entry in world.history()] == ["schedule", "catch-up"]


@pytest.mark.parametrize("overlap", ["skip", "defer", "queue", "replace", "allow"])
def test_all_runs_a_backlog_one_after_another_whatever_the_overlap_rule(world, overlap):
    world.add(hourly="0", if_missed="all", if_running=overlap)
    world.go("2027-01-04 15:30")
    world.go("2027-01-04 16:00")
    for _ in range(4):
        assert len(world.running()) == 1
        world.end()
    assert world.story() == [f"04 {hour}:00 succeeded" for hour in (13, 14, 15, 16)]


def test_old_times_of_a_long_gap_share_one_entry(world):
    world.add(cron="* * * * *")
    world.go("2027-01-06 12:00")
    first, *single, run = world.history()
    assert (first.status, first.count, first.due_at) == ("missed", 2880 - 501, at("2027-01-04 12:01"))
    assert [entry.due_at for entry in single] == [run.due_at - 60 * back for back in range(500, 0, -1)]
    assert (run.status, run.due_at) == ("running", world.now)


def test_the_count_of_a_years_gap_says_that_it_stopped(world):
    world.configure("[history]\nmissed = 3")
    world.add(cron="* * * * *")
    world.go("2028-01-04 12:00")
    first, *rest = world.history()
    assert first.count > 99_000 and "count stopped" in first.reason
    assert world.story()[1:] == ["04 11:57 missed", "04 11:58 missed", "04 11:59 missed", "04 12:00 running"]
    assert len(rest) == 4


def test_a_schedule_that_is_on_time_is_started_before_a_long_gap_is_worked_through(world):
    world.add("long", cron="* * * * *")
    world.add("punctual", at="2028-01-04 12:00")
    world.go("2028-01-04 12:00")
    assert [entry.name for entry in world.started] == ["punctual", "long"]


def test_catch_ups_that_share_a_lock_run_in_the_order_they_were_due(world):
    world.add("prune", daily="03:00", lock="repo")
    world.add("backup", daily="02:00", lock="repo")
    world.go("2027-01-05 09:00")
    assert [entry.name for entry in world.running()] == ["backup"]


def test_more_than_ten_thousand_overdue_times_block_until_resumed(world):
    world.add(cron="* * * * *", if_missed="all")
    world.go(10_001 * 60)
    world.restart()
    world.go(600)
    assert (world.history(), world.view().state.word, world.view().next_at) == ([], "blocked", None)
    assert [title for title, _ in world.notified()] == ["job is blocked"]
    world.resume()
    assert sum(entry.count for entry in world.history() if entry.status == "missed") == 10_011
    world.go(60)
    assert (len(world.started), world.view().state.word) == (1, "running")


def test_exactly_ten_thousand_all_run(world):
    world.add(cron="* * * * *", if_missed="all")
    world.go(10_000 * 60)
    assert [entry.status for entry in world.history()] == ["running"] + ["queued"] * 9_999


def test_a_one_time_schedule_ends_done_or_missed(world):
    world.add("late", at="2027-01-04 13:00")
    world.add("strict", at="2027-01-04 13:00", if_missed="skip")
    world.add("paused", at="2027-01-04 13:00", enabled=False)
    world.go("2027-01-04 18:00")
    world.end("late")
    world.resume("paused")
    assert [world.view(name).state.word for name in ("late", "strict", "paused")] == [
        "done",
        "missed",
        "missed",
    ]


def test_nothing_starts_after_until_not_even_a_catch_up(world):
    world.add(daily="02:00", until="2027-01-06 12:00")
    world.go("2027-01-09 09:00")
    world.restart()
    world.go("2027-01-10 09:00")
    assert world.story() == ["05 02:00 missed", "06 02:00 missed", "06 12:00 expired"]
    assert (world.view().state.word, world.next()) == ("expired", None)


def test_until_drops_queued_runs_and_moving_it_goes_on_from_now(world):
    world.add(hourly="0", until="2027-01-04 14:00", if_running="queue")
    world.go("2027-01-04 13:00")
    world.go("2027-01-04 14:00")
    world.go("2027-01-04 16:30")
    world.end()
    assert world.story() == ["04 13:00 succeeded", "04 14:00 skipped", "04 14:00 expired"]
    world.edit(until=None)
    world.live("2027-01-04 17:30")
    assert world.story()[3:] == ["04 17:00 succeeded"]
