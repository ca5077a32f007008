"""Finding and hiding secrets in text. Keepers import this, so it uses only the standard library."""

import base64
import codecs
import html
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
SHORT = 4
"""A secret below this length, such as the 1 of DEBUG=1, is masked only where it is a word of its own."""
_BASE64_WIDTHS = (64, 76)
"""Where `openssl base64` and `base64` wrap their lines."""
_LONGEST_LINE = 8192
_URL_SAFE = str.maketrans("+/", "-_")
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(^|_)(API_?|PRIVATE_?)?KEY($|_)|_(PASS|PWD?|PAT)$"
    r"|(^|_)AUTH(ORIZATION)?$",
    re.I,
)
URL_PASSWORD = re.compile(r"(://[^/:@\s]*:)([^/\s]+)@")
SHORTEST_IN_MESSAGES = 6
"""In a notification, masking a shorter value would only garble the output."""


def looks_secret(name: str) -> bool:
    """Say whether a variable's name suggests a secret."""
    return bool(_SECRET_NAME.search(name))


def secret_values(env: Mapping[str, str], from_file: Mapping[str, str] | None = None) -> list[str]:
    """List the secrets: an env file's values, --env values with a telling name, and passwords in URLs."""
    found = [*(from_file or {}).values(), *(value for name, value in env.items() if looks_secret(name))]
    found += [match[2] for value in env.values() for match in URL_PASSWORD.finditer(value)]
    return [value for value in found if len(value) >= SHORTEST_IN_MESSAGES]


def _percent_encoded(secret: str) -> set[str]:
    """Return a secret as URLs hold it, with escapes in upper and in lower case."""
    upper = {quote(secret, safe, errors="replace") for safe in ("", "/", ":[]", "!*'()")}
    upper.add(quote_plus(secret, errors="replace"))
    return upper | {re.sub("%..", lambda escape: escape[0].lower(), each) for each in upper}


def _base64_lines(secret: str) -> set[str]:
    """Return the lines that `base64` prints for a secret, so that each is found even without the others."""
    encoded = [base64.b64encode(each.encode(errors="replace")).decode() for each in (secret, f"{secret}\n")]
    lines = {
        each[start : start + width]
        for each in encoded
        for width in _BASE64_WIDTHS
        for start in range(0, len(each), width)
    }
    return {line for line in lines if len(line) > SHORT}


def _base64_within(secret: str) -> set[str]:
    """Return the Base64 characters that a secret alone decides, at its three alignments in longer data."""
    found = set()
    for before in range(3):
        data = bytes(before) + secret.encode(errors="replace")
        standard = base64.b64encode(data).decode()[(before * 8 + 5) // 6 : len(data) * 8 // 6]
        found |= {standard, standard.translate(_URL_SAFE), quote(standard, safe="")}
    return found


def _spellings(secret: str) -> set[str]:
    """List how a secret is printed: by line, in Base64, or escaped for JSON, URLs, HTML, shells, Python."""
    lines = [line.strip() for line in secret.splitlines()]
    escaped = [json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)]
    return {
        secret,
        re.escape(secret),
        *(line for line in lines if len(line) >= SHORT or any(map(str.isalnum, line))),
        *(text[1:-1] for text in escaped),
        *_percent_encoded(secret),
        *_base64_lines(secret),
        *(html.escape(secret).replace("&#x27;", mark) for mark in ("&#x27;", "&#39;", "'")),
        *(secret.replace("'", mark) for mark in (r"'\''", "'\"'\"'")),
    }


class Masker:
    """Replaces secrets with `***`, in each of the spellings that programs commonly print."""

    def __init__(self, secrets: Iterable[str]) -> None:
        values = [secret for secret in secrets if secret.strip()]
        spellings = {spelling for secret in values for spelling in _spellings(secret)}
        self._base64 = {each for secret in values if len(secret) >= SHORT for each in _base64_within(secret)}
        self.longest = max(map(len, spellings | self._base64), default=0)
        self._long = [each for each in spellings | self._base64 if len(each) > SHORT]
        self._patterns = [
            re.compile(re.escape(each) if len(each) >= SHORT else rf"(?<![^\W_]){re.escape(each)}(?![^\W_])")
            for each in spellings
        ]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each secret in the text. Those that overlap make one span."""
        spans: list[tuple[int, int]] = []
        whole = (found.span() for each in self._patterns for found in each.finditer(text))
        for start, end in sorted([*whole, *self._in_base64(text), *self._cut_short(text)]):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _in_base64(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the spans of secrets in Base64, whose lines may be wrapped anywhere."""
        unwrapped = text.replace("\r", "").replace("\n", "") if self._base64 else ""
        if present := [each for each in self._base64 if each in unwrapped]:
            breaks = list(accumulate(map(len, re.split("[\r\n]", text))))
            for each in present:
                for found in re.finditer(re.escape(each), unwrapped):
                    start, end = found.span()
                    yield start + bisect_right(breaks, start), end + bisect_right(breaks, end - 1)

    def _cut_short(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the spans of secrets that were cut off where a line was shortened, as an agent's are."""
        if "…" not in text:
            return
        for secret in self._long:
            start = -1
            while (start := text.find(secret[:SHORT], start + 1)) >= 0:
                end = text.find("…", start + SHORT, start + len(secret))
                if end > 0 and secret.startswith(text[start:end]):
                    yield start, end

    def text(self, text: str) -> str:
        """Return the text, with secrets masked."""
        edges = [0, *(edge for span in self.spans(text) for edge in span), len(text)]
        return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

    def value(self, value: Any) -> Any:
        """Return a JSON value, with secrets masked in its keys and texts."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        is_secret = type(value) is int and len(str(value)) >= SHORT and self.spans(str(value))
        return MASK if is_secret else value


class LineBuffer:
    """Cuts a stream into whole lines, or long parts of one, so that no piece splits a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._pending = ""

    def feed(self, chunk: bytes) -> list[str]:
        """Return the pieces that this chunk completes."""
        whole, newline, rest = (self._pending + self._decoder.decode(chunk)).rpartition("\n")
        if (cut := len(rest) - self._masker.longest) > _LONGEST_LINE:
            cut = next((end for start, end in self._masker.spans(rest) if start < cut < end), cut)
        else:
            cut = 0
        self._pending = rest[cut:]
        return [piece for piece in (whole + newline, rest[:cut]) if piece]

    def rest(self) -> str:
        """Return what has been held back, once the stream has ended."""
        rest, self._pending = self._pending + self._decoder.decode(b"", final=True), ""
        return rest
