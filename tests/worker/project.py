"""A git repository with smoke tests, and the workflows and stand-in programs that go with it."""

import json
import subprocess
import textwrap

from tests.support.quick import QuickYs
from tests.support.waiting import need

IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "test"), ("EMAIL", "test@example.org"))
}
PASSES = "steps: [{id: ok, action: shell, line: 'echo ran >> ran'}]"
PULL = '{"number": 12, "url": "https://example.org/pull/12", "title": "Add a cart", "state": "OPEN"}'


class Inline:
    """The same `ys` within this process, for what starts no run. Gives its JSON, or a refusal's words."""

    def __init__(self, ys):
        self.ys, self.stderr = ys, ""

    def __call__(self, *arguments, cwd=None, refused=False):
        words = list(arguments)
        words.insert(words.index("--") if "--" in words else len(words), "--json")
        done = QuickYs.__call__(self.ys, *words, code=None, cwd=cwd)
        self.stderr = done.stderr
        assert done.stderr.startswith("Error: ") == refused, done
        return done.stderr.removeprefix("Error: ") if refused else json.loads(done.stdout)


class Project:
    def __init__(self, ys):
        need("git")
        self.ys, self.root, self.bin = ys, ys.work, ys.user / "bin"
        self.bin.mkdir()
        ys.env |= IDENTITY | {"PATH": f"{self.bin}:{ys.env['PATH']}"}
        self.git("init", "-qb", "main")
        (self.root / "src").mkdir()
        (self.root / "src" / "cart.txt").write_text("one\n")
        self.commit()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.root, env=self.ys.env, text=True).strip()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-qm", "More")
        return self.git("rev-parse", "HEAD")

    def worktree(self, name, branch):
        self.git("worktree", "add", "-qb", branch, f"../{name}")
        return self.root.parent / name

    def test(self, id, body=PASSES, name=None):
        path = self.root / ".yardsort" / "tests" / (name or f"{id}.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"id: {id}\n{textwrap.dedent(body)}\n")
        return path

    def workflow(self, id, body=PASSES):
        path = self.ys.user / f"{id}.yaml"
        path.write_text(f"id: {id}\n{textwrap.dedent(body)}\n")
        return path

    def approve(self, *arguments, **options):
        code, shown = self.ys.on_terminal("approve", *arguments, typed="y\n", **options)
        assert code == 0 and "Approved" in shown, shown
        return shown

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def configure(self, settings):
        self.ys.configure(f'[projects."{self.root}"]\n{settings}\n')
