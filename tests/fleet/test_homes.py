"""Homes that leave and join again, share ids, lose their files or are copied."""

import shutil
import subprocess
import threading
from contextlib import closing

import pytest

from tests.support.desktop import desktop
from tests.support.waiting import eventually
from ys.daemon.scheduler import Scheduler
from ys.fleet import claim
from ys.keeper.starter import Starter
from ys.store.home import Home


def names(device):
    return sorted(each["name"] for each in device.json("list"))


def problems(device):
    return [each for each in device.json("status", code=None)["attention"] if each["kind"] == "fleet"]


def join_again(fleet, device, *flags):
    device.quick("fleet", "leave")
    device.quick("fleet", "join", fleet.invite(device.name, "--scope", "read,run,edit", *flags))


def test_a_schedule_that_left_the_fleet_stays_through_joining_again(fleet):
    laptop = fleet.join("laptop")
    laptop.add("mine", "--every", "1h", "--on", "any", "--command", fleet.job)
    laptop.quick("edit", "mine", "--unset", "on")
    due = laptop.show("mine")["next"][0]
    join_again(fleet, laptop)
    laptop.add("other", "--manual", "--", "true")
    laptop.start()
    assert names(laptop) == ["mine", "other"] and fleet.skip_to(laptop, "mine") == due
    eventually(lambda: fleet.ran() == [("laptop", due)])


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_old_copy_brings_back_a_schedule_that_was_shared_and_removed(fleet, by_hand):
    box = fleet.box
    box.add("job", "--every", "1h", "--command", fleet.job)
    saved = box.file.read_text()
    box.start()
    box.quick("edit", "job", "--on", "any")
    box.quick("rm", "job", "--yes")
    box.file.write_text(saved) if by_hand else box.quick("schedule", "import", "-", input=saved)
    box("daemon", "start")
    box.sync()
    due = fleet.skip_to(box, "job")
    eventually(lambda: fleet.ran() == [("box", due)])


def test_a_local_schedule_is_not_lost_to_a_shared_one_with_its_id(fleet):
    box, laptop = fleet.awake("laptop")
    box.add("job", "--manual", "--cwd", "/", "--command", fleet.job)
    laptop.quick("schedule", "import", "-", input=box.file.read_text())
    box.quick("edit", "job", "--on", "box")
    assert laptop.run("job")["device"] is None and fleet.ran()[0][0] == "laptop"
    assert "has the same id" in laptop.refusal("edit", "job", "--on", "any")
    [problem] = eventually(lambda: problems(laptop))
    laptop.program = ["/bin/sh", "-c"]
    (laptop.work / "saved.json").write_text("the user's own")
    laptop(problem["fix"].replace("ys rm", "ys rm --yes"))
    assert (laptop.work / "saved.json").read_text() == "the user's own"
    eventually(lambda: not problems(laptop))
    assert names(laptop) == ["job", "job-here"]


def test_a_device_that_joins_again_sees_the_open_runs_of_others(fleet):
    box, laptop = fleet.awake("laptop")
    gate, line = fleet.gate()
    box.add("long", "--manual", "--on", "box", "--command", line)
    box.add("train", "--manual", "--on", "tag:gpu", "--command", fleet.job)
    box.quick("run", "long")
    box.quick("run", "train")
    laptop.running("long")
    join_again(fleet, laptop, "--tag", "gpu")
    assert laptop.statuses("long") == ["running"]
    assert laptop.settled("train")[0]["status"] == "succeeded"
    gate.touch()
    assert laptop.settled("long")[0]["status"] == "succeeded"


def test_a_follower_does_not_leave_the_fleet_for_a_device_that_may_not_run_it(fleet):
    laptop = fleet.join("laptop")
    laptop.add("lead", "--manual", "--on", "any", "--", "true")
    laptop.add("follow", "--after", "lead", "--on", "box", "--", "true")
    assert "ys schedule edit follow --on laptop" in laptop.refusal("edit", "lead", "--unset", "on")
    laptop.quick("edit", "follow", "--on", "any")
    laptop.quick("edit", "lead", "--unset", "on")
    assert (names(laptop), names(fleet.box)) == (["follow", "lead"], [])


@pytest.mark.parametrize("fate", ["damaged", "gone"])
def test_losing_its_key_is_told_and_mended_by_joining_again(fleet, fate):
    laptop = fleet.join("laptop")
    laptop.add("job", "--every", "1h", "--on", "laptop", "--command", fleet.job)
    file = laptop.home / "fleet/device.json"
    file.write_text("{") if fate == "damaged" else file.unlink()
    with desktop() as screen:
        laptop.env["DBUS_SESSION_BUS_ADDRESS"] = screen.address
        laptop.configure("[notify]")
        laptop("daemon", "start")
        eventually(lambda: [title for title, _ in screen.messages] == ["ys cannot reach its fleet"])
    assert f"device.json is {fate}" in problems(laptop)[0]["problem"]
    if fate == "damaged":
        laptop.quick("fleet", "leave", "--force")
    fleet.box.quick("fleet", "revoke", "laptop")
    laptop.quick("fleet", "join", fleet.invite("laptop"))
    assert laptop.run("job")["device"] == "laptop" and not problems(laptop)


def test_a_copy_of_a_home_stays_out_while_the_original_is_at_work(fleet):
    laptop, copy = fleet.join("laptop"), fleet.home("copy")
    gate, line = fleet.gate()
    laptop.add("job", "--manual", "--on", "laptop", "--cwd", "/", "--command", line)
    shutil.rmtree(copy.home)
    subprocess.run(["cp", "-a", laptop.home, copy.home], check=True)
    laptop.start()
    fleet.box.quick("run", "job")
    fleet.box.running("job")
    copy("daemon", "start")
    assert "Another copy of this home" in eventually(lambda: problems(copy))[0]["problem"]
    gate.touch()
    assert fleet.box.settled("job")[0]["status"] == "succeeded"
    laptop("daemon", "stop")
    fleet.advance(60)
    fleet.box.run("job")
    assert [device for device, _ in fleet.ran()] == ["laptop", "copy"]


def test_a_runs_output_is_sent_though_state_db_is_lost_meanwhile(fleet):
    box, laptop = fleet.box, fleet.join("laptop")
    gate, line = fleet.gate()
    box.add("job", "--manual", "--on", "laptop", "--command", f"{line}; echo done")
    laptop.start()
    box.quick("run", "job")
    eventually(fleet.ran)
    laptop("daemon", "stop")
    for file in laptop.home.glob("state.db*"):
        file.unlink()
    laptop.start()
    gate.touch()
    eventually(lambda: box.quick("logs", "job", code=None).stdout == "done\n")


def test_the_hourly_tidying_spares_a_claim_that_is_on_its_way(fleet, monkeypatch):
    box, is_prepared, go_on = fleet.box, threading.Event(), threading.Event()
    box.add("job", "--manual", "--on", "box", "--command", fleet.job)
    box.quick("run", "job")
    begin = claim.begin

    def slowly(ctx, *more):
        if ctx.starts:
            is_prepared.set()
            go_on.wait(30)
        return begin(ctx, *more)

    monkeypatch.setattr(claim, "begin", slowly)
    for name, value in box.env.items():
        if name != "LD_PRELOAD":
            monkeypatch.setenv(name, value)
    with closing(Scheduler(Home(str(box.home)), Starter(box.env), lambda: None)) as scheduler:
        scheduler.run(beat=False)
        assert is_prepared.wait(30)
        scheduler.run(beat=True)
        go_on.set()
        eventually(fleet.ran)
