"""`ys schedule apply`, and the portable export that it reads."""

import errno
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ys
from ys.system.home_paths import with_tildes, without_tildes

PAGE = (Path(__file__).parents[3] / "docs/dotfiles.md").read_text()
TRUE = {"kind": "command", "command": "true"}
TARGET = "target: {kind: command, command: 'true'}"


def entry(name, **settings):
    return {"name": name, "timing": {"daily": "09:00"}, "target": TRUE} | settings


def workflow(id, line="true"):
    return f"id: {id}\nsteps:\n  - {{id: a, action: shell, line: '{line}'}}\n"


def parent(id, child):
    return f"id: {id}\nsteps:\n  - {{id: a, action: workflow, workflow: {child}}}\n"


def runs(id, **more):
    return {"kind": "workflow", "workflow": id, **more}


def outcomes(applied):
    return {each["name"]: each["applied"] for each in applied["schedules"]}


def states(quick, **options):
    return {each["name"]: each["state"] for each in quick.json("schedule", "list", **options)}


def program(folder, name):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text('#!/bin/sh\necho "$0" "$@"\n')
    (folder / name).chmod(0o755)


@pytest.fixture
def apply(quick):
    """Write entries to a file and apply it. Returns the JSON, or with a `code` the error."""

    def run(*entries, flags=(), code=0, file="ys.json", env=None, **keys):
        (quick.work / file).write_text(json.dumps({"schedules": entries, **keys}))
        done = quick("schedule", "apply", file, "--json", *flags, code=code, env=env)
        return done.stderr if code else json.loads(done.stdout) | {"stderr": done.stderr}

    return run


@pytest.fixture
def other(quick, tmp_path):
    """The variables of a second user, with another HOME and another home."""
    (user := tmp_path / "other [user]").mkdir()
    return {"HOME": str(user), "YS_HOME": str(tmp_path / "other"), "PATH": f"{user}/bin:{quick.env['PATH']}"}


def test_a_second_home_gets_the_same_schedules_and_runs_its_own_programs(ys, tmp_path):
    user = tmp_path / "bob"
    first = {"PATH": f"{ys.user}/bin:{ys.env['PATH']}"}
    second = {"HOME": str(user), "YS_HOME": str(user / "ys"), "PATH": f"{user}/bin:{ys.env['PATH']}"}
    for folder in (ys.user, user):
        (folder / "work").mkdir(parents=True)
        program(folder / "bin", "save")
    words = ["save", f"{ys.user}/work", f"--to={ys.user}/saved", "~/remote", f"{ys.user}2"]
    ys("schedule", "add", "--name", "backup", "--daily", "2am", "--", *words, env=first, cwd=ys.user / "work")
    ys("schedule", "add", "--name", "then", "--after", "backup", "--command", "true", cwd=ys.user)
    exported = ys("schedule", "export", "--portable").stdout
    argv = ["save", "~/work", "--to=~/saved", "\\~/remote", f"{ys.user}2"]
    assert json.loads(exported)["schedules"] == [
        entry("backup", timing={"daily": "02:00"}, target={"kind": "command", "argv": argv}, cwd="~/work"),
        entry("then", timing={"after": ["backup"]}, cwd="~"),
    ]
    assert not ys.json("schedule", "apply", "-", input=exported)["changed"]

    ys("schedule", "apply", "-", input=exported, env=second)
    assert ys("schedule", "export", "--portable", env=second).stdout == exported
    ran = ys("schedule", "run", "backup", "--wait", env=second | {"PATH": ys.env["PATH"]})
    assert ran.stdout == f"{user}/bin/save {user}/work --to={user}/saved ~/remote {ys.user}2\n"


def test_every_kind_of_path_moves_with_the_home_folder(quick, other):
    for user in (quick.user, Path(other["HOME"])):
        (user / "in").mkdir()
        (user / "job.env").touch(mode=0o600)
        program(user / "bin", "shell")
    home = quick.user
    quick(
        *("schedule", "add", "--name", "all", "--watch", f"{home}/in/*.csv", "--cwd", home / "in"),
        *("--env-file", home / "job.env", "--wait-for", f"path:{home}/in", "--shell", home / "bin/shell"),
        *("--env", f"REPO={home}/r", "--env", f"MANPATH=/usr/man:{home}/man", "--command", "true"),
    )
    exported = quick("schedule", "export", "--portable")
    assert str(home) not in exported.stdout and not exported.stderr
    quick("schedule", "apply", "-", input=exported.stdout, env=other)
    there, home = quick.json("schedule", "show", "all", env=other), other["HOME"]
    assert (there["state"], there["env"]) == ("on", {"REPO": f"{home}/r", "MANPATH": f"/usr/man:{home}/man"})
    assert there["timing"]["watch"] == [home.replace("[", "[[]") + "/in/*.csv"]
    assert quick("schedule", "export", "--portable", env=other).stdout == exported.stdout


@given(st.lists(st.lists(st.sampled_from(["~", "\\", "/", "=", ":", "a", str(Path.home())])).map("".join)))
def test_arguments_and_variables_survive_the_trip(words):
    settings = {"target": {"argv": words}, "env": {"A": "".join(words), "PATH": ":".join(words)}}
    assert without_tildes(with_tildes(settings)) == settings


def test_an_export_warns_of_what_will_not_travel(quick):
    quick("schedule", "add", "--name", "a", "--manual", "--command", "true")
    line = f"ls {quick.user}/x"
    quick("schedule", "add", "--name", "b", "--after", "a", "--env", "API_TOKEN=t", "--command", line)
    done = quick("schedule", "export", "B", "--portable")
    assert [each["name"] for each in json.loads(done.stdout)["schedules"]] == ["b"]
    for words in ("'a', which is not exported", "still spells out your home", "API_TOKEN looks like"):
        assert words in done.stderr
    assert "no schedule 'x'" in quick("schedule", "export", "x", code=1).stderr


def test_the_examples_of_the_page_and_the_help_apply(quick):
    text = re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]
    (file := quick.work / "ys.yaml").write_text(text)
    quick("schedule", "apply", "ys.yaml")
    assert [each["name"] for each in quick.stored()] == ["prune", "backup", "greet"]
    assert set(states(quick).values()) == {"on"} and file.read_text() == text

    file.write_text(text.replace("{daily: 02:00}", "{daily: 03:30}\n    timeout: 1h"))
    shown = quick.json("schedule", "apply", "ys.yaml", "--dry-run")
    documented = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.S)[1])
    assert shown.keys() == documented.keys() and shown["workflows"] == documented["workflows"]
    assert shown["schedules"][1].keys() == documented["schedules"][0].keys()
    done = quick("schedule", "apply", "ys.yaml")
    assert f"$ ys schedule apply ys.yaml\n{done.stdout}{done.stderr.splitlines()[0]}\n" in PAGE

    example = re.search(r"A file:\n(.*?)\n\n", quick("schedule", "apply", "--help").stdout, re.S)[1]
    assert outcomes(quick.json("schedule", "apply", "-", input=example)) == {
        "backup": "changed",
        "report": "added",
    }


def test_yaml_values_mean_what_they_say(quick):
    text = """
    schedules:
      - name: 2027
        enabled: no
        timing: {daily: 12:30, start: 2099-01-05, on_start: true}
        target: {kind: command, argv: [echo, 010, 1.10, no, 1e3, 0x1F, 12:30]}
        env: {on: off, DAY: 2027-01-05, EMPTY: ""}
        attempts: 03
      - name: no
        timing: {hourly: 08}
        target: {kind: test, test: t, inputs: {a: 1.10, b: 3, c: no, d: [1, "2"], e: true}}
    """
    quick("schedule", "apply", "-", input=text)
    first, second = quick.stored()
    assert (first["name"], first["enabled"], first["attempts"]) == ("2027", False, 3)
    assert first["timing"] == {"daily": "12:30", "start": "2099-01-05T00:00:00", "on_start": True}
    assert first["target"]["argv"] == ["echo", "010", "1.10", "no", "1e3", "0x1F", "12:30"]
    assert first["env"] == {"on": "off", "DAY": "2027-01-05", "EMPTY": ""}
    assert (second["name"], second["timing"]) == ("no", {"hourly": 8})
    assert second["target"]["inputs"] == {"a": "1.10", "b": 3, "c": "no", "d": [1, "2"], "e": True}


GOOD = f"schedules:\n- {{name: good, timing: {{manual: true}}, {TARGET}}}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty. It needs a list under `schedules`"),
        ("schedules:\n", "has no schedules"),
        ("- name: a\n", "has no schedules"),
        (GOOD + "workflow: []", "Did you mean 'workflows'?"),
        (GOOD + "version: 2", "Upgrade ys"),
        (GOOD + "- just text", "line 3: It must be a set of keys"),
        (GOOD + f"- {{name: GOOD, timing: {{manual: true}}, {TARGET}}}", "same name"),
        (GOOD + f"- {{name: a, daily: '02:00', {TARGET}}}", "line 3, 'a': daily is at the wrong level"),
        (GOOD + f"- {{name: a, timing: {{manual: true, timeout: 1h}}, {TARGET}}}", "beside name"),
        (GOOD + "- {name: a, timing: {manual: true}, target: {command: x}}", "needs a kind"),
        (GOOD + "- {name: a, timing: {manual: true}, target: {kind: sh}}", "'sh' is not a kind"),
        (GOOD + f"- {{name: a, timing: {{every: 1M}}, {TARGET}}}", "minutes or months"),
        (GOOD + f"- {{name: a, timing: {{manual: true}}, atempts: 2, {TARGET}}}", "mean 'attempts'?"),
        (GOOD + f"- {{name: a, timing: {{manual: true}}, cwd: ~, {TARGET}}}", 'Write "~"'),
        (GOOD + f"- {{name: a, name: b, timing: {{manual: true}}, {TARGET}}}", "given twice"),
        (GOOD + f"- {{name: a, timing: {{after: god}}, {TARGET}}}", "Did you mean 'good'?"),
        (GOOD + f"- {{name: a, timing: {{after: a}}, {TARGET}}}", "a after a"),
        (GOOD + "workflows: [tidy.yaml]", "as in {file: tidy.yaml}"),
        (GOOD + "workflows: [{file: gone.yaml}]", "cannot be read"),
        (GOOD + "workflows: ['id: w']", "workflow 1:1:1: a workflow needs 'steps'"),
        (GOOD + f"workflows: {json.dumps([workflow('code-review')])}", "built-in"),
        (GOOD + f"workflows: {json.dumps([parent('a', 'b'), parent('b', 'a')])}", "a -> b -> a"),
        (GOOD + f"workflows: {json.dumps([parent('a', 'b')])}", "neither in the file nor stored"),
        ('{"schedules": [], "schedules": []}', "'schedules' twice"),
        ('{"schedules": [\n],}', "line 2"),
        pytest.param(GOOD + "#" * 2**20, "limit of 1 MiB", id="large"),
        pytest.param(GOOD + f"workflows: {['a:'] * 1001}", "limit of 1,000", id="many workflows"),
        pytest.param(json.dumps({"schedules": [], "workflows": ["a:" * 2**19] * 9}), "8 MiB", id="long ones"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(quick, text, words):
    assert words in quick("schedule", "apply", "-", input=text, code=2).stderr
    assert not quick.file.exists() and not (quick.home / "workflows").exists()


def test_a_repeat_writes_nothing_even_from_another_shell(quick, apply):
    rule = {"rrule": "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9"}
    entries = [entry("a", timing=rule), entry("b", timing={"after": "A"}, cwd="~"), entry("c", enabled=False)]
    entries.append(entry("past", timing={"at": "2020-01-01 09:00"}))
    assert apply(*entries, flags=["--dry-run"])["changed"] and not quick.file.exists()
    assert set(outcomes(apply(*entries)).values()) == {"added"}
    before = quick.file.read_bytes(), quick.file.stat().st_ino
    assert not apply(*entries, env={"PATH": "/bin"})["changed"]
    for flags in ([], ["--portable"]):
        assert not quick.json("schedule", "apply", "-", input=quick("schedule", "export", *flags).stdout)[
            "changed"
        ]
    assert (quick.file.read_bytes(), quick.file.stat().st_ino) == before
    assert "own schedules.json" in quick("schedule", "apply", quick.file, code=2).stderr


def test_changes_are_listed_with_secrets_masked(quick, apply):
    def secret(word):
        target = {"kind": "command", "argv": ["echo", f"https://me:{word}@example.org"]}
        return entry("a", env={"API_TOKEN": word}, ping=f"https://example.org/{word}", target=target)

    added = apply(secret("hunter2") | {"attempts": 2})
    changed = apply(secret("hunter3"), flags=["--dry-run"])
    url = ["echo", "https://me:***@example.org"]
    assert {each["key"]: (each["old"], each["new"]) for each in changed["schedules"][0]["changes"]} == {
        "target.argv": (url, url),
        "env.API_TOKEN": ("***", "***"),
        "attempts": (2, None),
        "ping": ("https://example.org/***",) * 2,
    }
    shown = quick("schedule", "apply", "ys.json")
    assert "hunter" not in f"{added}{changed}{shown.stdout}{shown.stderr}"
    assert quick.stored()[0]["env"] == {"API_TOKEN": "hunter3"}


def test_a_local_pause_survives_and_the_files_own_does_not(quick, apply):
    apply(entry("mine"), entry("timed"), entry("files", enabled=False), entry("again", enabled=False))
    quick("schedule", "resume", "again")
    quick("schedule", "pause", "mine", "again")
    quick("schedule", "pause", "timed", "--until", "2099-01-01")
    apply(entry("mine", enabled=False))
    applied = apply(*(entry(name, timeout="1h") for name in ("mine", "timed", "files", "again")))
    assert states(quick) == {"mine": "off", "timed": "off", "files": "on", "again": "off"}
    assert "'mine' stays paused" in applied["stderr"]
    assert [each["timeout"] for each in quick.stored()] == ["1h"] * 4
    assert quick.stored()[1]["paused_until"] == "2099-01-01T00:00:00"


def test_what_cannot_run_arrives_off_and_never_breaks_what_works(quick, apply):
    def running(name):
        return entry("a", target={"kind": "command", "argv": [name]})

    (added,) = apply(running("save"))["schedules"]
    assert not added["enabled"] and "not on its PATH" in added["obstacle"]
    assert not apply(running("save"))["changed"]
    program(quick.user / "bin", "save")
    shell = {"PATH": f"{quick.user}/bin:{quick.env['PATH']}"}
    assert apply(running("save"), env=shell)["schedules"][0]["enabled"]
    assert "could no longer run here" in apply(entry("b"), running("svae"), env=shell, code=2)
    assert states(quick) == {"a": "on"}


def test_prune_removes_only_what_this_file_made(quick, apply):
    for name in ("by-hand", "listed"):
        quick("schedule", "add", "--name", name, "--manual", "--command", "true")
    follower = entry("follower", timing={"after": "dropped"})
    apply(*map(entry, ["kept", "dropped", "moved", "listed", "remade"]), follower)
    apply(entry("moved"), entry("others"), file="other.json")
    quick("schedule", "remove", "remade", "--yes")
    quick("schedule", "add", "--name", "remade", "--manual", "--command", "true")
    assert "'dropped' is no longer in ys.json. --prune removes it" in apply(entry("kept"))["stderr"]
    expected = {"kept": "unchanged", "dropped": "removed", "follower": "removed"}
    assert outcomes(apply(entry("kept"), flags=["--prune", "--dry-run"])) == expected
    assert "dropped" in states(quick)
    (quick.work / "link.json").symlink_to("ys.json")
    pruned = apply(entry("kept"), flags=["--prune"], file="link.json")
    assert outcomes(pruned) == expected and "no apply made it" in pruned["stderr"]
    assert states(quick).keys() == {"by-hand", "listed", "kept", "moved", "others", "remade"}
    assert (
        "stdin has none" in quick("schedule", "apply", "-", "--prune", input="schedules: []", code=2).stderr
    )


def test_prune_leaves_no_follower_without_its_leader(quick, apply):
    apply(entry("x"))
    assert "no schedule 'x'" in apply(entry("b", timing={"after": "x"}), flags=["--prune"], code=2)
    quick("schedule", "add", "--name", "mine", "--after", "x", "--command", "true")
    assert "'mine' runs after 'x'" in apply(flags=["--prune"], code=2)
    assert states(quick) == {"x": "on", "mine": "on"}


def test_a_chain_can_be_turned_round_but_not_closed(quick, apply):
    a, b = entry("a", timing={"after": "b"}), entry("b", timing={"after": "a"})
    apply(entry("a"), b)
    assert outcomes(apply(a, entry("b"))) == {"a": "changed", "b": "changed"}
    assert "cycle" in apply(a, b, code=2) and "cycle" in apply(b, code=2)
    assert states(quick) == {"a": "on", "b": "on"}


def test_workflows_travel_with_their_children_and_pins(quick, other):
    texts = [
        workflow("child", "echo 1"),
        workflow("child", "echo 2"),
        parent("top", "child"),
        workflow("unused"),
    ]
    for text in texts:
        (quick.work / "w.yaml").write_text(text)
        quick("workflow", "add", "w.yaml")
    quick("schedule", "add", "--name", "pinned", "--manual", "--workflow", "top@1")
    (quick.work / "w.yaml").write_text(newest := workflow("child", "echo 3"))
    quick("workflow", "add", "w.yaml")
    quick("schedule", "add", "--name", "newest", "--manual", "--workflow", "top")
    exported = quick("schedule", "export", "--portable").stdout
    assert json.loads(exported)["workflows"] == [texts[1], newest, texts[2]]
    assert not quick.json("schedule", "apply", "-", input=exported)["changed"]
    assert "ys schedule apply" in quick("schedule", "import", "-", input=exported, code=2).stderr

    tried = quick.json("schedule", "apply", "-", "--dry-run", input=exported, env=other)
    assert [each["enabled"] for each in tried["schedules"]] == [True, True]
    assert not Path(other["YS_HOME"]).exists()
    quick("schedule", "apply", "-", input=exported, env=other)
    pins = quick.json("schedule", "show", "pinned", env=other)["target"]["pins"]
    assert (Path(other["YS_HOME"]) / f"workflows/child/{pins['child']['version']}.yaml").read_text() == texts[
        1
    ]
    assert not quick.json("schedule", "apply", "-", input=exported, env=other)["changed"]


def test_going_back_to_an_earlier_text_makes_it_the_newest(quick, apply):
    (quick.work / "dots").mkdir()
    for version, line in ((1, "echo a"), (2, "echo b"), (3, "echo a"), (3, "echo a")):
        (quick.work / "dots/w.yaml").write_text(workflow("w", line))
        applied = apply(entry("a", target=runs("w")), workflows=[{"file": "w.yaml"}], file="dots/ys.json")
        assert applied["workflows"][0]["version"] == version
    assert quick.json("workflow", "add", "dots/w.yaml")["version"] == 3


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (runs("w", inputs={"typo": 1}), "'typo' is not an input"),
        (runs("w", version=1), "Leave it out"),
        (runs("w", version=1, pins={"w": {"version": 1, "sha256": "0"}}), "pinned version of 'w'"),
    ],
)
def test_a_refused_schedule_stores_no_workflow(quick, apply, target, words):
    assert words in apply(entry("good"), entry("a", target=target), workflows=[workflow("w")], code=2)
    assert not quick.file.exists() and not (quick.home / "workflows").exists()


def test_a_full_disk_takes_the_workflows_back(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    client, file = ys.Client(home=tmp_path / "home"), tmp_path / "ys.json"
    file.write_text(json.dumps({"schedules": [entry("a", target=runs("w"))], "workflows": [workflow("w")]}))
    with monkeypatch.context() as patch:
        patch.setattr("ys.store.schedule_file.write_atomically", full)
        with pytest.raises(ys.Error, match="No space"):
            client.apply(file)
    assert (client.schedules(), [each.id for each in client.workflows.list()]) == ([], ["code-review"])
    applied = client.apply(file)
    assert (applied.schedules[0].applied, applied.workflows[0].version) == ("added", 1)
    assert json.loads(client.export("a", portable=True)) == {"version": 1, **json.loads(file.read_text())}
