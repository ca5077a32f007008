"""What steps print: masked and labelled for the log, and kept within bounds for later steps."""

import codecs
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from ys.work.steps.values import as_text

MASK = "***"
SHORT = 4
"""A secret below this length, such as the 1 of DEBUG=1, is masked only where it is a word of its own."""
KEPT_BYTES = 4 * 1024 * 1024
_LONGEST_LINE = 8192


def _spellings(secret: str) -> set[str]:
    """A secret as it may be printed: line by line, and escaped for JSON, a URL, HTML, a shell or Python."""
    lines = [line.strip() for line in secret.splitlines()]
    escaped = [json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)]
    return {
        secret,
        re.escape(secret),
        *(line for line in lines if len(line) >= SHORT or any(map(str.isalnum, line))),
        *(text[1:-1] for text in escaped),
        *(quote(secret, safe, errors="replace") for safe in ("", "/", ":[]", "!*'()")),
        quote_plus(secret, errors="replace"),
        *(html.escape(secret).replace("&#x27;", mark) for mark in ("&#x27;", "&#39;", "'")),
        *(secret.replace("'", mark) for mark in (r"'\''", "'\"'\"'")),
    }


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets if secret.strip() for spelling in _spellings(secret)}
        self.longest = max(map(len, spellings), default=0)
        self._long = [each for each in spellings if len(each) > SHORT]
        self._patterns = [
            re.compile(re.escape(each) if len(each) >= SHORT else rf"(?<![^\W_]){re.escape(each)}(?![^\W_])")
            for each in spellings
        ]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where secrets stand. Those that overlap make one span."""
        spans: list[tuple[int, int]] = []
        whole = (found.span() for each in self._patterns for found in each.finditer(text))
        for start, end in sorted([*whole, *self._cut_short(text)]):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _cut_short(self, text: str) -> Iterator[tuple[int, int]]:
        """What is left of a secret in a line that was shortened before it came here, as an agent's are."""
        for secret in self._long if "…" in text else ():
            start = -1
            while (start := text.find(secret[:SHORT], start + 1)) >= 0:
                end = text.find("…", start + SHORT, start + len(secret))
                if end > 0 and secret.startswith(text[start:end]):
                    yield start, end

    def text(self, text: str) -> str:
        edges = [0, *(edge for span in self.spans(text) for edge in span), len(text)]
        return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

    def value(self, value: Any) -> Any:
        """A JSON value, with secrets masked in its keys and texts."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        is_secret = type(value) is int and len(as_text(value)) >= SHORT and self.spans(as_text(value))
        return MASK if is_secret else value


class Lines:
    """One stream of output. It is held until a line is whole, so that no write can split a secret."""

    def __init__(self, label: str, masker: Masker, write: Callable[[bytes], None]) -> None:
        self._label, self._masker, self._write = f"{label} | ", masker, write
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._held = ""

    def feed(self, chunk: bytes) -> None:
        whole, newline, self._held = (self._held + self._decoder.decode(chunk)).rpartition("\n")
        if newline:
            self._send(whole)
        if (cut := len(self._held) - self._masker.longest) > _LONGEST_LINE:
            cut = next((end for start, end in self._masker.spans(self._held) if start < cut < end), cut)
            self._send(self._held[:cut])
            self._held = self._held[cut:]

    def close(self) -> None:
        if rest := self._held + self._decoder.decode(b"", final=True):
            self._send(rest)
        self._held = ""

    def _send(self, text: str) -> None:
        labelled = self._label + self._masker.text(text).replace("\n", "\n" + self._label) + "\n"
        self._write(labelled.encode(errors="surrogateescape"))


class Capture:
    """The start and the end of a stream, KEPT_BYTES in all."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self.left_out = 0

    def feed(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - KEPT_BYTES) > 0:
            del self._kept[KEPT_BYTES // 2 : KEPT_BYTES // 2 + excess]
            self.left_out += excess

    def text(self, encoding: str = "utf-8") -> str:
        gap = f"\n[{self.left_out:,} bytes left out]\n".encode() if self.left_out else b""
        half = KEPT_BYTES // 2
        return (self._kept[:half] + gap + self._kept[half:]).decode(encoding, "replace")

    def trimmed(self) -> str:
        """Without closing newlines, as a shell's `$(…)` gives it."""
        return self.text().rstrip("\r\n")
