"""Workspaces and fresh worktrees, in real git repositories."""

from pathlib import Path

from tests.agents.fake import ANSWER, FakeAgent
from tests.support.waiting import eventually

DAILY = ("--daily", "9am")


def test_a_workspace_is_named_in_many_ways(ys, shop, inline):
    cart = shop.worktree("new cart", "feature/cart")
    (ys.user / "link").symlink_to(cart)
    listed = [
        (each["name"], each["branch"], each["current"]) for each in inline("workspace", "list", cwd=cart)
    ]
    assert listed == [("local", "main", False), ("new cart", "feature/cart", True)]

    def place(*flags, **options):
        saved = inline("schedule", "add", *DAILY, *flags, "--dry-run", "--", "true", **options)
        return saved["workspace"] and Path(saved["workspace"]), Path(saved["cwd"])

    for typed in ("new cart", "feature/cart", "../new cart", cart / "src", ys.user / "link"):
        assert place("--workspace", typed) == (cart, cart)
    assert place("--workspace", "local", cwd=cart / "src") == (shop.root, shop.root)
    assert place("--workspace", "new cart", "--cwd", "src") == (cart, cart / "src")
    assert place("--worktree", cwd=cart / "src") == (cart, cart / "src")
    assert place(cwd=cart) == (None, cart)
    for flags, words in [
        (("--workspace", "new-cart"), "Did you mean 'new cart'"),
        (("--workspace", "local", "--cwd", cart), "outside the workspace"),
        (("--worktree", "nowhere"), "names no commit"),
        (("--worktree", "--cwd", ys.user), "needs a git checkout"),
    ]:
        assert words in inline("schedule", "add", *DAILY, *flags, "--", "true", refused=True)
    assert "not committed" in inline("schedule", "add", *DAILY, "--worktree", "--", "./new.sh", refused=True)


def test_the_workspace_follows_edits_and_the_same_add_changes_nothing(ys, shop, inline):
    cart = shop.worktree("cart", "cart")
    inline("workflow", "add", shop.workflow("w"))
    add = ("schedule", "add", "--name", "s", "--workflow", "w@1", *DAILY)
    assert inline(*add)["revision"] == inline(*add, cwd=shop.root / "src")["revision"] == 1

    def edited(*flags, **options):
        saved = inline("schedule", "edit", "s", *flags, **options)
        return saved["workspace"] and Path(saved["workspace"]), Path(saved["cwd"])

    assert edited("--cwd", cart / "src") == (cart, cart)
    assert edited("--attempts", "2") == (cart, cart)
    assert edited("--workspace", "local", cwd=ys.user) == (shop.root, shop.root)
    assert edited("--cwd", ys.user) == (ys.user, ys.user)
    assert edited("--cwd", cart / "src", "--command", "true") == (cart, cart / "src")
    assert edited("--workspace", "local") == (shop.root, shop.root / "src")
    assert edited("--unset", "workspace") == (None, shop.root / "src")


def test_an_archived_or_deleted_workspace_runs_nothing(ys, shop, inline):
    cart = shop.worktree("cart", "cart")
    inline("workflow", "add", shop.workflow("w"))
    inline("schedule", "add", "--workflow", "w", "--workspace", "cart", *DAILY)
    assert inline("workspace", "archive", "cart")["archived"]
    assert "archived" in ys.run("w", code=1)["reason"]
    assert "ys workspace restore" in inline("workflow", "run", "w", cwd=cart, refused=True)
    inline("workspace", "restore", cwd=cart)
    assert inline("schedule", "show", "w")["state"] == "on"
    shop.git("worktree", "remove", cart)
    assert ys.run("w", code=1)["status"] == "refused"
    shop.git("worktree", "add", "-q", cart, "cart")
    assert inline("schedule", "show", "w")["state"] == "no-workspace"
    inline("schedule", "edit", "w", "--workspace", "cart")
    ys.run("w")
    assert (cart / "ran").read_text() == "ran\n"


def test_a_worktree_is_kept_only_if_there_is_work_in_it(ys, shop, inline):
    first = shop.git("rev-parse", "HEAD")
    (shop.root / "src" / "cart.txt").write_text("two\n")
    second = shop.commit()
    (shop.root / "src" / "cart.txt").write_text("unsaved\n")

    def run(line, *flags, code=0):
        add = ("schedule", "add", "--name", "s", "--replace", "--command", line, *DAILY, *flags)
        inline(*add, cwd=shop.root / "src")
        done = ys("schedule", "run", "s", "--wait", code=code)
        return inline("run", "show", ys.history("s")[-1]["id"]), done.stdout

    entry, output = run("cat cart.txt -", "--worktree", "HEAD~1", "--stdin", "fed")
    assert (entry["commit"], entry["worktree"], output) == (first, None, "one\nfed")
    assert len(inline("workspace", "list")) == 1

    again = "echo $YS_ATTEMPT >> tries; exit 7"
    entry, output = run(again, "--worktree", "--attempts", "2", "--retry-delay", "1s", code=1)
    kept = Path(entry["worktree"])
    assert (entry["commit"], entry["exit_code"], entry["attempts"]) == (second, 7, 2)
    assert (kept / "src" / "tries").read_text() == "1\n2\n" and kept.is_relative_to(ys.home)
    assert str(kept) in output

    entry, _ = run("git commit -qm Empty --allow-empty && git checkout -q HEAD~1", "--worktree")
    assert f"worktree\t{entry['worktree']} (kept)" in ys("run", "show", entry["id"]).stdout

    inline("schedule", "edit", "s", "--command", "echo begun; sleep 60")
    running = ys.json("schedule", "run", "s")["id"]
    eventually(lambda: inline("run", "logs", running)["output"])
    entry = ys.json("run", "cancel", running)
    assert (entry["status"], entry["worktree"], len(inline("workspace", "list"))) == ("cancelled", None, 3)
    assert (shop.git("status", "--porcelain"), shop.git("rev-parse", "HEAD")) == ("M src/cart.txt", second)


def test_a_worktree_runs_the_committed_test(ys, shop, inline):
    body = "steps: [{id: s, action: run, program: echo, args: [%s, '{{ workspace.path }}']}]"
    shop.test("t", body % "committed")
    shop.commit()
    shop.test("t", body % "unsaved")
    code, shown = ys.on_terminal("test", "run", "t", "--worktree", "--wait", typed="y\n")
    assert code == 0 and f"s | committed {ys.home}/worktrees/" in shown and "unsaved" not in shown
    eventually(lambda: not ys.processes())
    assert not list((ys.home / "worktrees").iterdir())


def test_an_agent_works_in_its_worktree(ys, shop, inline):
    agent = FakeAgent(shop.bin)
    saved = inline(
        "schedule", "add", "--name", "s", "--prompt", "Look", "--worktree", *DAILY, cwd=shop.root / "src"
    )
    assert saved["target"]["agent"] == "claude"
    shown = ys("run", "show", ys.run("s")["id"]).stdout
    assert Path(agent.calls()[0]["cwd"]).match(f"{ys.home}/worktrees/*/src")
    assert ANSWER in shown and "cost\t$" in shown and "resume\tmkdir -p" in shown


def test_a_shell_line_that_starts_with_an_unknown_word_gets_a_warning(inline):
    for line in ("cd /; ls", "if true; then :; fi", "A=1 nope", "nope () { :; }; nope", "./nope", "ls|wc"):
        inline("schedule", "add", "--command", line, *DAILY)
        assert "cannot find" not in inline.stderr
    inline("schedule", "add", "--command", "no-such-tool --all | tail", *DAILY)
    assert "cannot find 'no-such-tool'" in inline.stderr
