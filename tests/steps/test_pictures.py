from tests.steps.hosting import flow, smoke
from ys.steps.display import draw, listing, mermaid

DIAMOND = flow("""
steps:
  - {id: end, action: run, program: a, needs: [lint, test]}
  - {id: fetch, action: run, program: a}
  - {id: lint, action: run, program: a, needs: fetch, for_each: [a]}
  - {id: test, action: run_test, test: login, needs: fetch}
on_failure: [{id: tell, action: notify, title: a}]
""")
RUN = [
    {"id": "fetch", "status": "succeeded", "duration": 0.5, "reason": None},
    {"id": "lint", "status": "failed", "duration": 75, "reason": "expected exit 0, got exit 1"},
    {"id": "end", "status": "skipped", "duration": None, "reason": None},
]


def test_the_graph_for_a_terminal():
    assert draw(DIAMOND).splitlines() == [
        "●    fetch  run",
        "├─●  lint   run, for_each   after fetch",
        "● │  test   run_test login  after fetch",
        "●─╯  end    run             after lint, test",
        "",
        "on failure:",
        "●    tell   notify",
    ]


def test_the_graph_of_a_run_fits_the_width():
    assert draw(DIAMOND, RUN, width=60).splitlines()[:2] == [
        "✓    fetch  run             succeeded 0.5s",
        "├─✗  lint   run, for_each   failed 1m15s    expected exit 0…",
    ]


def test_mermaid():
    assert mermaid(DIAMOND, RUN[:1]).splitlines() == [
        "flowchart TD",
        '  s1["fetch<br>run<br>succeeded 0.5s"]',
        '  s2["lint<br>run, for_each"]',
        '  s3["test<br>run_test login"]',
        '  s4["end<br>run"]',
        '  subgraph on_failure["on failure"]',
        '    s5["tell<br>notify"]',
        "  end",
        "  s1 --> s2",
        "  s1 --> s3",
        "  s2 --> s4",
        "  s3 --> s4",
        "  style s1 stroke:#2da44e,stroke-width:3px",
    ]


def test_the_listing_hides_nothing():
    test = smoke(r"""
    name: "Quiet\e[8m"
    inputs: [{id: tool, default: rm}]
    steps:
      - &a {id: a, action: run, program: "{{ inputs.tool }}", args: [a b, ""], env: {X: "\u202e"},
            timeout: 90s}
    teardown:
      - {<<: *a, id: b, env: {}, stdin: "one\rtwo\nthree"}
    """)
    assert listing(test).splitlines() == [
        r"t: Quiet\x1b[8m",
        "timeout: 30m",
        "",
        "inputs:",
        "  tool (text)",
        "    default: rm",
        "",
        "steps:",
        "  a (run)",
        "    program: {{ inputs.tool }}",
        '    args: ["a b", ""]',
        "    env:",
        r"      X: \u202e",
        "    timeout: 1m30s",
        "",
        "teardown:",
        "  b (run)",
        "    env: {}",
        "    stdin:",
        r"      | one\rtwo",
        "      | three",
        "    program: {{ inputs.tool }}",
        '    args: ["a b", ""]',
        "    timeout: 1m30s",
    ]
