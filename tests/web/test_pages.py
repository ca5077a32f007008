"""Today, the schedules, the runs and the queue in the browser, with the real daemon."""

import re
import time

from playwright.sync_api import expect

from tests.support.past import record
from tests.support.waiting import eventually
from tests.web.serving import Web, button, choose, confirm, error_of, field
from ys import Client

HOSTILE = "<img src=x onerror=alert(1)>\"'</textarea><script>alert(2)</script>{{7*7}}"


def test_today_offers_the_fix_for_each_problem_and_opens_a_mark(ys, page, quick_add):
    ys.configure("[notify]\nto = []")  # with no desktop, an undelivered message could reach the review late
    saved = quick_add("backup", command="test -e fixed", pause_after=1)
    start = time.time() - 5.5 * 3600
    failed = record(ys, saved, start, "failed", b"disk full\n")
    record(ys, saved, start + 60)
    button(page.locator("#attention"), "Start the daemon").click()
    expect(page.locator("#attention")).to_contain_text("Nothing needs you.")
    page.get_by_role("link", name=re.compile("^backup: failed")).click()
    expect(page.locator(".screen")).to_have_text("disk full")
    assert page.url.endswith(f"run={failed}")

    page.goto("/")
    ys.edit_file(lambda schedules: schedules[0].update(enabled=False, alert_after="1s"))
    button(page.locator("#attention"), "Resume").click()
    expect(page.locator("#toasts")).to_contain_text("backup is on.")
    expect(page.get_by_role("link", name="Schedules 1 need attention")).to_be_visible()
    ys("schedule", "edit", "backup", "--unset", "alert-after", "--unset", "pause-after")
    ys.run("backup", code=1)
    expect(page.locator("#review")).to_contain_text("Failed 2 times")
    button(page, "Mark as seen").click()
    expect(page.locator("#review")).to_contain_text("Nothing has happened since.")
    assert ys.json("status")["failures"] == []


def test_the_list_follows_the_terminal_searches_filters_and_switches(ys, page, quick_add):
    ys.start()
    page.goto("/schedules")
    names = page.locator("tbody .lead")
    quick_add("backup", command="echo restic")
    expect(names).to_have_text(["backup"])
    page.keyboard.press("/")
    page.keyboard.type("RES")
    ys.add("report", "--manual", "--paused", "--command", "echo results")
    ys.add("other", "--manual", "--", "true")
    expect(names).to_have_text(["backup", "report"])
    page.keyboard.type("tic")
    expect(names).to_have_text(["backup"])
    page.get_by_role("searchbox").fill("")
    choose(page, "Off")
    expect(names).to_have_text(["report"])
    page.reload()
    page.get_by_role("switch", name="report").click()
    expect(page.get_by_role("heading", name="No schedule matches")).to_be_visible()
    assert ys.show("report")["enabled"]


def test_a_stale_removal_is_refused_and_shows_what_changed(ys, page, quick_add):
    page.goto(f"/schedules/{quick_add('backup', command='echo old')['id']}")
    button(page, "Remove").click()
    ys("schedule", "edit", "backup", "--command", "echo new")
    expect(page.locator("#settings")).to_contain_text("echo new")
    confirm(page)
    expect(page.locator("#toasts li")).to_have_text(["Command: echo old → echo new"])
    button(page, "Remove").click()
    confirm(page)
    expect(page.locator("#toasts")).to_have_text("Removed backup.")
    assert ys.json("schedule", "list") == []


def test_a_double_click_and_a_retry_each_start_one_run(ys, page, quick_add):
    ys.start()
    page.goto(f"/schedules/{quick_add('job', command='echo ran >> ran', if_running='allow')['id']}")
    button(page, "Run now").dblclick(delay=80)
    expect(page.locator("#panel header")).to_contain_text("Succeeded")

    page.reload()
    page.route("**/run", lambda route: (route.fetch(), route.abort()), times=1)  # the reply is lost
    button(page, "Run now").click()
    expect(page.locator("#toasts")).to_contain_text("did not answer")
    button(page, "Run now").click()
    second = ys.settled("job", 2)[1]["id"]
    expect(page).to_have_url(re.compile(f"run={second}"))
    assert ys.lines("ran") == ["ran"] * 2 and len(ys.history("job")) == 2
    assert page.errors.pop() == "Failed to load resource: net::ERR_FAILED"


def test_a_schedule_shows_its_past_and_can_be_skipped_paused_and_backfilled(ys, page, quick_add):
    saved = quick_add("report")
    for days, status in ((30, "succeeded"), (20, "failed"), (10, "missed")):
        record(ys, saved, time.time() - days * 86400, status, seconds=days, reason=f"for {days} days")
    ys.start()
    page.goto(f"/schedules/{saved['id']}")
    expect(page.locator(".bars a")).to_have_count(2)
    page.locator(".calendar").get_by_role("link", name="1 failed").click()
    expect(page.locator("#history .why")).to_have_text(["For 20 days"])
    page.get_by_role("link", name="Every day").click()

    button(page, "Skip next").click()
    expect(page.locator("#settings s")).to_have_count(1)
    button(page, "Undo the skip").click()
    expect(page.locator("#settings s")).to_have_count(0)
    button(page, "Backfill…").click()
    field(page, "from").fill("whenever")
    expect(error_of(page, "from")).to_contain_text("whenever")
    field(page, "from").fill("2d")
    expect(page.get_by_role("dialog")).to_contain_text("2 times would run")
    button(page, "Queue the runs").click()
    expect(page.locator("#history tr", has_text="Backfill").filter(has_text="Succeeded")).to_have_count(2)
    button(page, "Pause…").click()
    field(page, "until").fill("soonish")
    page.keyboard.press("Enter")
    expect(error_of(page, "until")).to_contain_text("soonish")
    field(page, "until").fill("tomorrow 9am")
    page.keyboard.press("Enter")
    expect(page.locator("#reason")).to_contain_text("Paused until")
    assert ys.show("report")["paused_until"]


def test_output_comes_live_in_colour_and_can_be_searched_downloaded_and_cancelled(ys, page, quick_add):
    ys.start()
    script = r"printf '1%%\r99%%\r\033[31mred\033[0m \303'; "
    script += r"while [ ! -e go ]; do sleep 0.1; done; printf '\251\n'; seq 50000; sleep 600"
    quick_add("job", command=script)
    run = ys.json("schedule", "run", "job")
    page.goto(f"/runs/{run['id']}")
    screen = page.locator(".screen")
    expect(screen).to_have_text("red")
    expect(screen.get_by_text("red")).to_have_css("color", "rgb(255, 131, 137)")
    (ys.work / "go").touch()
    expect(screen).to_contain_text("50000")
    expect(screen).not_to_contain_text("25000")  # only what is near the view is drawn
    page.wait_for_function(
        "s => s.scrollHeight - s.scrollTop - s.clientHeight < 2", arg=screen.element_handle()
    )

    search, count = page.get_by_role("searchbox"), page.locator("run-output output")
    search.fill("RED é")
    expect(count).to_have_text("1 of 1")
    search.fill("4999")
    expect(count).to_have_text("1 of 15")
    search.press("Enter")
    expect(count).to_have_text("2 of 15")
    expect(screen.locator("mark.current")).to_be_in_viewport()
    expect(page.get_by_label("Follow")).not_to_be_checked()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == ys("run", "logs", run["id"], text=False).stdout

    button(page, "Cancel").click()
    confirm(page)
    expect(page.locator(".title")).to_contain_text("Cancelled")
    expect(count).to_have_text("2 of 15")
    button(page, "Run again").click()
    expect(page.locator(".title")).to_contain_text("Running")
    page.goto("/runs")
    page.get_by_label("Status").select_option("cancelled")
    expect(page.locator("tbody tr")).to_have_count(1)


def test_an_answer_is_rendered_beside_its_json_and_its_diff_goes_to_a_branch(ys, project, page, quick_add):
    project.install("editor", "echo two >> src/cart.txt; echo '**Done.** See [this](https://example.org).'")
    ys.configure(f'[agents.editor]\nargv = ["{project.bin}/editor"]\n')
    quick_add("task", prompt="Edit", agent="editor", worktree="HEAD")
    run = ys.run("task")
    page.get_by_role("link", name="See the changes").click()
    expect(page.locator(".prose strong")).to_have_text("Done.")
    expect(page.get_by_role("region", name="Raw JSON")).to_contain_text('"answer": "**Done.**')
    expect(page.locator(".patch .added")).to_have_text("+two")
    button(page, "Put on a branch").click()
    expect(page.locator("#toasts")).to_contain_text(f"ys/{run['id']}")
    assert project.git("show", f"ys/{run['id']}:src/cart.txt") == "one\ntwo"


def test_hostile_text_stays_text_on_every_page(ys, project, page, web, quick_add):
    ys.configure('[agents.parrot]\nargv = ["cat"]\n')
    answer = f"{HOSTILE}\n\n[a](javascript:alert(3)) ![b](http://127.0.0.1:1/b.png)"
    answer += " \x1b]8;;javascript:alert(4)\x07c"
    saved = quick_add(HOSTILE, prompt=answer, agent="parrot", description=HOSTILE, env={"A": HOSTILE})
    quoted = HOSTILE.replace("{{7*7}}", "").replace("'", "''")
    steps = f"name: '{quoted}'\nsteps: [{{id: a, action: run, program: echo, args: ['{quoted}']}}]"
    project.test("odd", steps)
    quick_add("odd", test="odd")
    web.api("POST", "/workflows", {"content": f"id: odd\n{steps}"})
    web.api("POST", "/queue", {"name": HOSTILE, "argv": ["echo", HOSTILE]})
    run, flow = ys.run(saved["id"]), ys.json("workflow", "run", "odd", "--wait")
    schedule = f"/schedules/{saved['id']}"
    addresses = [
        "/",
        "/schedules",
        f"{schedule}?run={run['id']}",
        f"{schedule}/edit",
        "/runs",
        f"/runs/{run['id']}",
    ]
    addresses += [
        "/workflows",
        f"/workflows/odd?run={flow['id']}&step=a",
        "/new-workflow?like=odd",
        "/tests",
        "/queue",
    ]
    for address in addresses:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
        for screen in page.locator(".screen").all():
            expect(screen).to_contain_text("<script>")
        assert page.locator("main img, main script, [onerror], [href^=javascript]").count() == 0, address


def test_the_queue_adds_retries_and_removes(ys, page):
    ys.start()
    page.goto("/queue")
    page.get_by_role("link", name="Add work").first.click()
    field(page, "command").fill("test -e fixed")
    field(page, "cwd").fill("/no/such/folder")
    button(page, "Add").click()
    expect(error_of(page, "cwd")).to_contain_text("/no/such/folder")
    field(page, "cwd").fill(str(ys.work))
    button(page, "Add").dblclick()
    row = page.locator("tbody tr")
    expect(row).to_contain_text("Dead")
    (ys.work / "fixed").touch()
    button(row, "Retry").click()
    expect(row).to_contain_text("Completed")
    button(row, "Remove").click()
    expect(page.get_by_role("heading", name="The queue is empty")).to_be_visible()


def test_each_kind_of_trouble_is_said_plainly_and_passes_by_itself(ys, page, web, quick_add):
    ys.start()
    saved = quick_add("backup")
    page.goto(f"/schedules/{saved['id']}")
    main, good = page.locator("main"), ys.file.read_text()
    ys.kill_daemon()
    expect(main).to_contain_text("The daemon is not running")
    ys.start()
    expect(main).not_to_contain_text("The daemon is not running")

    ys.file.write_text('{"version": 1, "schedules": []}')
    expect(main).to_contain_text("It may have been removed.")
    ys.file.write_text(good)
    expect(page.get_by_role("heading", level=1)).to_have_text("backup")
    ys.sync()
    ys.file.write_text("{,")
    expect(main).to_contain_text("schedules.json is broken")
    button(page, "Skip next").click()
    page.get_by_role("link", name="See the fix").click()
    button(page, "Restore the last good file").click()
    confirm(page)
    expect(page.locator("#attention")).to_contain_text("Nothing needs you.")
    assert page.errors == []

    web.stop()
    expect(page.locator("#trouble")).to_contain_text("The connection to ys web is lost.")
    ys("schedule", "edit", "backup", "--name", "renamed")
    with Web(ys, port=web.port) as again:
        expect(page.locator("#trouble")).to_contain_text("has been started again")
        page.context.new_page().goto(again.link)
        expect(page.locator("#timeline")).to_contain_text("renamed")
        expect(page.locator("#trouble")).to_be_hidden()
        page.close()
    page.errors[:] = [each for each in page.errors if not each.startswith("Failed to load resource")]


def test_reading_changes_nothing_so_an_idle_page_does_not_refresh_for_ever(ys, web, quick_add):
    client = Client(ys.home)
    quick_add("backup")
    for start in (lambda: None, ys.start):
        start()

        def is_still():
            before = client.change_mark()
            assert web("GET", "/").ok and client.status() and client.review()
            time.sleep(1.1)
            return client.change_mark() == before

        eventually(is_still)


def test_a_pruned_run_a_bad_range_and_back_leave_nothing_stale(page, quick_add):
    page.goto(f"/schedules/{quick_add('backup')['id']}?run=0123456789ab")
    expect(page.locator("#gone")).to_contain_text("There is no run 0123456789ab")
    button(page, "Backfill…").click()
    field(page, "from").fill("3 days ago")
    expect(page.locator("#backfill-times")).to_contain_text("3 times would run")
    field(page, "from").fill("whenever")
    expect(error_of(page, "from")).to_contain_text("not a time")
    expect(page.locator("#backfill-times")).to_have_text("")

    page.goto("/schedules?q=back")
    page.evaluate("history.pushState(null, '', '?q=back&p=2')")  # as the pager does
    page.get_by_role("searchbox").fill("other")
    expect(page.get_by_role("heading", name="No schedule matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("back")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("td.recent")).to_be_visible()
