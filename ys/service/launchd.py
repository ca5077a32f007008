"""The daemon as a launchd agent."""

import os
import plistlib
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from xml.parsers.expat import ExpatError

from ys.errors import Refused
from ys.service.definition import (
    QUERY_TIMEOUT,
    Advice,
    ServiceSpec,
    check_command,
    define,
    launcher_advice,
    refuse_another_home,
    remove,
    run_command,
    user_home,
    write,
)
from ys.store.home import make_private

LABEL = "local.ys.daemon"
PATH = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
UNLOAD_LIMIT = 30
"""launchd kills an agent that takes over 20 seconds to stop."""


class Launchd:
    """The `Manager` for macOS."""

    name = "launchd"

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.path = user_home(env) / "Library/LaunchAgents" / f"{LABEL}.plist"
        self._log = user_home(env) / "Library/Logs/ys.log"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{LABEL}"

    def render(self, launcher: list[str], home: str | None) -> str:
        argv, variables = define(launcher, home, self._env)
        agent = {
            "Label": LABEL,
            "ProgramArguments": argv,
            "EnvironmentVariables": {"PATH": PATH, **variables},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ProcessType": "Interactive",  # any other type throttles the CPU and I/O of jobs
            "AbandonProcessGroup": True,
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def definition(self) -> ServiceSpec | None:
        match self._installed():
            case {"ProgramArguments": [str(), *_] as argv} as agent:
                return ServiceSpec(list(argv), agent.get("EnvironmentVariables", {}))
        return None

    def _installed(self) -> Any:
        with suppress(OSError, ValueError, ExpatError):
            return plistlib.loads(self.path.read_bytes())
        return None

    def check_running(self) -> None:
        self.active()  # launchd always runs, so only launchctl itself can fail

    def install(self, launcher: list[str], home: str | None) -> None:
        refuse_another_home(self.definition(), home, self._env)
        write(self.path, self.render(launcher, home))
        self.stop()
        self._load()

    def uninstall(self) -> None:
        self.stop()
        remove(self.path)

    def start(self) -> None:
        if self.active():
            check_command(["launchctl", "kickstart", self._target], self._env, f"Read why in {self._log}.")
        else:
            self._load()

    def stop(self) -> None:
        if not self.active():
            return
        # bootout may return before the agent has gone, even with an error, and a bootstrap then fails.
        stderr = run_command(["launchctl", "bootout", self._target], self._env).stderr.strip()
        deadline = time.monotonic() + UNLOAD_LIMIT
        while self.active():
            if time.monotonic() > deadline:
                raise Refused(
                    f"launchd did not unload {self._target} within {UNLOAD_LIMIT}s. {stderr}".strip()
                )
            time.sleep(0.1)

    def active(self) -> bool:
        """Say whether the agent is loaded, by the exit code alone: what `print` prints is no interface."""
        return run_command(["launchctl", "print", self._target], self._env, QUERY_TIMEOUT).returncode == 0

    def runs(self, pid: int | None) -> bool:
        return self.active()  # which process it is, only `print` would show

    def provides(self, variable: str) -> bool:
        if (installed := self.definition()) and variable in installed.variables:
            return True
        return bool(run_command(["launchctl", "getenv", variable], self._env, QUERY_TIMEOUT).stdout.strip())

    def advice(self) -> list[Advice]:
        installed = self.definition()
        if installed is None:
            return []
        advice = launcher_advice(installed.argv[0])
        if self._installed().get("ProcessType") != "Interactive":
            advice.append(Advice("launchd throttles the CPU and I/O of jobs.", "Run `ys service install`."))
        return advice

    def protect_log(self) -> None:
        with suppress(OSError):  # an agent that cannot open its log fails to start, and that is reported
            self._log.parent.mkdir(exist_ok=True)
            self._log.touch(0o600)
            make_private(self._log)

    def _load(self) -> None:
        self.protect_log()
        fix = "Log in at the Mac's own screen, and allow ys under Login Items in System Settings."
        check_command(["launchctl", "enable", self._target], self._env, fix)
        check_command(["launchctl", "bootstrap", self._domain, str(self.path)], self._env, fix)
