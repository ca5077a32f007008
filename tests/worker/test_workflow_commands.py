"""`new`, `validate`, `graph` and `remove`, and asking for an input."""

import pytest

PARENT = "steps: [{id: c, action: workflow, workflow: child, for_each: [1, 2]}]"


def test_the_starting_files_run_as_they_stand(ys, shop, inline):
    (file := ys.user / "w.yaml").write_text(ys("workflow", "new", "w").stdout)
    inline("workflow", "add", file)
    assert inline.stderr == ""
    assert ys.json("workflow", "run", "w", "--wait")["result"] == {"report": "That was a quick check"}
    shop.test("t").write_text(ys("test", "new", "t").stdout)
    shop.approve("t")
    assert ys.json("test", "run", "t", "--wait")["status"] == "succeeded"
    assert "lowercase" in ys("workflow", "new", "a: b", code=2).stderr

    edges = [tuple(edge.values()) for edge in inline("workflow", "graph", "w")["edges"]]
    assert edges == [
        (None, "prepare", "start", None, None),
        ("prepare", "quick", "succeeded", "{{ inputs.mode }} equals quick", True),
        ("prepare", "full", "succeeded", "{{ inputs.mode }} equals quick", False),
        ("quick", "report", "none_failed", None, None),
        ("full", "report", "none_failed", None, None),
        (None, "alarm", "on_failure", None, None),
    ]


@pytest.mark.parametrize(
    ("text", "code", "found"),
    [
        ("apiVersion: v1\nkind: Workflow\nspec: {}", 1, (1, 1, "error", "another product's")),
        (
            "id: w\nsteps:\n- {id: a, action: fail, reason: r, when: failed}",
            0,
            (3, 3, "warning", "never run"),
        ),
    ],
)
def test_validate_reads_stdin_and_gives_positions(ys, text, code, found):
    [each] = ys.json("workflow", "validate", "-", input=text, code=code)["diagnostics"]
    assert (each["line"], each["column"], each["severity"]) == found[:3] and found[3] in each["message"]
    done = ys("workflow", "validate", "-", input=text, code=code)
    assert f"-:{each['line']}:{each['column']}: {each['message']}" in done.stdout + done.stderr


def test_add_reads_stdin(quick):
    text = "id: piped\nsteps:\n- {id: a, action: shell, line: make}\n"
    assert quick("workflow", "add", "-", input=text).stdout.startswith("Added piped@1")


def test_remove_is_refused_while_in_use_and_leaves_the_history(ys, shop, inline):
    inline("workflow", "add", shop.workflow("child"))
    inline("workflow", "add", shop.workflow("parent", PARENT))
    graph = inline("workflow", "graph", "parent")
    assert (
        graph["steps"][0]["loop"]["over"] == [1, 2] and graph["children"]["child"]["steps"][0]["id"] == "ok"
    )
    run = ys.json("workflow", "run", "child", "--wait")
    for reference in ("parent", "parent@1"):
        inline("schedule", "add", "--name", "night", "--workflow", reference, "--daily", "9am")
        assert "the schedule 'night'" in inline("workflow", "remove", "child", refused=True)
        inline("schedule", "remove", "night", "--yes")
    for id, words in (("child@1", "single version"), ("code-review", "built-in"), ("../x", "no workflow")):
        assert words in inline("workflow", "remove", id, refused=True)
    assert inline("workflow", "remove", "child")["versions"] == [1] and "'parent' runs it" in inline.stderr
    assert inline("workflow", "graph", "parent")["children"] == {"child": None}
    assert [each["id"] for each in inline("run", "list", "--workflow", "child")] == [run["id"]]
    inline("workflow", "add", shop.workflow("child", "steps: [{id: other, action: fail, reason: r}]"))
    assert "since been removed" in inline("workflow", "graph", "child", "--run", run["id"], refused=True)


def test_a_required_input_is_asked_for_only_on_a_terminal(ys, shop, inline):
    body = """
    inputs: [{id: n, kind: number, label: How many, required: true}]
    steps: [{id: s, action: shell, line: echo $YS_INPUT_N > got}]
    """
    inline("workflow", "add", shop.workflow("w", body))
    assert "is required" in ys("workflow", "run", "w", input="3\n", code=1).stderr
    code, shown = ys.on_terminal("workflow", "run", "w", "--wait", typed="few\n3\n")
    assert (code, (shop.root / "got").read_text()) == (0, "3\n")
    assert "How many [n] (a number)" in shown and "'few' is not a number" in shown
