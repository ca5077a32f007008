import json
import signal
from importlib.resources import files

import pytest

from tests.support.waiting import eventually

STAMP = 'echo "$YS_SCHEDULE $YS_DUE_AT" >> ran'
HELD = "echo $YS_SCHEDULE >> started; until [ -e go ]; do sleep 0.05; done"


def test_a_live_add_fires_and_a_second_daemon_is_refused(ys):
    assert ys.json("daemon", "status", code=3).items() >= {"running": False, "pid": None}.items()
    pid = ys.start()
    assert str(pid) in ys("daemon", code=1).stderr
    assert ys.start() == ys.json("daemon", "status")["pid"] == pid
    assert ys.add("later", "--every", "1h", "--", "true")["daemon_synced"]
    saved = ys(
        "schedule",
        "add",
        "--name",
        "job",
        "--in",
        "1s",
        "--wait",
        "--command",
        "echo $YS_DUE_AT; false",
        code=1,
    )
    [entry] = ys.history("job")
    assert (entry["trigger"], entry["due_at"] + "\n") == ("schedule", saved.stdout)
    assert ys.show("job")["state"] == "done"
    eventually(lambda: "not delivered: there is no desktop" in ys("run", "show", entry["id"]).stdout)
    ys.stop()
    eventually(lambda: not ys.processes())


def test_the_foreground_daemon_ends_cleanly_on_an_interrupt(ys):
    daemon = ys.spawn("daemon")
    assert "serves" in daemon.stderr.readline()
    daemon.send_signal(signal.SIGINT)
    assert "Traceback" not in daemon.communicate()[1] and daemon.returncode == 0


def test_a_week_asleep_under_each_missed_rule(clocked):
    ys = clocked
    for rule in ("once", "skip", "all"):
        ys.add(rule, "--daily", "02:00", "--if-missed", rule, "--command", STAMP)
    ys.start()
    saved = ys.file.read_bytes()
    ys.advance(7 * 86400)
    assert [entry["status"] for entry in ys.settled("once", 7)] == ["missed"] * 6 + ["succeeded"]
    assert [entry["status"] for entry in ys.settled("skip", 7)] == ["missed"] * 7
    assert {entry["trigger"] for entry in ys.settled("all", 7)} == {"catch-up"}
    days = [f"2027-01-{day:02}T02:00:00+00:00" for day in range(5, 12)]
    assert sorted(ys.lines("ran"), key=lambda line: line[:3]) == [
        *(f"all {d}" for d in days),
        f"once {days[-1]}",
    ]
    assert len(ys("schedule", "runs", "once").stdout.splitlines()) == 2
    assert ys.file.read_bytes() == saved


def test_the_heartbeat_alone_notices_sleep_and_the_timer_is_armed_again(clocked):
    ys = clocked
    ys.add("job", "--daily", "02:00", "--", "true")
    ys.start()
    ys.advance(14 * 3600 - 15, wake=False)
    assert ys.settled("job")[0]["trigger"] == "schedule"


def test_both_nights_of_daylight_saving_time(clocked):
    ys = clocked
    ys.env["TZ"] = "America/New_York"
    ys.set_clock("2027-03-14T01:00-05:00")
    ys.add("gap", "--daily", "02:30", "--until", "2027-03-14 12:00", "--command", STAMP)
    ys.start()
    ys.set_clock("2027-03-14T01:59:59-05:00")
    ys.settled("gap")
    ys.set_clock("2027-11-07T01:00-04:00")
    ys.add("repeat", "--daily", "01:30", "--command", STAMP)
    ys.add("hourly", "--hourly", "30", "--command", STAMP)
    ys.set_clock("2027-11-07T01:29:59-04:00")
    ys.settled("repeat"), ys.settled("hourly")
    ys.set_clock("2027-11-07T01:10-05:00")
    ys.stop(), ys.start()
    ys.set_clock("2027-11-07T01:29:59-05:00")
    ys.settled("hourly", 2)
    assert sorted(ys.lines("ran")) == [
        "gap 2027-03-14T03:00:00-04:00",
        "hourly 2027-11-07T01:30:00-04:00",
        "hourly 2027-11-07T01:30:00-05:00",
        "repeat 2027-11-07T01:30:00-04:00",
    ]


def test_each_overlap_rule(clocked):
    ys = clocked
    outcomes = {
        "skip": ["succeeded", "skipped"],
        "defer": ["succeeded", "succeeded"],
        "queue": ["succeeded", "succeeded"],
        "replace": ["cancelled", "succeeded"],
        "allow": ["succeeded", "succeeded"],
    }
    for rule in outcomes:
        ys.add(rule, "--hourly", "30", "--if-running", rule, "--command", HELD)
    ys.start()
    ys.set_clock("2027-01-04T12:30Z")
    eventually(lambda: len(ys.lines("started")) == 5)
    ys.set_clock("2027-01-04T13:30Z")
    eventually(lambda: sorted(ys.lines("started")[5:]) == ["allow", "replace"])
    assert (ys.statuses("defer"), ys.statuses("queue")) == (["running"], ["running", "queued"])
    assert ys.json("schedule", "run", "queue")["status"] == "queued"
    assert ys.json("run", "cancel", ys.history("queue")[2]["id"])["started_at"] is None
    ys.stop(), ys.start()
    (ys.work / "go").touch()
    assert {rule: [entry["status"] for entry in ys.settled(rule, 2)][:2] for rule in outcomes} == outcomes


def test_a_manual_run_does_not_move_the_timetable_and_has_the_daemons_variables(clocked):
    ys = clocked
    ys.add("job", "--every", "1h", "--command", "echo $WHO >> ran")
    ys("daemon", "start", env={"WHO": "daemon"})
    ys.advance(59 * 60)
    ys("schedule", "run", "job", "--wait", env={"WHO": "caller"})
    ys.advance(60)
    assert [entry["trigger"] for entry in ys.settled("job", 2)] == ["manual", "schedule"]
    assert ys.lines("ran") == ["daemon", "daemon"]


def test_a_zone_that_changes_under_the_daemon(clocked):

    ys = clocked
    zone = ys.user / "localtime"
    zone.write_bytes((files("tzdata.zoneinfo") / "Europe/Paris").read_bytes())
    ys.env["TZ"] = str(zone)
    ys.add("job", "--daily", "14:00", "--command", STAMP)
    ys.start()
    ys.set_clock("2027-01-04T14:00+01:00")
    ys.settled("job")
    zone.write_bytes((files("tzdata.zoneinfo") / "America/New_York").read_bytes())
    ys.set_clock("2027-01-04T14:00-05:00")
    ys.set_clock("2027-01-05T14:00-05:00")
    ys.settled("job", 2)
    assert ys.lines("ran") == ["job 2027-01-04T14:00:00+01:00", "job 2027-01-05T14:00:00-05:00"]


def test_a_shell_in_another_zone_than_the_daemon_gets_the_times_that_it_is_shown(clocked):
    ys = clocked
    ys.start()
    added = ys.add("job", "--at", "09:00", "--", "true", env={"TZ": "America/New_York"})
    assert added["next_at"] == ys.show("job")["next_at"] == "2027-01-04T09:00:00-05:00"
    assert not ys.history("job")
    assert "tz" not in ys.add("same", "--daily", "09:00", "--", "true", env={"TZ": "Etc/UTC"})["timing"]


def test_on_start_fires_once_within_its_cooldown(ys):
    ys.add("job", "--on-start", "--until", "9999-12-31", "--", "true")
    ys.start(), ys.stop(), ys.start()
    assert [(entry["trigger"], entry["status"]) for entry in ys.settled("job")] == [("start", "succeeded")]


@pytest.mark.parametrize("saving", ["in place", "by renaming", "through a link"])
def test_an_edit_by_hand_is_picked_up(clocked, saving):
    ys = clocked
    ys.add("broken", "--hourly", "30", "--", "true")
    ys.add("job", "--hourly", "30", "--paused", "--", "true")
    target = ys.file
    if saving == "through a link":
        target = ys.file.rename(ys.user / "schedules.json")
        ys.file.symlink_to(target)
    ys.start()
    document = json.loads(target.read_text())
    document["schedules"][0]["timing"]["tz"] = "Mars/Olympus"
    document["schedules"][1]["enabled"] = True
    if saving == "by renaming":
        target.rename(target.with_suffix(".bak"))
    target.write_text(json.dumps(document))
    eventually(lambda: "Mars" in (ys.home / "last-good/schedules.json").read_text())
    ys.sync()
    ys.advance(1800)
    assert ([entry["status"] for entry in ys.settled("job")], ys.history("broken")) == (["succeeded"], [])


def test_runs_without_a_schedule_are_kept_thirty_days(clocked):
    ys = clocked
    ys.add("job", "--daily", "02:00", "--", "true")
    run = ys.run("job")["id"]
    ys("schedule", "remove", "job", "--yes")
    ys.start()
    ys.advance(29 * 86400)
    assert len(ys.json("run", "list")) == 1
    ys.advance(2 * 86400)
    eventually(lambda: not (ys.home / "runs" / run).exists())
    assert ys.json("run", "list") == []


def test_a_change_made_while_a_pass_waits_for_its_time_is_in_force(clocked):
    ys = clocked
    job = {"timing": {"hourly": 30}, "target": {"kind": "command", "command": "echo $YS_SCHEDULE >> started"}}
    # So many are due that their pass is made seconds ahead. All but the first stay queued.
    schedules = [
        job | {"name": f"job-{n:04}", "id": f"{n:04}", "lock": "one", "cwd": str(ys.work)}
        for n in range(1000)
    ]
    ys.configure("")
    ys.file.write_text(json.dumps({"version": 1, "schedules": schedules}))
    ys.start()
    ys.set_clock("2027-01-04T12:29:56Z")
    eventually(lambda: list((ys.home / "runs").glob("*.new")))
    ys.advance(-60, wake=False)
    ys("schedule", "pause", "job-0000")
    ys.set_clock("2027-01-04T12:30Z")
    assert "job-0000" not in eventually(lambda: ys.lines("started"))
