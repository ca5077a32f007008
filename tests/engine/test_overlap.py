import pytest


@pytest.mark.parametrize(
    ("rule", "during", "after"),
    [
        ("skip", "running skipped skipped", "succeeded skipped skipped"),
        ("defer", "running", "succeeded missed running"),
        ("queue", "running queued queued", "succeeded running queued"),
        ("replace", "running cancelled queued", "cancelled cancelled running"),
        ("allow", "running running running", "succeeded running running"),
    ],
)
def test_two_times_come_during_a_run(world, rule, during, after):
    world.add(hourly="0", if_running=rule)
    for _ in range(3):
        world.go(3600)
    world.restart()
    world.tick()
    assert [entry.status for entry in world.history()] == during.split()
    world.end()
    assert [entry.status for entry in world.history()] == after.split()


def test_a_deferred_time_goes_to_the_missed_rule(world):
    world.add(hourly="0", if_running="defer", if_missed="skip")
    world.go("2027-01-04 13:00")
    world.go("2027-01-04 14:00")
    world.go("2027-01-04 14:30")
    world.end()
    assert world.story() == ["04 13:00 succeeded", "04 14:00 missed"]


def test_past_a_hundred_waiting_further_times_are_skipped(world):
    world.add(every="1m", if_running="queue")
    for _ in range(103):
        world.go(60)
    assert [entry.status for entry in world.history()] == ["running", *["queued"] * 100, "skipped", "skipped"]


def test_runs_that_share_a_lock_go_in_order(world):
    for minute, name in enumerate("abc", 1):
        world.add(name, hourly=str(minute), lock="disk")
    world.add("free", hourly="4")
    for _ in range(4):
        world.go(60)
    assert [entry.name for entry in world.running()] == ["a", "free"]
    assert "the lock disk" in world.history("c")[0].reason
    world.end("a")
    world.end("b")
    assert [entry.name for entry in world.started] == ["a", "free", "b", "c"]


def test_hung_jobs_that_fill_max_running_are_named_to_the_user_once(world):
    world.configure("max_running = 2")
    world.add("hung-1", at="2027-01-04 12:01")
    world.add("hung-2", at="2027-01-04 12:01")
    world.add("backup", daily="12:02")
    world.add("mail", daily="12:02")
    world.go(60)
    world.go(60)
    world.go(3599)
    assert not world.notified() and not world.view("backup").state.attention
    world.go(1)
    world.restart()
    world.go(7200)
    [(title, body)] = world.notified()
    assert title == "2 runs have been waiting for an hour"
    assert all(word in body for word in ("backup", "mail", "max_running", "hung-1", "hung-2"))
    assert world.view("backup").state.attention
    world.end("hung-1")
    assert len(world.running()) == 2


@pytest.mark.parametrize("rule", ["defer", "queue"])
def test_a_time_held_an_hour_behind_its_own_run_is_told_once(world, rule):
    world.add(hourly="0", if_running=rule)
    for _ in range(5):
        world.go(3600)
    [(_, body)] = world.notified()
    assert world.running()[0].id in body and world.view().state.attention


def test_pause_after_switches_it_off_until_it_is_resumed(world):
    world.add(hourly="0", pause_after="2")
    saved = world.home.schedules.read_bytes()
    for status in ("failed", "succeeded", "failed", "timed_out"):
        world.go(3600)
        world.end(status=status)
    world.go(7200)
    view = world.view()
    assert (len(world.history()), view.state.word, view.enabled, view.state.attention) == (
        4,
        "off",
        False,
        True,
    )
    assert world.notified()[-1][0] == "job is switched off"
    assert world.home.schedules.read_bytes() == saved
    world.resume()
    world.go(3600)
    world.end(status="failed")
    assert (len(world.history()), world.view().state.word) == (5, "on")
