"""ys as users get it: built from the tracked files, and installed far from the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.waiting import need
from tests.web.serving import Web

ROOT = Path(__file__).parents[2]


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(ys, tmp_path):
    need("git")
    copy = tmp_path / "source"
    for name in run("git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def from_wheel(source, env):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source, env=env)  # by way of the sdist
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def from_git(source, env):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *words, cwd=source, env=env)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [from_wheel, pytest.param(from_git, marks=pytest.mark.exhaustive)])
def test_an_installed_ys_fires_a_schedule(ys, source, tmp_path, requirement):
    need("man")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    # A folder named in a .pth file lends its packages, but not its own link to the checkout.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, env = venv / "bin/python", ys.env | {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", "--no-compile")
    run(python, "-m", "pip", "install", *offline, requirement(source, env), env=env)
    shutil.rmtree(source)

    probe = "import ys.steps.library as b; print(b.__file__); print(b.built_in('code-review').decode())"
    place, workflow = run(python, "-c", probe, cwd=ys.work, env=env).split("\n", 1)
    assert Path(place).is_relative_to(packages) and "id: code-review" in workflow
    for page, text in {"ys-schedule-add": "--if-missed", "ys-rules": "OVERLAP", "ys-config": "hosts"}.items():
        assert text in run("man", page, env=env)

    ys.program, ys.env = [venv / "bin/ys"], env
    ys.start()
    ys.add("hello", "--in", "1s", "--command", "echo fired > proof")
    (entry,) = ys.settled("hello")
    assert (entry["status"], ys.lines("proof")) == ("succeeded", ["fired"])
    with Web(ys, "demo", "--web") as web:
        page = web("GET", "/schedules").text
        files = re.findall(r'"(/static/[^"]+)"', page)
        assert "nightly-release" in page and files and all(web("GET", each).ok for each in files)
