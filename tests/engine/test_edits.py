import json

import pytest


def by_hand(world, **settings):
    document = json.loads(world.home.schedules.read_text())
    document["schedules"][0].update(settings)
    world.home.schedules.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "edit", [{"notify": "always"}, {"daily": "2am"}, {"grace": "1m"}, {"until": "2030-01-01"}]
)
def test_a_pending_time_survives_reading_and_edits_that_move_no_time(world, edit):
    world.add(daily="02:00")
    world.now += 15 * 3600
    world.view()
    world.edit(**edit)
    world.tick()
    assert world.story() == ["05 02:00 running"]


def test_a_new_timing_records_unseen_times_as_missed_and_makes_nothing_due_in_the_past(world):
    world.add(daily="02:00")
    world.now += 20 * 3600
    world.edit(daily="07:00")
    world.tick()
    assert (world.story(), world.next()) == (["05 02:00 missed"], "06 07:00")


def test_a_timing_counts_from_when_it_was_saved_with_no_daemon(world):
    world.add(every="1h")
    world.go(3660)
    assert world.story() == ["04 13:00 running"]


def test_a_timing_written_by_hand_counts_from_when_it_is_first_seen_and_raises_the_revision(world):
    world.add(daily="02:00")
    by_hand(world, timing={"every": "1 hour"})
    world.go(7200)
    assert (world.story(), world.next(), world.view().health.revision) == ([], "04 15:00", 2)
    assert world.edit(notify="never").health.revision == 3


def test_an_entry_that_is_broken_and_mended_catches_up(world):
    world.add(daily="02:00")
    by_hand(world, attempts=99)
    world.go("2027-01-05 09:00")
    assert (world.story(), world.view().state.word) == ([], "refused")
    by_hand(world, attempts=2)
    world.tick()
    assert world.story() == ["05 02:00 running"]


def test_pause_records_unseen_times_and_resume_leaves_no_entries_for_the_pause(world):
    world.add(hourly="0")
    world.now += 3700
    world.pause()
    world.go("2027-01-04 17:30")
    world.resume()
    world.live("2027-01-04 18:30")
    assert world.story() == ["04 13:00 missed", "04 18:00 succeeded"]


def test_pause_leaves_a_running_run_alone_and_starts_no_queued_one(world):
    world.add(hourly="0", if_running="queue")
    world.go(3600)
    world.go(3600)
    world.pause()
    world.end()
    assert world.story() == ["04 13:00 succeeded", "04 14:00 skipped"]


def test_resume_with_catch_up_hands_the_pause_to_the_missed_rule(world):
    world.add(every="1h")
    world.pause()
    world.go("2027-01-04 15:30")
    world.resume(catch_up=True)
    world.tick()
    assert world.story() == ["04 13:00 missed", "04 14:00 missed", "04 15:00 running"]


def test_resuming_what_is_on_keeps_its_pending_time(world):
    world.add(every="1h")
    world.now += 3700
    world.resume()
    world.tick()
    assert (world.story(), world.view().health.revision) == (["04 13:00 running"], 1)


@pytest.mark.parametrize("edited", [False, True])
def test_pause_until_resumes_from_that_time_however_late_it_is_noticed(world, edited):
    world.add(hourly="0")
    world.pause(until="2027-01-04 14:30")
    assert (world.view().state.word, world.next()) == ("off", "04 15:00")
    world.now += 4.5 * 3600
    if edited:
        world.edit(notify="never")
    world.tick()
    assert (world.story(), world.view().enabled) == (["04 15:00 missed", "04 16:00 running"], True)


def test_the_daemon_wakes_for_the_end_of_a_pause(world):
    world.add(every="1h")
    world.pause(until="2027-01-04 14:30")
    world.live("2027-01-04 16:00")
    assert world.story() == ["04 15:30 succeeded"]


def test_off_stays_off_through_an_edit(world):
    world.add(hourly="0", enabled=False)
    world.edit(daily="13:00")
    world.go("2027-01-06 14:00")
    assert (world.story(), world.view().state.word) == ([], "off")


def test_a_one_time_schedule_can_be_given_another_time(world):
    world.add(**{"in": "1m"})
    world.live("2027-01-04 12:10")
    world.edit(**{"in": "1m"})
    world.live("2027-01-04 12:20")
    assert world.story() == ["04 12:01 succeeded", "04 12:11 succeeded"]


@pytest.mark.parametrize("timing", [{"daily": "09:00"}, {"at": "2027-01-06 09:00"}])
def test_a_time_due_just_as_the_pause_ends_runs(world, timing):
    world.add(**timing)
    world.pause(until="2027-01-06 09:00")
    assert world.next() == "06 09:00"
    world.live("2027-01-06 10:00")
    assert world.story() == ["06 09:00 succeeded"]


def test_pause_until_also_ends_what_pause_after_began(world):
    world.add(hourly="0", pause_after="1")
    world.go(3600)
    world.end(status="failed")
    world.pause(until="2027-01-04 15:30")
    world.live("2027-01-04 16:30")
    assert world.story() == ["04 13:00 failed", "04 16:00 succeeded"]
