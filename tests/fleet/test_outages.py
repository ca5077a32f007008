"""Devices that sleep or are cut off, and a server that stops, crashes or is restored."""

import shutil
import signal
import time
from contextlib import closing

import pytest

from tests.support.waiting import eventually


def outcome(run):
    return run["status"], run["reason_code"]


def cut_off_while_running(fleet, *flags):
    """Have the laptop start a run and lose its link. Return the gate that ends the run, and both devices."""
    box, laptop = fleet.box, fleet.join("laptop")
    cable = laptop.lay_cable()
    gate, line = fleet.gate()
    box.add("job", "--every", "10m", "--on", "any", *flags, "--command", f"{line}; echo finished")
    laptop.start()
    fleet.skip_to(box, "job")
    eventually(fleet.ran)
    box.start()
    cable.is_cut = True
    fleet.advance(100)
    eventually(lambda: box.history("job")[0]["reason_code"] == "unreachable")
    return gate, box, laptop


def test_a_silent_devices_run_is_never_given_to_another(fleet):
    gate, box, laptop = cut_off_while_running(fleet)
    [run] = box.history("job")
    assert run["status"] == "running" and run["reason"].startswith("laptop is unreachable since")
    assert f"ys run cancel {run['id']} --abandon" in box("status", code=None).stdout
    assert box.show("job")["attention"]
    fleet.skip_to(box, "job")
    eventually(lambda: box.statuses("job") == ["running", "skipped"])
    gate.touch()
    eventually(lambda: laptop.statuses("job")[0] == "succeeded")
    laptop.cable.is_cut = False
    assert box.settled("job", 2)[0]["status"] == "succeeded" and len(fleet.ran()) == 1
    assert eventually(lambda: box.quick("run", "logs", run["id"], code=None).stdout) == "finished\n"
    assert not box.show("job")["attention"]


def test_abandoning_frees_the_schedule_and_a_late_end_is_accepted(fleet):
    gate, box, laptop = cut_off_while_running(fleet)
    [run] = box.history("job")
    assert "--abandon" in box.refusal("run", "cancel", run["id"])
    assert outcome(box.json("run", "cancel", run["id"], "--abandon")) == ("cancelled", "abandoned")
    gate.touch()
    fleet.skip_to(box, "job")
    assert box.settled("job", 2)[1]["device"] == "box"
    laptop.cable.is_cut = False
    eventually(lambda: box.statuses("job") == ["succeeded", "succeeded"])
    assert [device for device, _ in fleet.ran()] == ["laptop", "box"]


@pytest.mark.parametrize("limits", ["--timeout 3m", "--timeout 80s --attempts 2 --retry-delay 1s"])
def test_a_timeout_frees_the_schedule(fleet, limits):
    _, box, laptop = cut_off_while_running(fleet, *limits.split())
    fleet.advance(200)
    assert outcome(box.settled("job")[0]) == ("timed_out", "abandoned")
    box.quick("run", "show", box.history("job")[0]["id"])
    laptop.cable.is_cut = False
    eventually(lambda: laptop.history("job") == box.history("job") or laptop.statuses("job") == ["running"])
    assert len(fleet.ran()) == 1


def test_offline_it_shows_what_it_knew_and_runs_only_its_own(fragile):
    box = fragile.box
    box.add("ours", "--every", "10m", "--on", "any", "--command", fragile.job)
    box.add("mine", "--every", "10m", "--command", fragile.job)
    box.start()
    fragile.postgres.signal(signal.SIGSTOP)
    fragile.advance(601)
    eventually(lambda: fragile.ran("mine"))
    eventually(lambda: box.show("ours")["last_known"])
    listed = box.quick("list")
    assert "ours" in listed.stdout and "as they were last known" in listed.stderr
    assert "cannot be changed until it is back" in box.refusal("schedule", "pause", "ours")
    assert "cannot be reached" in box.refusal("schedule", "run", "ours")
    box.quick("schedule", "edit", "mine", "--description", "Still mine")
    assert "ys fleet status" in box("status", code=None).stdout and not fragile.ran("ours")
    fragile.postgres.signal(signal.SIGCONT)
    assert box.settled("ours")[0]["status"] == "succeeded" and len(fragile.ran("ours")) == 1
    assert (box.show("ours")["last_known"], box.show("ours")["enabled"]) == (False, True)


@pytest.mark.parametrize("is_in_time", [True, False])
def test_a_claim_whose_reply_is_lost_starts_only_within_its_lease(fleet, is_in_time):
    box, laptop = fleet.box, fleet.join("laptop")
    cable = laptop.lay_cable()
    box.add("job", "--every", "10m", "--on", "laptop", "--command", fleet.job)
    laptop.start()
    with fleet.owner() as owner:  # the claim is held up until its reply can be lost
        owner.execute("BEGIN; LOCK ys.entries IN SHARE MODE")
        fleet.skip_to(box, "job")
        eventually(
            lambda: fleet.sql(
                "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'ys.entries'::regclass"
            )
        )
        cable.loses_replies = True
        owner.execute("COMMIT")
    eventually(lambda: fleet.sql("SELECT status FROM ys.entries") == [("running",)])
    if not is_in_time:
        time.sleep(15.5)
    assert not fleet.ran()
    cable.loses_replies = False
    [run] = box.settled("job")
    assert outcome(run) == (("succeeded", None) if is_in_time else ("missed", "lease_expired"))
    assert len(fleet.ran()) == is_in_time


def test_a_device_asleep_in_a_transaction_blocks_nobody(fleet):
    box, laptop = fleet.box, fleet.join("laptop")
    box.add("job", "--every", "10m", "--on", "any", "--command", fleet.job)
    box.start()
    with closing(laptop.connection()) as session:
        session.execute("SET idle_in_transaction_session_timeout = 0; BEGIN")
        [(id, version, state)] = session.execute("SELECT id, version, state FROM ys.schedules")
        change = {"id": id, "version": version, "state": state, "entries": []}
        assert laptop.commit(change, session) is None
        fleet.skip_to(box, "job")
        assert box.settled("job")[0]["status"] == "succeeded"


def test_a_crash_of_the_server_loses_and_doubles_nothing(fragile):
    box, laptop = fragile.awake("laptop")
    gate, line = fragile.gate()
    box.add("job", "--every", "10m", "--on", "any", "--if-running", "queue", "--command", line)
    dues = [fragile.skip_to(box, "job")]
    eventually(fragile.ran)
    dues.append(box.show("job")["next"][0])
    fragile.postgres.crash()
    gate.touch()
    fragile.advance(610)
    fragile.postgres.cluster.start()
    assert [each["status"] for each in laptop.settled("job", 2)] == ["succeeded"] * 2
    assert [due for _, due in fragile.ran()] == dues


def dump(fleet):
    dumped = fleet.postgres.program("pg_dump", "--clean", "--if-exists", fleet.url)
    return lambda: fleet.postgres.program(
        "psql", "--single-transaction", "-v", "ON_ERROR_STOP=1", fleet.url, input=dumped
    )


def copy_of_the_files(fleet, is_own=True):
    cluster, copy = fleet.postgres.cluster, fleet.postgres.folder / "copy"
    cluster.stop()
    fleet.postgres.copy(cluster.data, copy)
    cluster.start()

    def restore():
        if not is_own:  # then only a device that has seen more can tell it from a crash
            fleet.box.quick("list")
            (cluster.folder / "made").unlink()
        cluster.stop()
        shutil.rmtree(cluster.data)
        copy.rename(cluster.data)
        cluster.start()

    return restore


def copy_of_another_servers_files(fleet):
    return copy_of_the_files(fleet, is_own=False)


@pytest.mark.parametrize("back_up", [dump, copy_of_the_files, copy_of_another_servers_files])
def test_a_restored_backup_runs_nothing_again(fragile, back_up):
    box, laptop = fragile.box, fragile.join("laptop")
    box.add("job", "--every", "10m", "--on", "any", "--if-missed", "all", "--command", fragile.job)
    restore = back_up(fragile)
    laptop.start()
    dues = []
    for count in (1, 2):
        dues.append(fragile.skip_to(laptop, "job"))
        laptop.settled("job", count)
    laptop.add("newer", "--daily", "9am", "--on", "any", "--", "true")
    laptop.stop()

    restore()
    box.start()
    eventually(lambda: len(box.history("job")) == 2)
    laptop.start()
    eventually(lambda: box.statuses("job") == ["succeeded"] * 2 and len(box.json("list")) == 2)
    laptop.stop()
    dues.append(fragile.skip_to(box, "job"))
    assert [each["due_at"] for each in box.settled("job", 3)] == dues
    assert fragile.ran() == list(zip(("laptop", "laptop", "box"), dues, strict=True))
