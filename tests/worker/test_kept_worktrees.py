"""`ys run diff`, `ys run apply` and `ys workspace clean`, in real git repositories."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from tests.worker.project import IDENTITY
from ys import BadValue, Client, Conflict, Refused

EVERY_KIND = r"""
echo committed > committed; git add .; git commit -qm 'By the run'
echo staged > staged; git add staged; echo two >> src/cart.txt
printf '\0\1\377' > blob; printf 'caf\351\r\n' > latin; echo odd > "$(printf -- '-a\tb\n*é')"
ln -s nowhere link; echo '*.log' > .gitignore; echo noise > build.log
"""
ODD = "-a\tb\n*é"
CHANGED = [ODD, ".gitignore", "blob", "committed", "latin", "link", "src/cart.txt", "staged"]


@pytest.fixture
def run(ys, shop, inline):
    """Run a shell line in a fresh worktree, and give the run's id and the worktree."""

    def run(line):
        inline("schedule", "add", "--name", "s", "--replace", "--command", line, "--manual", "--worktree")
        entry = inline("run", "show", ys.run("s")["id"])
        return entry["id"], entry["worktree"] and Path(entry["worktree"])

    return run


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_a_diff_has_every_kind_of_work_and_changes_nothing(ys, shop, inline, run):
    id, kept = run(EVERY_KIND)
    before = contents(kept, shop.root)
    diff = inline("run", "diff", id[:6])
    assert [each["path"] for each in diff["files"]] == CHANGED
    assert [each["subject"] for each in diff["commits"]] == ["By the run"]
    assert diff["commit"] == shop.git("rev-parse", "HEAD")
    assert ys("run", "diff", id, "--name-only").stdout.splitlines() == [r"-a\tb\n*é", *CHANGED[1:]]
    assert {"-\t-\tblob", "1\t0\tsrc/cart.txt"} < set(ys("run", "diff", id, "--stat").stdout.splitlines())
    patch = ys("run", "diff", id, text=False).stdout
    assert os.fsencode(diff["patch"]) == patch
    assert contents(kept, shop.root) == before

    (ys.user / "patch").write_bytes(patch)
    shop.git("apply", "--whitespace=nowarn", ys.user / "patch")
    for name in set(CHANGED) - {"link"}:
        assert (shop.root / name).read_bytes() == (kept / name).read_bytes()


def test_content_does_not_drive_the_terminal(ys, run):
    id, _ = run(r"""printf '\033]0;title\007\033[2Jx\r\n' > "$(printf 'a\033[2J')" """)
    for flags in ([], ["--stat"], ["--name-only"]):
        code, shown = ys.on_terminal("run", "diff", id, *flags, env={"NO_COLOR": "1"})
        assert code == 0 and "\x1b" not in shown and "[2J" in shown


def test_apply_makes_one_branch_and_leaves_a_dirty_checkout_alone(ys, shop, inline, run):
    id, kept = run(EVERY_KIND)
    (shop.root / "src" / "cart.txt").write_text("moved on\n")
    shop.commit()
    (shop.root / "src" / "cart.txt").write_text("unsaved\n")
    for name in IDENTITY:
        del ys.env[name]
    shop.git("config", "user.useConfigOnly", "true")
    before, status = contents(kept, shop.root / "src"), shop.git("-C", kept, "status", "--porcelain")

    made = inline("run", "apply", id)
    branch = f"ys/{id}"
    assert (made["branch"], made["created"], made["project"]) == (branch, True, str(shop.root))
    assert shop.git("rev-parse", f"{branch}~") == shop.git("-C", kept, "rev-parse", "HEAD")
    assert shop.git("diff", "--name-only", "-z", f"main...{branch}").split("\0")[:-1] == CHANGED
    assert shop.git("log", "-1", "--format=%an: %s", branch) == f"ys: Add the changes of run {id} (s)"
    assert inline("run", "apply", id) == made | {"created": False}
    assert contents(kept, shop.root / "src") == before
    assert shop.git("-C", kept, "status", "--porcelain") == status
    assert shop.git("branch", "--show-current") == "main"


def test_work_that_the_files_no_longer_show_is_kept(shop, inline, run):
    id, _ = run(
        "echo lost > left; git add .; git commit -qm Left; git reset -q --hard HEAD~;"
        "echo first > draft; git add .; rm draft;"
        "git update-index --assume-unchanged src/cart.txt; echo hidden > src/cart.txt"
    )
    diff = inline("run", "diff", id)
    assert [each["path"] for each in diff["files"]] == ["draft", "left", "src/cart.txt"]
    assert all(line in diff["patch"] for line in ("+lost", "+first", "+hidden"))
    branch = inline("run", "apply", id)["branch"]
    assert diff["commits"][0]["id"][:12] in inline.stderr
    assert shop.git("show", f"{branch}^2:left", f"{branch}~2:draft").split() == ["lost", "first"]
    assert shop.git("diff", "--name-only", "main", branch) == "src/cart.txt"


def test_a_left_commit_that_is_all_the_work_is_the_branch(shop, inline, run):
    (shop.root / "picked").write_text("x")
    shop.commit()
    shop.git("revert", "--no-edit", "HEAD")
    assert run("git checkout -q HEAD~; git checkout -q -")[1] is None
    id, _ = run("git cherry-pick HEAD~; git checkout -q HEAD~")
    assert shop.git("show", inline("run", "apply", id)["branch"] + ":picked") == "x"


def test_a_merge_in_conflict_is_applied_as_it_stands(shop, inline, run):
    id, _ = run(
        "echo a > src/cart.txt; git commit -qam A; a=$(git rev-parse HEAD); git checkout -q HEAD~;"
        "echo b > src/cart.txt; git commit -qam B; git merge $a; true"
    )
    assert "<<<<<<<" in shop.git("show", inline("run", "apply", id)["branch"] + ":src/cart.txt")


def test_no_branch_is_ever_moved(shop, inline, run):
    id, kept = run("echo new > new")
    main = shop.git("rev-parse", "main")
    for name, words in [
        ("main", "exists already"),
        ("main/x", "is in the way"),
        ("x" * 201, "longer than 200"),
        *((bad, "not a valid name") for bad in ("", "a b", "-f", "HEAD", "@{-1}", "a..b")),
    ]:
        assert words in inline("run", "apply", id, f"--branch={name}", refused=True)
    shop.git("branch", f"ys/{id}")
    first = inline("run", "apply", id)
    assert first["branch"] == f"ys/{id}-2"
    assert inline("run", "apply", id, "--branch", "mine")["commit"] == first["commit"]
    (kept / "later").write_text("x")
    assert inline("run", "apply", id)["branch"] == f"ys/{id}-3" and "has changed since" in inline.stderr
    tips = shop.git("rev-parse", "main", f"ys/{id}", f"ys/{id}-2").split()
    assert tips == [main, main, first["commit"]]


def test_clean_removes_only_what_a_branch_still_holds(ys, shop, inline, run):
    merged, edited, dropped, fresh = runs = [run(f"echo {number} > {number}") for number in range(4)]
    for id, _ in runs[:3]:
        inline("run", "apply", id)
    shop.git("merge", "-q", f"ys/{merged[0]}")
    shop.git("branch", "-qD", f"ys/{merged[0]}", f"ys/{dropped[0]}")
    shop.git("gc", "-q", "--prune=now")
    (edited[1] / "1").write_text("by hand")

    plan = inline("workspace", "clean", "--dry-run")
    assert [(each["run"], each["applied"]) for each in plan["removed"]] == [(merged[0], "main")]
    assert merged[1].exists()
    assert inline("workspace", "clean", "--yes") == plan | {"dry_run": False}
    for (id, kept), words in [(edited, "changed since"), (dropped, "deleted or moved"), (fresh, "not been")]:
        refusal = inline("workspace", "clean", id, refused=True)
        assert words in refusal and "--yes" in refusal and kept.exists()
    assert "was applied as the branch" in inline("run", "diff", merged[0], refused=True)
    assert shop.git("show", inline("run", "apply", dropped[0])["branch"] + ":2") == "2"

    assert ys.on_terminal("workspace", "clean", dropped[0], fresh[0], typed="n\n")[0] == 1
    assert dropped[1].exists() and fresh[1].exists()
    assert ys.on_terminal("workspace", "clean", dropped[0], fresh[0], typed="y\n")[0] == 0
    assert ys("workspace", "clean", edited[0], "--yes").stdout.startswith(f"{edited[0]}\tremoved\t1\t")
    assert len(inline("workspace", "list")) == 1 and not any(kept.exists() for _, kept in runs)


def test_a_nested_repository_never_counts_as_applied(inline, run):
    id, kept = run("echo new > new; git init -q inner; echo x > inner/x")
    inline("run", "apply", id)
    assert "'inner/'" in inline.stderr
    assert inline("workspace", "clean")["kept"][0]["files"] == ["inner/", "new"]
    assert (kept / "inner" / "x").exists()


@pytest.mark.parametrize(
    ("work", "listed"), [("git commit -qm Mine --allow-empty", "lib"), ("touch x", "lib/")]
)
def test_a_branch_that_needs_a_commit_made_in_a_submodule_says_so(ys, shop, inline, run, work, listed):
    shop.git("clone", "-q", ".", ys.user / "lib")
    shop.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", ys.user / "lib")
    shop.commit()
    id, kept = run(f"touch new; git -c protocol.file.allow=always submodule -q update --init; cd lib; {work}")
    assert [each["path"] for each in inline("run", "diff", id)["files"]] == [listed, "new"]
    inline("run", "apply", id)
    assert (f"push it from {kept}/lib" in inline.stderr) == (listed == "lib")


@pytest.mark.parametrize("older_ys", [False, True])
def test_a_run_that_has_been_pruned(ys, shop, inline, run, older_ys):
    id, kept = run("echo new > new; git add .; git commit -qm New")
    forget = ("update-ref", "-d", "refs/worktree/ys-base")
    shop.git("-C", kept, *(forget if older_ys else ("reflog", "expire", "--expire=all", "HEAD")))
    with closing(sqlite3.connect(ys.home / "state.db")) as db, db:
        db.execute("DELETE FROM entries")
    assert inline("run", "diff", id[:5])["files"] == [{"path": "new", "added": 1, "removed": 0}]
    assert inline("run", "apply", id)["commit"] == shop.git("-C", kept, "rev-parse", "HEAD")
    assert inline("workspace", "clean")["removed"][0]["run"] == id and not kept.exists()


def test_what_is_gone_is_named(ys, shop, inline, run):
    (clean, _), (deleted, gone), (orphan, kept) = run("true"), run("touch a"), run("touch b")
    shutil.rmtree(gone)
    for command in (("run", "diff"), ("run", "apply"), ("workspace", "clean")):
        assert "changed nothing" in inline(*command, clean, refused=True)
        assert "has been deleted" in inline(*command, deleted, refused=True)
        assert "There is no run" in inline(*command, "", refused=True)
    shutil.rmtree(shop.root / ".git")
    for command in ("diff", "apply"):
        assert "lost its repository" in inline("run", command, orphan, refused=True)
    assert "lost its repository" in inline("workspace", "clean")["kept"][0]["problem"]
    assert "--yes" in inline("workspace", "clean", orphan, refused=True) and (kept / "b").exists()
    inline("workspace", "clean", orphan, "--yes")
    assert not kept.exists()


def test_a_running_run_can_only_be_read(ys, shop, inline):
    ys.add("s", "--command", "touch begun; sleep 600", "--manual", "--worktree")
    id = ys.json("schedule", "run", "s")["id"]
    eventually(lambda: list(ys.home.glob("worktrees/*/begun")))
    assert inline("run", "diff", id)["files"][0]["path"] == "begun" and "so far" in inline.stderr
    assert "is not over" in inline("run", "apply", id, refused=True)
    assert "is not over" in inline("workspace", "clean", id, "--yes", refused=True)
    assert inline("workspace", "clean") == {"removed": [], "kept": [], "dry_run": False}


def test_the_client(ys, run, monkeypatch):
    id, kept = run("echo new > new")
    monkeypatch.setenv("HOME", str(ys.user))
    workspaces = Client(home=ys.home).workspaces
    assert [(each.run, each.files, each.applied) for each in workspaces.kept()] == [(id, ["new"], None)]
    with pytest.raises(Conflict, match="would lose work"):
        workspaces.clean(id)
    with pytest.raises(BadValue, match="runs must be a string"):
        workspaces.clean([id])
    monkeypatch.setattr("ys.workspace.changes.PATCH_LIMIT", 10)
    with pytest.raises(Refused, match="The patch is larger"):
        workspaces.diff(id)
    assert workspaces.diff(id, patch=False).files[0].added == 1
    assert workspaces.apply(id, branch="night").branch == workspaces.kept()[0].applied == "night"
    assert workspaces.clean().removed[0].path == str(kept) and workspaces.kept() == []
