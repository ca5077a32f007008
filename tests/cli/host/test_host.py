import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.waiting import eventually
from ys.cli.host import split_host
from ys.client.remote import for_any_shell

AWKWARD = [
    "",
    " ",
    "it's",
    '"',
    "a\\",
    "\\'",
    "\\\\n",
    "a\nb\n",
    "\r\t",
    "$(touch ran)",
    "`touch ran`",
    "$HOME",
]
AWKWARD += ["!!", "%s%", "*", "~", "{a,b}", "#;&|<>", "\\0471", "写真 🚀", "caf\udce9", "--host", "--", "-x"]


def install(box, script, place=".local/bin/ys"):
    program = box.user / place
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


@pytest.mark.parametrize(
    ("line", "variable", "host", "rest"),
    [
        ("status", "", None, "status"),
        ("status", "box", "box", "status"),
        ("--host=a --home d --new --host b new --host c", "box", "b", "--home d --new new --host c"),
        ("--home --host status", "", None, "--home --host status"),
        ("schedule add -- ssh --host a", "", None, "schedule add -- ssh --host a"),
        ("--host a --version", "", "a", "--version"),
        ("--host a schedule --help", "", "a", "schedule --help"),
        ("--help", "box", None, "--help"),
        ("--host a completion zsh", "box", None, "completion zsh"),
        ("--host", "box", None, "--host"),
    ],
)
def test_what_goes_where(monkeypatch, line, variable, host, rest):
    monkeypatch.setenv("YS_HOST", variable)
    assert split_host(line.split()) == (host, rest.split())


@settings(max_examples=60)
@given(st.binary().filter(lambda data: b"\0" not in data) | st.text("'\"\\$`!%\n 07a").map(str.encode))
def test_any_bytes_survive_the_quoting(data):
    line = for_any_shell("printf %s " + shlex.quote(os.fsdecode(data)))
    assert subprocess.check_output(["/bin/sh", "-c", line]) == data


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish", "tcsh"])
def test_arguments_stdin_and_the_exit_code_pass_whatever_the_login_shell(ys, box, shell):
    box.log_in_with(shell, PATH="/usr/bin:/bin")
    install(box, "printf '%s\\0' \"$@\"; cat; echo aside >&2; exit 42")
    words = ["--home", "~/there", "--newer", "unheard-of", *AWKWARD]
    fed = b"\xff\r\n~.\n"
    done = ys("--host", "box", *words, input=fed, text=False, code=42)
    assert (done.stdout.split(b"\0"), done.stderr) == ([*map(os.fsencode, words), fed], b"aside\n")
    assert not (box.user / "ran").exists()


def test_schedules_move_to_the_other_host(ys, box):
    box.log_in_with("sh", YS_HOST="gone")  # which must not send the command on
    name = "it's $(a) 写真"
    ys.add(name, "--daily", "02:00", "--command", "echo 'a\nb'")
    ys("--host", "box", "schedule", "import", "-", input=ys("schedule", "export").stdout)
    (arrived,) = json.loads(box.file.read_text())["schedules"]
    assert (arrived["name"], arrived["target"]["command"]) == (name, "echo 'a\nb'")
    seen = ys.json("status", env={"YS_HOST": "box"}, code=1)
    assert [each["fix"] for each in seen["attention"]] == ["ys --host box daemon start"]


def test_an_agent_is_refused_there_too(ys, box):
    add = ["--host", "box", "schedule", "add", "--daily", "02:00", "--", "true"]
    # The agent's child has none of its variables, as with an MCP server.
    argv = ["/bin/sh", "-c", 'env -u YS_AGENT "$@"; exit $?', "sh", *ys.program, *add]
    done = subprocess.run(argv, env=ys.env | {"YS_AGENT": "1"}, capture_output=True, text=True, input="")
    assert (done.returncode, box.file.exists()) == (1, False)
    assert "An agent that ys started cannot" in done.stderr
    code, shown = ys.on_terminal("--host", "box", "approve", env={"YS_RUN_ID": "1"})
    assert code == 1 and "inside a run" in shown


def test_a_named_host_and_a_terminal(ys, box):
    ys.configure('[hosts.nas]\ndestination = "box"\nys = "~/my tools/ys"\n[hosts.off]\ndestination = "gone"')
    install(box, 'if [ -t 0 ]; then echo "terminal $NO_COLOR"; else echo pipe; fi', "my tools/ys")
    assert ys("--host", "nas", "status").stdout == "pipe\n"
    code, shown = ys.on_terminal("--host", "nas", "status", env={"NO_COLOR": "1"})
    assert (code, shown.split()) == (0, ["terminal", "1"])
    said = ys("--host", "off", "status", code=1).stderr
    assert "Connection refused" in said and "could not reach 'off'" in said and "ssh gone" in said


def test_a_missing_ys_or_ssh(ys, box):
    ys.configure('[hosts.box]\nys = "/nowhere/ys"')
    assert (
        "'box' has no program '/nowhere/ys'. Install ys there" in ys("--host", "box", "status", code=1).stderr
    )
    assert "needs ssh" in ys("--host", "box", "status", env={"PATH": str(ys.work)}, code=1).stderr


def test_ending_ys_ends_its_ssh(ys, box):
    box.log_in_with("sh", PATH="/usr/bin:/bin")
    install(box, "echo ready; exec cat")
    with ys.spawn("--host", "box", "mcp", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
        eventually(lambda: not ys.processes())


@pytest.mark.parametrize("host", ["-V", "-oPort=1", "", "box -p 22", "a\nb", "named"])
def test_what_is_no_destination_never_reaches_ssh(quick, host):
    quick.configure('[hosts.named]\ndestination = "-V"')
    said = quick("--host", host, "status", code=2, env={"PATH": str(quick.work)}).stderr
    assert "is not a host" in said


def test_completion_stays_here_and_help_stays_light(ys):
    asked = {"_YS_COMPLETE": "bash_complete", "COMP_WORDS": "ys --host box sta", "COMP_CWORD": "3"}
    here = {"YS_HOST": "box", "PATH": str(ys.work)}
    assert ys(env=here | asked).stdout.split() == ["plain,status"]
    ys.program = [sys.executable, "-X", "importtime", "-m", "ys"]
    done = ys("--help", env=here)
    assert "--host DEST" in done.stdout and "ys.app" not in done.stderr
