"""The agent, against a stand-in for launchctl."""

import os
import plistlib

import pytest

from ys.errors import Refused
from ys.service.launchd import Launchd

DOMAIN = f"gui/{os.getuid()}"
TARGET = f"{DOMAIN}/local.ys.daemon"

# As on a Mac, an agent lingers for a moment after bootout, and cannot be loaded while it does.
LAUNCHCTL = """#!/bin/sh
PATH=/usr/bin:/bin; cd "$HOME"; echo "$*" >> calls
case $1 in
  print) if [ -e leaving ]; then rm leaving loaded; else [ -e loaded ] || exit 113; fi ;;
  bootout) touch leaving ;;
  bootstrap) if [ -e loaded ] || [ -e denied ] || [ ! -f "$3" ]
    then echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; fi; touch loaded ;;
esac
"""


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "launchctl").write_text(LAUNCHCTL)
    (tmp_path / "launchctl").chmod(0o755)
    return Launchd({"HOME": str(tmp_path), "PATH": str(tmp_path)})


@pytest.fixture
def calls(tmp_path):
    """The calls since it was last asked, but for those that only look."""

    def take():
        lines = (tmp_path / "calls").read_text().splitlines()
        (tmp_path / "calls").write_text("")
        return [line for line in lines if line != f"print {TARGET}"]

    return take


def test_the_plist(agent, tmp_path):
    awkward = "/a b/<%> $x & 'é\""
    agent.install([f"{awkward}/ys"], awkward)
    assert agent.path == tmp_path / "Library/LaunchAgents/local.ys.daemon.plist"
    assert agent.path.stat().st_mode & 0o777 == 0o644
    assert (tmp_path / "Library/Logs/ys.log").stat().st_mode & 0o777 == 0o600
    assert plistlib.loads(agent.path.read_bytes()) == {
        "Label": "local.ys.daemon",
        "ProgramArguments": [f"{awkward}/ys", "daemon"],
        "EnvironmentVariables": {
            "PATH": "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "YS_HOME": awkward,
        },
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ProcessType": "Interactive",
        "AbandonProcessGroup": True,
        "StandardOutPath": f"{tmp_path}/Library/Logs/ys.log",
        "StandardErrorPath": f"{tmp_path}/Library/Logs/ys.log",
    }


def test_the_calls_from_install_to_uninstall(agent, calls):
    load, unload = [f"enable {TARGET}", f"bootstrap {DOMAIN} {agent.path}"], [f"bootout {TARGET}"]
    agent.install(["/bin/sh"], None)
    assert (calls(), agent.active()) == (load, True)
    agent.install(["/bin/sh"], None)
    assert calls() == unload + load
    agent.start()
    assert calls() == [f"kickstart {TARGET}"]
    agent.stop()
    assert (calls(), agent.active()) == (unload, False)
    agent.start()
    assert calls() == load
    agent.uninstall()
    agent.uninstall()
    assert (calls(), agent.path.exists()) == (unload, False)


def test_a_refusal_comes_with_its_fix(agent, tmp_path):
    (tmp_path / "denied").touch()
    with pytest.raises(Refused, match=r"Bootstrap failed: 5: Input/output error\. Log in at the Mac"):
        agent.install(["/bin/sh"], None)


def test_the_service_is_not_taken_from_another_home(agent, calls):
    agent.install(["/bin/sh"], "/my home")
    before, _ = agent.path.read_text(), calls()
    with pytest.raises(Refused, match="`ys --home '/my home' service uninstall`"):
        agent.install(["/bin/sh"], None)
    assert (agent.path.read_text(), calls()) == (before, [])


def test_a_linked_file_stays_a_link(agent, tmp_path):
    agent.path.parent.mkdir(parents=True)
    agent.path.symlink_to(tmp_path / "dotfiles.plist")
    agent.install(["/bin/sh"], None)
    assert "/bin/sh" in (tmp_path / "dotfiles.plist").read_text()


def test_advice(agent):
    agent.install(["/bin/sh"], None)
    assert agent.advice() == []
    agent.install(["/gone/ys"], None)
    assert agent.advice() == [
        ("The service starts '/gone/ys', which is no longer there.", "Run `ys service install`.", True)
    ]


def test_an_agent_that_is_throttled_is_pointed_out(agent):
    agent.install(["/bin/sh"], None)
    agent.path.write_text(agent.path.read_text().replace("Interactive", "Standard"))
    [advice] = agent.advice()
    assert "throttles" in advice.message and advice.fix == "Run `ys service install`."
