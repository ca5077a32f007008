"""`ys service` on a Mac, with a stand-in for launchctl, and where there is no service manager."""

import os
import plistlib
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from ys.system.processes import identity

DOMAIN = f"gui/{os.getuid()}"
TARGET = f"{DOMAIN}/local.ys.daemon"

# It starts what the plist says, with the variables that the plist gives.
LAUNCHCTL = f"""#!{sys.executable} -S
import os, pathlib, plistlib, subprocess, sys
os.chdir(os.environ["HOME"])
with open("calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
loaded = pathlib.Path("loaded")
if sys.argv[1] == "print":
    sys.exit(0 if loaded.exists() else 113)
if sys.argv[1] == "bootout":
    os.kill(int(loaded.read_text()), 15)
    loaded.unlink()
if sys.argv[1] == "bootstrap":
    if os.path.exists("denied"):
        sys.exit("Bootstrap failed: 125: Domain does not support specified action")
    agent = plistlib.loads(pathlib.Path(sys.argv[3]).read_bytes())
    env = {{name: os.environ[name] for name in ("HOME", "TEST_OF")}} | agent["EnvironmentVariables"]
    log = open(agent["StandardErrorPath"], "a")
    loaded.write_text(str(subprocess.Popen(agent["ProgramArguments"], env=env, stdout=log, stderr=log).pid))
"""


def pretend(ys, platform):
    """Have `ys` choose its service as on another system. The libraries beneath it must not be fooled."""
    programs = ys.user / "bin"
    programs.mkdir()
    launcher = (
        f"#!{sys.executable}\nimport types\nfrom ys.service import manager\nfrom ys.cli.main import main\n"
        "from ys.notify import desktop\n"
        f"manager.sys = desktop.sys = types.SimpleNamespace(platform={platform!r})\nmain()\n"
    )
    for name, source in (("ys", launcher), ("launchctl", LAUNCHCTL)):
        (programs / name).write_text(source)
        (programs / name).chmod(0o755)
    ys.program, ys.env["PATH"] = [programs / "ys"], str(programs)


def test_launchd_from_install_to_uninstall(ys):
    pretend(ys, "darwin")
    plist = ys.user / "Library/LaunchAgents/local.ys.daemon.plist"
    load, unload = [f"enable {TARGET}", f"bootstrap {DOMAIN} {plist}"], [f"bootout {TARGET}"]

    def calls():
        lines = (ys.user / "calls").read_text().splitlines()
        (ys.user / "calls").unlink()
        return [line for line in lines if not line.startswith("print")]

    ys.start()
    (ys.user / "denied").touch()
    said = ys("service", "install", code=1).stderr
    assert "Log in at the Mac" in said and "schedules still fire" in said
    assert (calls(), plist.exists()) == (load, False)
    detached = ys.json("daemon", "status")["pid"]

    (ys.user / "denied").unlink()
    installed = ys.json("service", "install")
    assert (calls(), identity(detached)) == (load, None)
    assert (installed["manager"], installed["pid"]) == ("launchd", int((ys.user / "loaded").read_text()))
    assert plistlib.loads(plist.read_bytes())["ProgramArguments"] == [str(ys.program[0]), "daemon"]

    ys.stop()
    assert (calls(), identity(installed["pid"])) == (unload, None)
    assert ys.json("daemon", "start")["service"] == "launchd"
    assert calls() == load
    ys("service", "uninstall")
    assert (calls(), plist.exists()) == (unload, False)
    ys("daemon", "status", code=3)


def test_a_mac_is_asked_to_allow_script_editor_and_no_delivery_is_claimed(ys):
    pretend(ys, "darwin")
    (ys.user / "bin/osascript").symlink_to("/bin/true")
    tried = ys("notify", "test")
    assert tried.stdout == "desktop: sent, but not confirmed\n" and "Script Editor" in tried.stderr
    assert ys.json("notify", "test") == [{"channel": "desktop", "delivered": None, "error": None}]
    assert "Script Editor" in ys("service", "install").stderr
    assert "Script Editor" in ys("doctor").stdout

    ys.configure('[notify]\nto = "phone"\n[channels]\nphone = { url = "json://127.0.0.1:1/" }\n')
    assert "Script Editor" not in ys("service", "install").stderr


@pytest.mark.parametrize(
    ("platform", "said"),
    [("linux", "There is no systemd user manager here"), ("freebsd14", "no service for this system")],
)
def test_with_no_service_manager_the_daemon_still_runs(ys, platform, said):
    pretend(ys, platform)
    daemon = ys.start()
    refusal = ys("service", "install", code=1).stderr
    assert said in refusal and "ys daemon start" in refusal
    assert identity(daemon) and not (ys.user / ".config").exists()
    assert said in ys("doctor").stdout


def test_windows_is_pointed_to_wsl(ys):
    ys.program = [sys.executable, "-c", "import os; from ys.cli.main import main; os.name = 'nt'; main()"]
    assert "needs WSL" in ys("service", "install", code=1).stderr


def test_the_log_is_private_when_new_and_when_it_was_there(ys):
    log = ys.home / "daemon.log"
    for _ in ("new", "open to all"):
        ys.start()
        assert log.stat().st_mode & 0o777 == 0o600
        ys.stop()
        log.chmod(0o644)


def test_a_log_that_launchd_made_becomes_private_when_the_daemon_starts(ys):
    pretend(ys, "darwin")
    ys("service", "install")
    ys.stop()
    log = ys.user / "Library/Logs/ys.log"
    log.chmod(0o644)
    at_login = ["launchctl", "bootstrap", DOMAIN, ys.user / "Library/LaunchAgents/local.ys.daemon.plist"]
    subprocess.run(at_login, env=ys.env, check=True)
    eventually(lambda: log.stat().st_mode & 0o777 == 0o600)
