"""The real agent CLIs, cut off from the world: a fresh home, a made-up key, and only a stand-in to call."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.agents import stand_in
from tests.support.waiting import need
from ys.core.result import RunResult

AGENTS = ("claude", "codex", "gemini", "opencode")
PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"
URL = f"http://127.0.0.1:{stand_in.PORT}"
KEY = "made-up-key"
DRIVE = [sys.executable, str(Path(__file__).with_name("drive.py"))]
UNSHARE = ["unshare", "--map-root-user", "--net"]

CODEX_CONFIG = f"""
model_provider = "stand_in"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.stand_in]
name = "Stand-in"
base_url = "{URL}/v1"
env_key = "STAND_IN_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 2
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-pro"},
}
OPENCODE_CONFIG = {
    "model": "stand-in/small",
    "provider": {
        "stand-in": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {"small": {}, "large": {"variants": {"medium": {"reasoningEffort": "medium"}}}},
        }
    },
}
SETTINGS = {
    ".codex/config.toml": CODEX_CONFIG,
    ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
    ".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG),
}
ENVIRONMENT = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "STAND_IN_KEY": KEY,
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": KEY,
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "npm_config_offline": "true",  # or OpenCode tries for a minute to fetch its library for plugins
}
TRIES = {"claude": 3, "codex": 3, "gemini": 2, "opencode": 3}
"""How many failing replies end one attempt."""


def rate_limit(seconds):
    """A 429 that asks for a wait, both in the usual header and as Google's API does."""
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
    return {"status": 429, "headers": {"Retry-After": str(seconds)}, "error": {"details": [info]}}


class Island:
    """A network namespace with the stand-in in it. Start anything there as `[*enter, *argv]` with `env`."""

    def __init__(self, folder, pid):
        self.folder, self.home, self.work = folder, folder / "home", folder / "work"
        self.pid, self.log = pid, ""
        self.enter = [shutil.which("nsenter"), f"--target={pid}", "--user", "--net", "--preserve-credentials"]
        path = f"{PROGRAMS}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        self.env = {**ENVIRONMENT, "PATH": path, "HOME": str(self.home), "TMPDIR": str(folder / "tmp")}
        self.work.mkdir()
        (folder / "tmp").mkdir()
        for name, text in SETTINGS.items():
            self.configure(name, text)
        self.script({"say": "Done."})

    def configure(self, name, text):
        """Write a file in the home folder."""
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def script(self, *replies):
        """Set what the API answers from now on, as `stand_in` describes, and forget earlier requests."""
        (self.folder / "replies.json").write_text(json.dumps(replies))
        (self.folder / "requests.jsonl").write_text("")

    def requests(self):
        return [json.loads(line) for line in (self.folder / "requests.jsonl").read_text().splitlines()]

    def run(self, *argv, env=None, **options):
        options = {"cwd": self.work, "capture_output": True, "text": True, "timeout": 150, **options}
        return subprocess.run([*self.enter, *argv], env={**self.env, **(env or {})}, **options)

    def task(self, agent, *replies, prompt="Look around.", env=None, **fields):
        """Run one attempt against these replies, and give its outcome. Its log is in `self.log`."""
        self.script(*replies)
        done = self.run(*DRIVE, json.dumps({"agent": agent, "prompt": prompt, **fields}), env=env)
        self.log = done.stderr
        print(self.log)
        assert done.returncode == 0
        return RunResult(**json.loads(done.stdout))

    def processes(self):
        """The command lines of all that lives in the namespace, the stand-in aside."""
        here, found = os.readlink(f"/proc/{self.pid}/ns/net"), []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                # A sandboxed command has a namespace of its own, but still works in this folder.
                inside = os.readlink(entry / "ns/net") == here or os.readlink(entry / "cwd") == str(self.work)
                if inside and entry.name != str(self.pid):
                    found.append((entry / "cmdline").read_text().replace("\0", " ").strip())
        return found


@contextmanager
def open_island(folder, *agents):
    """Skips the test unless these agents are installed and a namespace can be made."""
    need("node", "unshare", "nsenter")
    for agent in agents:
        if not (PROGRAMS / agent).exists():
            pytest.skip(f"needs {agent}: npm install --no-package-lock --prefix tests/agents")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, which `unshare --map-root-user --net` cannot make here")
    folder.mkdir(parents=True, exist_ok=True)
    argv = [*UNSHARE, sys.executable, "-I", stand_in.__file__, folder]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        yield Island(folder, server.pid)
