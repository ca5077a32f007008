from tests.support.waiting import eventually


def test_the_demo_fires_a_job_and_leaves_nothing_behind(ys):
    del ys.env["YS_HOME"]
    done = ys("demo", env={"TMPDIR": str(ys.work)})
    assert done.stdout.count("Hello, due 20") == 2 and "hello succeeded" in done.stderr
    assert not [*ys.user.iterdir(), *ys.work.iterdir()]
    eventually(lambda: not ys.processes())
