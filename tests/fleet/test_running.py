"""Who runs a shared schedule, and what all see of it."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.desktop import desktop
from tests.support.waiting import eventually, need
from tests.worker.project import IDENTITY
from ys import Client


def outcomes(history):
    return [(each["status"], each["reason_code"]) for each in history]


def test_each_time_runs_once_and_another_device_takes_over(fleet):
    devices = {each.name: each for each in fleet.awake("laptop", "desk")}
    box, dues = fleet.box, []
    added = devices["laptop"].add("job", "--every", "1h", "--on", "any", "--command", f"{fleet.job}; echo hi")
    assert (added["on"], added["owner"], added["timing"]["tz"]) == ("any", "laptop", "UTC")
    assert not devices["laptop"].file.exists()

    dues.append(fleet.skip_to(box, "job"))
    first = devices.pop(box.settled("job")[0]["device"])
    viewer = next(iter(devices.values()))
    assert viewer.quick("logs", "job").stdout == "hi\n"
    first.sleep()
    dues.append(fleet.skip_to(viewer, "job", asleep=[first]))
    second = devices.pop(viewer.settled("job", 2)[1]["device"])
    second.stop()
    [third] = devices.values()
    dues.append(fleet.skip_to(third, "job", asleep=[first]))
    third.settled("job", 3)
    first.wake()

    assert fleet.ran() == list(zip((first.name, second.name, third.name), dues, strict=True))
    assert first.settled("job", 3) == second.history("job") == third.history("job")


def test_only_the_named_devices_run_it(fleet):
    box = fleet.box
    others = fleet.join("vps", "read,run", ["cloud"]), fleet.join("phone", "read", ["cloud"])
    for device in (box, *others):
        device.start()
    for name, on in {"a": "cloud", "b": "tag:cloud", "c": "BOX", "d": "vps"}.items():
        box.add(name, "--in", "2s", "--on", on, "--command", fleet.job)
    assert [box.settled(name)[0]["device"] for name in "abcd"] == ["vps", "vps", "box", "vps"]
    assert len(fleet.ran()) == 4
    assert "There are: box, vps, phone." in box.refusal(
        "add", "--in", "1h", "--on", "vsp", "--", "true", code=None
    )
    assert "will not run until" in box.quick("add", "--in", "1h", "--on", "tag:gpu", "--", "true").stderr
    assert "one named device" in box.refusal("add", "--watch", ".", "--on", "any", "--", "true", code=2)


def test_paths_variables_and_secrets_are_each_devices_own(fleet):
    box, laptop = fleet.box, fleet.home("laptop")
    laptop.env["PATH"] += ":/of/laptop"
    laptop.quick("fleet", "join", fleet.invite("laptop"))
    for device in (box, laptop):
        (device.user / "notes").mkdir()
        (device.user / "keys").write_text(f"KEY=key-of-{device.name}\n")
    laptop.start()
    box.env["TZ"] = "Asia/Tokyo"
    flags = "--cwd", box.user / "notes", "--env-file", box.user / "keys", "--daily", "9am", "--on", "laptop"
    box("add", "--name", "job", *flags, "--command", 'echo "$PWD $KEY $PATH" > seen')
    assert box.run("job")["device"] == "laptop"
    assert (laptop.user / "notes/seen").read_text().split() == [
        str(laptop.user / "notes"),
        "key-of-laptop",
        laptop.env["PATH"],
    ]
    assert laptop.show("job")["timing"]["tz"] == "Asia/Tokyo"
    [(stored,)] = fleet.sql("SELECT definition FROM ys.schedules")
    assert "~/notes" in stored and "key-of" not in stored and "/usr/bin" not in stored


def test_a_device_that_fails_the_checks_leaves_it_to_another(fleet):
    box, laptop = fleet.awake("laptop")
    (laptop.user / "there").mkdir()
    (box.user / "tool").write_text(f"#!/bin/sh\n{fleet.job}")
    (box.user / "tool").chmod(0o755)
    box.add("folder", "--in", "2s", "--on", "any", "--cwd", box.user / "there", "--command", fleet.job)
    box.add("program", "--in", "2s", "--on", "any", "--", box.user / "tool")
    on_laptop = 'command:test "$DEVICE" = laptop'
    box.add("condition", "--in", "2s", "--on", "any", "--wait-for", on_laptop, "--command", fleet.job)
    box.add("neither", "--in", "2s", "--on", "any", "--cwd", box.user / "there", "--", box.user / "tool")
    names = "folder", "program", "condition"
    assert [box.settled(name)[0]["device"] for name in names] == ["laptop", "box", "laptop"]
    [refused] = box.settled("neither")
    assert outcomes([refused]) == [("refused", "no_device")] and len(fleet.ran()) == 3
    assert "on box, the folder" in refused["reason"] and "on laptop, the program" in refused["reason"]


def test_a_condition_that_holds_nowhere_is_waited_for(fleet):
    box, _ = fleet.awake("laptop")
    gate, _ = fleet.gate()
    flags = "--in", "1s", "--on", "any", "--command", fleet.job, "--wait-limit", "10m", "--wait-for"
    box.add("soon", *flags, f"path:{gate}")
    box.add("never", *flags, "command:false")
    for name in ("soon", "never"):
        eventually(
            lambda name=name: (
                "".join(each["reason"] or "" for each in box.history(name)).count("not hold") == 2
            )
        )
    gate.touch()
    assert box.settled("soon")[0]["status"] == "succeeded"
    fleet.advance(601)
    assert outcomes(box.settled("never")) == [("refused", "no_device")] and len(fleet.ran()) == 1


def test_the_first_device_back_applies_the_missed_rule(fleet):
    box, laptop = fleet.box, fleet.join("laptop")
    for rule in ("once", "skip", "all"):
        flags = "--every", "1h", "--on", "any", "--if-missed", rule, "--command", fleet.job
        assert "waits for box or laptop" in box.quick("add", "--name", rule, *flags).stderr
    fleet.advance(3.5 * 3600)
    assert (
        "waits for box or laptop, which are not awake"
        in laptop.quick("list").stderr + laptop.show("all")["reason"]
    )
    laptop.start()
    assert [each["status"] for each in laptop.settled("all", 3)] == ["succeeded"] * 3
    assert [each["status"] for each in laptop.settled("once", 3)] == ["missed", "missed", "succeeded"]
    assert [each["status"] for each in laptop.settled("skip", 3)] == ["missed"] * 3
    box.start()
    assert all(box.history(rule) == laptop.history(rule) for rule in ("once", "skip", "all"))
    assert [len(fleet.ran(rule)) for rule in ("once", "skip", "all")] == [1, 0, 3]


OVERLAPS = {
    "skip": (["running", "skipped"], ["succeeded", "skipped"]),
    "defer": (["running"], ["succeeded", "succeeded"]),
    "queue": (["running", "queued"], ["succeeded", "succeeded"]),
    "replace": (["cancelled", "running"], ["cancelled", "succeeded"]),
    "allow": (["running", "running"], ["succeeded", "succeeded"]),
}


def test_overlap_rules_hold_across_devices(fleet):
    box, laptop, desk = fleet.box, fleet.join("laptop", tags=["t"]), fleet.join("desk")
    gate, line = fleet.gate()
    for rule in OVERLAPS:
        box.add(rule, "--every", "10m", "--on", "tag:t", "--if-running", rule, "--command", line)
    laptop.start()
    desk.start()
    fleet.skip_to(box, "allow")
    eventually(lambda: len(fleet.ran()) == 5)
    for rule in OVERLAPS:
        box.quick("schedule", "edit", rule, "--on", "desk")
    fleet.skip_to(box, "allow")
    for rule, (during, _) in OVERLAPS.items():
        eventually(lambda rule=rule, during=during: box.statuses(rule) == during)
    assert len(fleet.ran()) <= 7
    gate.touch()
    for rule, (_, after) in OVERLAPS.items():
        assert [each["status"] for each in box.settled(rule, 2)] == after, rule
        assert [device for device, _ in fleet.ran(rule)] == ["laptop", "desk"][: 1 + (rule != "skip")]


def test_locks_are_each_devices_own(fleet):
    box, _ = fleet.awake("laptop")
    gate, line = fleet.gate()
    box.add("local", "--manual", "--lock", "disk", "--command", line)
    box.quick("schedule", "run", "local")
    box.running("local")
    for name, on in {"here": "box", "anywhere": "any"}.items():
        box.add(name, "--manual", "--on", on, "--lock", "disk", "--command", fleet.job)
        box.quick("schedule", "run", name)
    assert box.settled("anywhere")[0]["device"] == "laptop"
    eventually(lambda: "disk" in (box.history("here")[0]["reason"] or ""))
    assert not fleet.ran("here")
    gate.touch()
    assert box.settled("here")[0]["status"] == "succeeded"


def test_a_run_is_followed_and_cancelled_from_another_device(fleet):
    box, laptop = fleet.box, fleet.join("laptop")
    box.start()
    gate, line = fleet.gate()
    laptop.add("job", "--manual", "--on", "box", "--command", f"echo first; {line}; seq 400000; exit 3")
    waiter = laptop.spawn("schedule", "run", "job", "--wait")
    run = laptop.running("job")
    follower = laptop.spawn("run", "logs", run["id"], "--follow")
    assert waiter.stdout.readline() == follower.stdout.readline() == "first\n"
    assert [each["id"] for each in laptop.json("fleet", "devices")[0]["running"]] == [run["id"]]
    gate.touch()
    numbers = "".join(f"{number}\n" for number in range(1, 400_001))
    assert follower.stdout.read() == numbers and waiter.stdout.read() == numbers
    assert waiter.wait() == 1 and follower.wait() == 0
    assert run["id"] in laptop.quick("run", "grep", "^399999$").stdout

    gate.unlink()
    laptop.quick("schedule", "run", "job")
    cancelled = laptop.json("run", "cancel", laptop.running("job")["id"])
    assert (cancelled["status"], cancelled["device"]) == ("cancelled", "box")


def test_a_schedule_moves_in_and_out_with_no_time_lost_or_doubled(fleet):
    box, laptop = fleet.awake("laptop")
    box.add("job", "--every", "1h", "--command", f"{fleet.job}; echo done")
    box.add("then", "--after", "job", "--", "true")
    dues = [fleet.skip_to(box, "job")]
    box.settled("then")
    box.stop()
    dues.append(box.show("job")["next"][0])
    fleet.advance(3600)
    box.quick("schedule", "edit", "job", "--on", "laptop")
    assert [each["device"] for each in laptop.settled("job", 2)] == ["box", "laptop"]
    assert json.loads(box.file.read_text())["schedules"] == [] and laptop.show("then")["on"] == "box"
    box.start()
    assert (
        eventually(lambda: laptop.quick("run", "logs", laptop.history("job")[0]["id"], code=None).stdout)
        == "done\n"
    )
    box.settled("then", 2)

    laptop.stop()
    dues.append(box.show("job")["next"][0])
    fleet.advance(3600)
    box.quick("schedule", "edit", "job", "--unset", "on")
    box.settled("then", 3)
    laptop.start()
    assert laptop.json("list") == [] and len(box.history("job")) == 3
    assert fleet.ran() == list(zip(("box", "laptop", "box"), dues, strict=True))


def test_every_change_is_made_from_any_device(fleet):
    box, laptop = fleet.awake("laptop")
    box.add("job", "--every", "1h", "--on", "box", "--command", fleet.job)
    laptop.quick("schedule", "skip", "job")
    fleet.advance(3601)
    assert outcomes(box.settled("job")) == [("skipped", "asked")]
    laptop.quick("schedule", "pause", "job")
    assert box.show("job")["state"] == "off"
    laptop.quick("schedule", "resume", "job")
    laptop.quick("schedule", "edit", "job", "--name", "work", "--daily", "03:00")
    assert "revision" in box.refusal("schedule", "pause", "work", "--if-revision", 1, code=None)
    laptop("schedule", "backfill", "work", "--from", "2d", "--wait")
    laptop("run", "rerun", box.history("work")[-1]["id"], "--wait")
    assert [device for device, _ in fleet.ran()] == ["box"] * 3
    assert "already" in laptop.refusal("add", "--name", "WORK", "--manual", "--", "true")

    exported = laptop.quick("schedule", "export").stdout
    box.quick("schedule", "remove", "work", "--yes")
    assert laptop.json("list") == []
    laptop.quick("schedule", "import", "-", input=exported)
    assert box.show("work")["on"] == "box"


def test_a_local_name_hides_no_shared_schedule(fleet):
    laptop = fleet.join("laptop")
    laptop.add("backup", "--manual", "--", "true")
    fleet.box.add("backup", "--manual", "--on", "any", "--", "false")
    assert {each["name"]: each["on"] for each in laptop.json("list")} == {
        "backup": None,
        "backup@fleet": "any",
    }
    laptop.quick("schedule", "edit", "backup@fleet", "--description", "Theirs")
    assert fleet.box.show("backup")["description"] == "Theirs"


def test_events_cross_devices(fleet):
    box, laptop = fleet.awake("laptop")
    feed, inbox, note = (
        fleet.folder / "feed",
        laptop.user / "inbox",
        f'echo "$DEVICE $YS_EVENT" >> {box.work}/',
    )
    feed.write_text("old\n")
    inbox.mkdir()
    box.add(
        "poll",
        "--every",
        "1h",
        "--poll",
        f"cat {feed}",
        "--each-line",
        "--on",
        "laptop",
        "--command",
        f"{note}lines",
    )
    box.add("after", "--after", "poll", "--on", "box", "--command", f"{note}followed")
    box.add("watch", "--watch", "~/inbox", "--settle", "1s", "--on", "laptop", "--command", f"{note}files")
    fleet.skip_to(box, "poll")
    eventually(lambda: fleet.sql("SELECT key FROM ys.seen"))
    feed.write_text("old\nnew\n")
    fleet.skip_to(box, "poll")
    box.settled("after")
    [leader] = [each for each in box.history("poll") if each["status"] == "succeeded"]
    assert box.lines("followed") == [f"box {leader['id']}"]

    box.quick("schedule", "edit", "poll", "--on", "box")
    feed.write_text("old\nnew\nnewer\n")
    (inbox / "a.csv").write_text("1")
    fleet.skip_to(box, "poll")
    box.settled("after", 2)
    box.settled("watch")
    assert box.lines("lines") == ["laptop new", "box newer"] and box.lines("files") == [
        f"laptop {inbox}/a.csv"
    ]


def test_each_message_is_sent_by_one_device(fleet):
    box, laptop, _ = fleet.box, fleet.join("laptop"), fleet.join("away")
    with desktop() as screen:
        for device in (box, laptop):
            device.configure("[notify]")
            device.env["DBUS_SESSION_BUS_ADDRESS"] = screen.address
            device.start()
        box.add("broken", "--in", "2s", "--on", "any", "--", "false")
        box.add("silent", "--every", "1h", "--on", "away", "--alert-after", "2h", "--", "true")
        eventually(lambda: screen.messages)
        fleet.advance(2 * 3600 + 60)
        eventually(lambda: len(screen.messages) > 1)
        fleet.advance(600)
        box.quick("add", "--message", "Tea", "--in", "1s", "--on", "any")
        eventually(lambda: len(screen.messages) > 2)
        titles = [title for title, _ in screen.messages]
    assert len(titles) == 3 and "broken" in titles[0] and "silent" in titles[1] and titles[2] == "Reminder"


def test_only_a_shared_reminder_clears_away_the_shared_ones_that_are_over(fleet):
    box, viewer = fleet.box, fleet.join("viewer", scope="read")
    box.start()
    box("remind", "--on", "any", "--name", "old", "1s", "Tea")
    box.settled("old")
    fleet.advance(25 * 3600)
    viewer("remind", "--name", "own", "1h", "Walk")
    assert (viewer.show("own")["on"], viewer.show("old")["on"]) == (None, "any")
    box("remind", "--on", "any", "--name", "new", "1h", "Lunch")
    assert viewer.show("new")["on"] == "any"
    assert "There is no schedule 'old'" in viewer("schedule", "show", "old", code=1).stderr


def exports_agree(first, second):
    """Say whether the two export the same, which the second then takes as no change."""
    exports = [device.quick("schedule", "export", "--portable") for device in (first, second)]
    applied = second.json("schedule", "apply", "-", input=exports[0].stdout)
    outcomes = {each["applied"] for each in applied["schedules"]}
    return exports[0].stdout == exports[1].stdout and not exports[1].stderr and outcomes == {"unchanged"}


def test_a_workflow_is_exported_and_resumed_only_from_where_that_can_be_done(fleet):
    box, laptop = fleet.awake("laptop")
    for line in ("true", "false"):
        (box.work / "w.yaml").write_text(f"id: w\nsteps: [{{id: a, action: shell, line: '{line}'}}]")
        box.quick("workflow", "add", "w.yaml")
    box.add("job", "--manual", "--on", "laptop", "--cwd", "~", "--workflow", "w")
    run = box.run("job", code=1)
    assert "was on laptop" in box.refusal("run", "rerun", run["id"], "--failed")
    assert laptop.json("run", "rerun", run["id"], "--failed", "--wait", code=1)["device"] == "laptop"
    assert exports_agree(box, laptop)


def test_an_agent_reads_another_devices_output_only_with_its_secrets_masked(fleet):
    box, _ = fleet.awake("laptop")
    box.add("lint", "--manual", "--on", "laptop", "--env", "TOKEN=s3cret-1", "--command", "echo it is $TOKEN")
    run, agent = box.json("run", "lint", "--wait"), Client(str(box.home)).for_agent
    eventually(lambda: agent.output(run["id"]) == "it is ***\n")
    box.quick("schedule", "edit", "lint", "--unset", "env")
    assert "none can be given here" in agent.output(run["id"])


def test_an_env_files_values_do_not_reach_the_server(fleet):
    box, laptop = fleet.box, fleet.join("laptop")
    box.start()
    (box.work / "job.env").write_text("WORD=hunter2hunter2\n")
    line = "printf 'is hunter2'; sleep 0.2; echo hunter2; printf %s $WORD | base64; printf $WORD"
    box.add("job", "--manual", "--env-file", "job.env", "--command", line)
    earlier = box.run("job")
    box.quick("schedule", "edit", "job", "--on", "box", "--command", f"{line}; true")
    later = box.run("job")
    assert laptop.quick("run", "logs", later["id"]).stdout == "is ***\n***\n***"
    eventually(lambda: "stays on its device" in laptop.quick("run", "logs", earlier["id"]).stdout)
    stored = b"".join(data for (data,) in fleet.sql("SELECT data FROM ys.output"))
    assert b"is ***" in stored and b"hunter2" not in stored


def test_an_interval_that_is_edited_keeps_to_its_new_times(fleet):
    box, start = fleet.box, datetime.fromtimestamp(fleet.now() + 120, UTC)
    box.add("job", "--every", "1d", "--start", start.isoformat(), "--on", "box", "--command", fleet.job)
    box.start()
    times = [fleet.skip_to(box, "job")]
    box.settled("job")
    box.quick("schedule", "edit", "job", "--start", (start + timedelta(hours=23)).isoformat())
    times.append(fleet.skip_to(box, "job"))
    box.settled("job", 2)
    assert fleet.ran() == [("box", due) for due in times]


def test_a_workflow_travels_with_its_schedule(fleet):
    box, laptop = fleet.awake("laptop")
    for device in (box, laptop):
        file = device.user / "w.yaml"
        file.write_text(f"id: w\nsteps: [{{id: say, action: shell, line: 'echo written on {device.name}'}}]")
        device.quick("workflow", "add", file)
    box.add("job", "--manual", "--on", "laptop", "--workflow", "w")
    run = box.run("job")
    assert run["device"] == "laptop" and "written on box" in box.quick("logs", "job").stdout
    assert [step["status"] for step in box.json("run", "show", run["id"])["steps"]] == ["succeeded"]
    for _ in "with its own", "with none":
        [step] = laptop.json("workflow", "graph", "w", "--run", run["id"])["steps"]
        assert step["settings"]["line"] == "echo written on box"
        laptop.quick("workflow", "remove", "w", code=None)
    assert "w" not in [each["id"] for each in laptop.json("workflow", "list")]
    assert "in use by the schedule 'job'" in box.refusal("workflow", "remove", "w")


@pytest.fixture
def git(fleet):
    need("git")

    def run(*arguments):
        subprocess.run(["git", *arguments], env=fleet.box.env | IDENTITY, check=True, capture_output=True)

    origin = fleet.folder / "shop.git"
    run("init", "-b", "main", origin)
    (origin / "price").write_text("1")
    run("-C", origin, "add", ".")
    run("-C", origin, "commit", "-m", "One")
    run.origin = origin
    return run


def test_a_workspace_matches_a_clone_under_the_roots(fleet, git):
    box, laptop = fleet.awake("laptop")
    git("clone", git.origin, box.user / "shop")
    box.add("job", "--manual", "--on", "laptop", "--workspace", box.user / "shop", "--", "pwd")
    assert "there is no clone of" in box.run("job", code=None)["reason"]
    git("clone", git.origin, laptop.user / "src/work/store")
    laptop.configure('[fleet]\nroots = ["~/src"]')
    eventually(lambda: box.run("job", code=None)["status"] == "succeeded")
    assert box.quick("logs", "job").stdout == f"{laptop.user}/src/work/store\n"
    assert exports_agree(box, laptop)
    laptop.quick("schedule", "edit", "job", "--on", "box")
    assert box.run("job")["status"] == "succeeded" and box.show("job")["workspace"] == f"{box.user}/shop"


def test_a_workspace_is_edited_on_a_device_that_has_its_clone_elsewhere_or_none(fleet, git):
    box, laptop = fleet.awake("laptop")
    git("clone", git.origin, box.user / "shop")
    (box.user / "shop/sub").mkdir()
    box.add("job", "--manual", "--on", "box", "--workspace", box.user / "shop", "--", "pwd")

    assert "there is no clone of" in laptop.quick("schedule", "edit", "job", "--cwd", "~/shop/sub").stderr
    box.run("job")
    assert box.quick("logs", "job").stdout == f"{box.user}/shop/sub\n"
    assert box.show("job")["workspace"] == f"{box.user}/shop"
    assert "to fleet.roots in" in laptop.refusal("schedule", "edit", "job", "--on", "laptop")

    git("clone", git.origin, laptop.user / "src/store")
    (laptop.user / "src/store/sub").mkdir()
    laptop.configure('[fleet]\nroots = ["~/src"]')
    assert laptop.quick("schedule", "edit", "job", "--on", "laptop").stderr == ""
    eventually(lambda: box.run("job", code=None)["status"] == "succeeded")
    assert box.quick("logs", "job").stdout == f"{laptop.user}/src/store/sub\n"


def test_a_repo_is_kept_warm_and_each_run_has_a_fresh_worktree(fleet, git):
    box, laptop = fleet.awake("laptop")
    box.add(
        "job", "--manual", "--on", "laptop", "--repo", git.origin, "--command", "cat price; ls; touch litter"
    )
    assert "ran on laptop" in box.refusal("run", "diff", box.run("job")["id"])
    (git.origin / "price").write_text("2")
    git("-C", git.origin, "commit", "-am", "Two")
    box.run("job")
    assert (
        box.quick("logs", "job").stdout.startswith("2price\n")
        and "litter" not in box.quick("logs", "job").stdout
    )
    assert exports_agree(box, laptop)
    box.quick("schedule", "edit", "job", "--repo", fleet.folder / "gone.git")
    assert box.run("job", code=None)["reason_code"] == "no_device"
    assert "--repo goes with --on" in box.refusal("add", "--manual", "--repo", git.origin, "--", "ls", code=2)
