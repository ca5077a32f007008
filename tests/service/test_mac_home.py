"""On macOS, a shell that has the XDG variables and a service that has not use one home."""

import os
import sys
from unittest.mock import patch

import pytest

from ys.app.doctor.files import check_folders
from ys.service.launchd import Launchd
from ys.service.manager import installed_for
from ys.store.home import Home


@pytest.fixture
def bare(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    return {"HOME": str(tmp_path)}


@pytest.fixture
def shell(bare, tmp_path):
    return bare | {"XDG_CONFIG_HOME": f"{tmp_path}/.config", "XDG_STATE_HOME": f"{tmp_path}/state"}


@pytest.fixture
def library(tmp_path):
    return tmp_path / "Library/Application Support/ys"


def used(env):
    """The folders in which a command with these variables writes."""
    with patch.dict(os.environ, env, clear=True):
        home = Home(None)
        home.prepare()
    return home.config, home.state


def store(path, text="{}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_new_home_ignores_the_variables(shell, bare, library):
    assert used(shell) == used(bare) == (library, library)


@pytest.mark.parametrize("stored", [".config/ys/schedules.json", "state/ys/state.db"])
def test_a_stored_home_is_found_and_then_without_the_variables_too(shell, bare, tmp_path, stored):
    store(tmp_path / stored)
    agent = Launchd(bare)
    store(agent.path, agent.render(["/bin/ys"], None))
    assert installed_for(None, shell) is None
    assert used(shell) == used(bare) == (tmp_path / ".config/ys", tmp_path / "state/ys")
    assert installed_for(None, shell) and installed_for(None, bare)


def test_of_two_stored_homes_neither_is_hidden_and_doctor_says_so(shell, bare, library, tmp_path):
    store(tmp_path / ".config/ys/schedules.json")
    store(library / "schedules.json")
    assert (used(shell)[0], used(bare)[0]) == (tmp_path / ".config/ys", library)
    with patch.dict(os.environ, shell, clear=True):
        assert any("two homes" in finding.message for finding in check_folders(Home(None)))
    (library / "schedules.json").unlink()
    assert used(shell) == used(bare)
