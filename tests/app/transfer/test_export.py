import json

import pytest

TRUE = {"kind": "command", "command": "true"}


def document(*entries):
    return json.dumps({"version": 1, "schedules": entries})


def entry(name, **settings):
    return {"name": name, "timing": {"daily": "09:00"}, "target": TRUE} | settings


def outcomes(schedules):
    return {each["name"]: (each["imported"], each["state"]) for each in schedules}


def test_a_rule_keeps_its_phase_and_a_halted_schedule_stays_off(clocked, tmp_path):
    ys, other = clocked, {"YS_HOME": str(tmp_path / "other")}
    ys.add("bins", "--rrule", "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9", "--", "true")
    ys.add("flaky", "--every", "1h", "--pause-after", "1", "--notify", "never", "--", "false")
    ys.start()
    ys.advance(3601)
    assert ys.settled("flaky")[0]["status"] == "failed"
    ys.stop()
    ys.set_clock("2027-01-11T12:00:00+00:00")
    exported, stored = ys("schedule", "export").stdout, ys.file.read_bytes()

    bins, flaky = ys.json("schedule", "import", "-", input=exported, env=other)
    assert (bins["next_at"], flaky["state"]) == ("2027-01-19T09:00:00+00:00", "off")
    for own in (exported, stored.decode()):
        again = ys.json("schedule", "import", "-", input=own)
        assert outcomes(again) == {"bins": ("unchanged", "on"), "flaky": ("unchanged", "off")}
    assert ys.file.read_bytes() == stored


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").strip()])
def test_every_setting_survives_the_trip(schedule, tmp_path, saved):
    rich = entry(
        "Café ☕",
        timing={"weekly": "mon,thu 07:45", "tz": "Asia/Tokyo", "jitter": "1m", "on_start": True},
        enabled=False,
        paused_until="2099-01-01T00:00:00",
        env={"A": 'x\n"y"'},
        stdin="in",
        attempts=3,
        retry_on=[75],
        if_running="queue",
    )
    task = entry("task", target={"kind": "workflow", "workflow": "code-review", "inputs": {"focus": "speed"}})
    schedule("import", "-", input=document(rich, task))
    exported = schedule("export")[0]
    first, second = json.loads(exported)["schedules"]
    assert first.items() >= rich.items() and second.items() >= task.items()
    schedule("import", "-", input=saved(exported), home=tmp_path / "other")
    assert schedule("export", "--json", home=tmp_path / "other")[0] == exported


def test_entries_replace_by_name_and_never_by_id(schedule):
    a, b, _ = schedule.json("import", "-", input=document(entry("a"), entry("b"), entry("c")))
    file = document(
        entry("A", id="elsewhere", timeout="1h"), entry("new", id=b["id"]), entry("b", revision=9)
    )
    expected = {"A": ("changed", "on"), "new": ("added", "on"), "b": ("unchanged", "on")}
    assert outcomes(schedule.json("import", "-", "--dry-run", input=file)) == expected
    assert len(schedule.json("list")) == 3
    changed, new, same = result = schedule.json("import", "-", input=file)
    assert outcomes(result) == expected
    assert (changed["id"], changed["revision"], changed["timeout"]) == (a["id"], 2, "1h")
    assert (same["id"], same["revision"]) == (b["id"], 1) and new["id"] != b["id"]
    assert {each["imported"] for each in schedule.json("import", "-", input=file)} == {"unchanged"}
    assert len(schedule.json("list")) == 4


def test_what_cannot_run_here_arrives_off(schedule, quick):
    prompt = {"kind": "prompt", "prompt_file": "/no/prompt", "agent": "claude"}
    agent = {"kind": "prompt", "prompt": "Look", "agent": "claude"}
    reasons = {
        "Its time has passed": entry("past", timing={"at": "2020-01-01T00:00"}),
        "no time to come": entry("over", timing={"daily": "09:00", "until": "2020-01-01"}),
        "'/no/folder' does not exist": entry("folder", cwd="/no/folder"),
        "'no-program' is not on": entry("program", target={"kind": "command", "argv": ["no-program"]}),
        "'pager' is not a configured": entry("channel", notify_to=["pager"]),
        "'/no/prompt' cannot be read": entry("prompt", target=prompt),
        "claude is not installed": entry("agent", target=agent, path="/no/bin"),
        "no workflow 'tidy'": entry("workflow", target={"kind": "workflow", "workflow": "tidy"}),
        "'/no/shop' does not exist": entry(
            "test", target={"kind": "test", "test": "a"}, workspace="/no/shop"
        ),
    }
    file = document(*reasons.values(), entry("disk", cwd="/no/disk", wait_for=["path:/no/disk"]))
    notes = schedule("import", "-", input=file)[1].splitlines()
    for note, (reason, refused) in zip(notes, reasons.items(), strict=False):
        assert note.startswith(f"'{refused['name']}' is off") and reason in note
    assert [each["name"] for each in schedule.json("list") if each["enabled"]] == ["disk"]
    stored = quick.file.read_bytes()
    schedule("import", "-", input=file)
    assert quick.file.read_bytes() == stored


def test_ones_own_export_changes_nothing_even_where_it_is_faulty(schedule, quick):
    quick.home.mkdir()
    ended = entry("ended", timing={"rrule": "FREQ=DAILY", "until": "2020-01-01"})
    quick.file.write_text(
        written := document(entry("gone", cwd="/no/folder"), entry("newer", colour=1), ended)
    )
    exported, printed = schedule("export")
    assert "'newer' is exported as it is written" in printed
    assert {each["imported"] for each in schedule.json("import", "-", input=exported)} == {"unchanged"}
    assert quick.file.read_text() == written


@pytest.mark.parametrize(
    ("file", "error"),
    [
        (document(entry("a"), entry("b", attempts=9)), "entry 2, 'b': attempts: '9'"),
        (document(entry("a"), entry("b", timing={"cron": "0 25 * * *"})), "entry 2, 'b': timing"),
        (document(entry("a"), entry("A")), "entry 2, 'A': An earlier entry has the same name"),
        (document(entry("a", target={"argv": ["true"]})), "target: It needs a kind. Give one of command,"),
        (document(entry("a", target={"kind": "sh"})), "target: 'sh' is not a kind."),
        (document(entry("a"), 7), "entry 2"),
        (document(entry("a"), {"target": TRUE}), "name: It is missing"),
        ('{"version": 2, "schedules": []}', "Upgrade ys"),
        ('{"schedules": [\n,]}', "line 2, column 1"),
        ("[]", "must have the form"),
    ],
)
def test_an_invalid_file_is_refused_whole(schedule, quick, file, error):
    schedule("import", "-", input=document(entry("kept")))
    stored = quick.file.read_bytes()
    assert error in schedule("import", "-", input=file, code=2)[1]
    assert quick.file.read_bytes() == stored


@pytest.mark.parametrize("version", [1, 1.0, "1"])
def test_the_version_may_be_spelt_as_other_tools_save_it(schedule, quick, version):
    schedule("import", "-", input=json.dumps({"version": version, "schedules": [entry("a")]}))
    assert [stored["name"] for stored in json.loads(quick.file.read_text())["schedules"]] == ["a"]


def test_a_broken_schedules_json_is_not_overwritten(schedule, quick):
    quick.home.mkdir()
    quick.file.write_text("{")
    assert "Nothing was changed" in schedule("import", "-", input=document(entry("a")), code=1)[1]
    assert quick.file.read_text() == "{"


def test_a_capital_m_stays_minutes_and_gets_a_note(schedule):
    written = document(entry("a", timing={"every": "1M"}, timeout="2M"), entry("b", timeout="1H30M"))
    _, notes = schedule("import", "-", input=written)
    assert schedule.json("show", "a")["when"] == "Every minute"
    assert "'a': every: '1M' is ambiguous" in notes and "'a': timeout: '2M'" in notes
    assert notes.count("It is read as minutes.") == 2
