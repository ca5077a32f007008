"""What steps print: masked and labelled for the log, and kept within bounds for later steps."""

import codecs
from collections.abc import Callable

from ys.core.masking import Masker

KEPT_BYTES = 4 * 1024 * 1024
_LONGEST_LINE = 8192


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
