"""PyYAML's parser events for a text.

PyYAML has two parsers, and both scan YAML 1.1. The one in Python can be taught where 1.2 differs, as in
`[--bind, :8080]`, but needs many seconds for a dense megabyte. So libyaml reads the long files.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from ys.steps.limits import MAX_DEPTH, TOO_DEEP

LONG = 32 * 1024
_BLANK = "\0 \t\n\x85\u2028\u2029"
_WORD = re.compile(rf"(?:[^{_BLANK}:]|:(?![{_BLANK}]))+")
_WORD_IN_BRACKETS = re.compile(rf"(?:[^{_BLANK}:,\[\]{{}}]|:(?![{_BLANK}]))+")
_ANCHOR = re.compile(rf"[^{_BLANK},\[\]{{}}]+")


class _Parser(yaml.BaseLoader):  # type: ignore[misc, unused-ignore]
    def forward(self, length: int = 1) -> None:
        """Only a newline ends a line."""
        passed = self.prefix(length)
        self.pointer += length
        self.index += length
        if "\n" in passed:
            self.line += passed.count("\n")
            self.column = length - passed.rfind("\n") - 1
        else:
            self.column += length - passed.count("\ufeff")

    def scan_to_next_token(self) -> None:
        """Within brackets, as in JSON, a tab is a blank."""
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":
            self.forward()
            super().scan_to_next_token()

    def fetch_flow_collection_start(self, token: Any) -> None:
        """Looking ahead through brackets takes quadratic time, so their depth is checked here too."""
        if self.flow_level >= MAX_DEPTH:
            raise yaml.scanner.ScannerError(None, None, TOO_DEEP, self.get_mark())
        super().fetch_flow_collection_start(token)

    def check_value(self) -> bool:
        """A colon needs a blank after it, except after a key in quotes, as in JSON."""
        after_key = self.flow_level and self.flow_level in self.possible_simple_keys
        adjacent = after_key and not isinstance(self.tokens[-1], yaml.AnchorToken | yaml.TagToken)
        return bool(self.peek(1) in _BLANK or adjacent)

    def check_plain(self) -> bool:
        return bool(self.peek() == ":" or super().check_plain())

    def scan_anchor(self, token: Any) -> Any:
        if not (name := _ANCHOR.match(self.buffer, self.pointer + 1)):
            return super().scan_anchor(token)  # for its error
        start = self.get_mark()
        self.forward(1 + len(name[0]))
        return token(name[0], start, self.get_mark())

    def scan_plain(self) -> Any:
        """Within brackets, text may hold `?`, and may end in `:`."""
        start = end = self.get_mark()
        pattern, indent = (_WORD_IN_BRACKETS, 0) if self.flow_level else (_WORD, self.indent + 1)
        parts: list[str] = []
        gap: list[str] = []
        while word := pattern.match(self.buffer, self.pointer):
            parts += [*gap, word[0]]
            self.allow_simple_key = False
            self.forward(len(word[0]))
            end = self.get_mark()
            gap = self.scan_plain_spaces(indent, start)
            if not gap or self.peek() == "#" or self.column < indent:
                break
        return yaml.ScalarToken("".join(parts), True, start, end)


def _libyaml_reads(text: str) -> bool:
    if re.search("[\x85\u2028\u2029]", text):  # it would count columns from these
        return False
    try:
        yaml.CBaseLoader(text).raw_parse()
    except yaml.YAMLError:
        return False
    return True


def event_source(text: str, *, stored: bool) -> Callable[[], Any]:
    """Return a function that gives the next event. A `stored` text is read however long that takes."""
    quick = len(text) > LONG and yaml.__with_libyaml__ and (not stored or _libyaml_reads(text))
    get_event: Callable[[], Any] = (yaml.CBaseLoader if quick else _Parser)(text).get_event
    return get_event
