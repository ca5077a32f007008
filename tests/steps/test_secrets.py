"""Values stay text, secrets stay out of what is stored, and output stays bounded."""

import base64
import json
import subprocess
import sys
import textwrap
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.steps.hosting import OPEN_SHOP, flow, smoke
from ys.core.masking import Masker
from ys.steps.format.variables import Template, in_url
from ys.steps.runtime.context import LogStream
from ys.text import shorten

AWKWARD = '$(touch x) {{ env.PASSWORD }} "&a=b#/'


def test_an_input_stays_text_everywhere(host):
    steps = """
    inputs: [{id: it}]
    steps:
      - {id: shell, action: shell, line: 'printf %s "$YS_INPUT_IT" > shell'}
      - id: http
        action: http
        post: "http://localhost:{{ run.port }}/echo?q={{ inputs.it }}"
        json: {it: "<{{ inputs.it }}>"}
      - {id: keep, action: run, program: tee, args: [http], stdin: "{{ steps.http.body }}"}
    """
    host.knows(smoke(OPEN_SHOP, steps))
    workflow = flow("""
    inputs: [{id: it}]
    steps:
      - {id: t, action: run_test, test: t, inputs: {it: "{{ inputs.it }}"}}
      - {id: n, action: notify, title: "{{ inputs.it }}", body: "a\\e[31m\\n{{ inputs.it }}"}
    """)
    assert host.go(workflow, it=AWKWARD).details["steps"][0]["verdict"] == "passed"
    seen = json.loads(host.read("http"))
    assert (seen["query"], json.loads(seen["body"])) == ({"q": AWKWARD}, {"it": f"<{AWKWARD}>"})
    assert host.read("shell") == AWKWARD
    assert host.notified == [(AWKWARD, f"a\n{AWKWARD}")]
    assert not (host.workspace / "x").exists()


@pytest.mark.parametrize(
    ("source", "value", "url"),
    [
        ("{{ v }}/a", "http://localhost:80/b", "http://localhost:80/b/a"),
        ("http://{{ v }}/a", "localhost:80", "http://localhost:80/a"),
        ("http://localhost{{ v }}", "/a/b?c", "http://localhost/a/b%3Fc"),
        ("http://localhost/{{ v }}", "a/b c", "http://localhost/a%2Fb%20c"),
        ("http://localhost/a/{{ v }}", "..", "http://localhost/a/%2E%2E"),
    ],
)
def test_a_value_in_a_url(source, value, url):
    assert Template.parse(source, in_url).render(lambda variable: value) == url


@pytest.mark.parametrize(
    "printed",
    [
        in_url("it's:a/<b>#", "http://user:"),
        "it%27s%3Aa/%3Cb%3E%23",
        "it%27s%3aa%2f%3cb%3e%23",
        "it's%3Aa%2F%3Cb%3E%23",
        "it&#39;s:a/&lt;b&gt;#",
        r"it'\''s:a/<b>#",
    ],
)
def test_a_secret_is_masked_as_urls_pages_and_shells_spell_it(printed):
    assert Masker(["it's:a/<b>#"]).text(f"({printed})") == "(***)"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", ["", "u:", "me:", "user:", "x" * 50])
@pytest.mark.parametrize("newline", ["", "\n", "\r\n"])
def test_a_secret_is_masked_in_base64_at_any_alignment_and_across_lines(encode, user, newline):
    secret = "k9???>>>~~~pass"
    encoded = encode(f"{user}{secret}@host".encode()).decode()
    wrapped = newline.join(encoded[start : start + 76] for start in range(0, len(encoded), 76))
    before, after = Masker([secret]).text(f"a\n\nBasic {wrapped}\nb").split("***")
    assert before == f"a\n\nBasic {encoded[: (len(user) * 8 + 5) // 6]}"
    assert after.replace(newline, "") == f"{encoded[len(user + secret) * 8 // 6 :]}\nb".replace(newline, "")


@pytest.mark.parametrize("width", [64, 76])
def test_each_line_of_a_secret_in_base64_is_masked_by_itself(width):
    secret = "".join(f"{number:x}" for number in range(100, 170))
    lines = textwrap.wrap(base64.b64encode(f"{secret}\n".encode()).decode(), width)
    assert [Masker([secret]).text(line) for line in lines] == ["***"] * 3


def test_other_base64_and_that_of_a_short_value_are_left():
    text = "MQ== MQo= dXNlcjpvdGhlcg=="
    assert Masker(["1", "sesame"]).text(text) == text


def test_masking_imports_only_the_standard_library():
    code = "import sys; old = set(sys.modules); import ys.core.masking; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert others == {"ys", "ys.core", "ys.core.masking"}


def test_a_secret_that_was_cut_short_is_masked():
    masker = Masker(["sk-0123456789"])
    for width in range(9, 17):
        assert masker.text(shorten("key sk-0123456789", width)) == "key ***…"
    assert masker.text("sk-0 is not it…") == "sk-0 is not it…"


def test_no_part_of_a_secret_is_stored(host):
    host.has(
        test_environment={"LONG": "ZQ" * 200, "KEY": "ZQZQ one\nZQZQ two", "DEBUG": "1", "ODD": 'ZQ"é &'}
    )
    host.knows(
        flow("inputs: [{id: n, kind: number}]\nsteps: [{id: a, action: notify, title: x}]", id="child")
    )
    outcome = host.go(
        flow("""
        steps:
          - {id: split, action: shell, line: 'printf ZQ; sleep 0.1; printf %s "${YS_ENV_LONG#ZQ}"; exit 1'}
          - {id: all, action: shell, line: 'env | grep -A1 YS_ENV >&2; echo 101; exit 1'}
          - {id: url, action: http, get: "http://127.0.0.1:{{ run.port }}/{{ env.ODD }}"}
          - {id: re, action: run, program: "true", expect: {stdout_matches: "{{ env.ODD }}"}}
          - {id: agent, action: agent, prompt: "{{ env.KEY }}"}
          - {id: each, action: notify, for_each: ["{{ env.LONG }}"], title: "{{ item }}"}
          - {id: child, action: workflow, workflow: child, inputs: {n: "{{ env.LONG }}"}}
        result: {out: ["{{ steps.split.stdout }}"]}
        """)
    )
    assert "ZQ" not in f"{outcome}{host.output}{host.reports}{host.notified}"
    assert outcome.details["result"] == {"out": ["***"]}
    assert outcome.reason.startswith("step split: expected exit 0, got exit 1;")
    assert {"all | YS_ENV_DEBUG=***", "all | 101", "agent | ***"} <= set(host.output.splitlines())


@given(
    st.text("séc\n", min_size=4, max_size=30).filter(str.strip),
    st.sampled_from([0, 8170, 8190, 8200]),
    st.integers(1, 40),
)
def test_a_secret_is_masked_wherever_writes_split_it(secret, padding, size):
    written = []
    lines = LogStream("a", Masker([secret]), written.append)
    lines.feed(b"." * padding)
    rest = f"{secret}{'.' * 250}".encode()
    for start in range(0, len(rest), size):
        lines.feed(rest[start : start + size])
    lines.close()
    output = b"".join(written).decode()
    assert set(output) == set("a |.*\n")
    assert output.count(".") == padding + 250


def test_secrets_that_overlap_are_both_masked():
    assert Masker(["abcdef", "defghi"]).text("<abcdefghi>") == "<***>"


def test_much_output_takes_little_memory_and_keeps_its_start_and_end(host):
    sizes = []
    host.write = lambda output: sizes.append(len(output))
    test = smoke("""
    steps:
      - id: a
        action: shell
        line: printf 'first\\377'; head -c 60000000 /dev/zero; echo last
        expect: {stdout_contains: [first, last]}
    """)
    tracemalloc.start()
    try:
        outcome = host.go(test)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcome.reason is None
    assert peak < 40_000_000 and sum(sizes) > 60_000_000
