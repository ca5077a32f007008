"""Masking secrets in output as it is stored."""

from contextlib import closing

import pytest

from ys.core.masking import Masker
from ys.keeper.output import MaskingWriter, Reader, Writer


@pytest.mark.parametrize("size", [1, 7, 4099, 65536])
def test_no_read_splits_a_secret_or_changes_another_byte(tmp_path, size):
    printed = (
        ("é\r\n".encode() + b"\xff" + "päss-word".encode()) * 3 + "x päss-word".encode() * 2000 + b"\xc3"
    )
    with closing(Writer(str(tmp_path))) as output:
        masking = MaskingWriter(output, Masker(["päss-word"]))
        for start in range(0, len(printed), size):
            masking.write(printed[start : start + size])
        masking.flush()
    assert b"".join(Reader(str(tmp_path)).fresh()) == printed.replace("päss-word".encode(), b"***")
