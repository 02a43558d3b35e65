"""Bytes to text: every encoding is told from the content, however little of it there is."""

import pytest

from kernelcli.errors import InputError
from kernelcli.input_file import InputFile, TextFile

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
MANY_ROWS = "0.25,a\n" * 300_000
TEXTS = {
    "one cell": "£\n",
    "tiny": "0.59,£\n3,£\n",
    "symbols": "0.37\t€5\n1\t€5\n3\t°C\n" * 20,
    "prices alone": "€5\n" * 40,
    "opens with a quote": '"€5",1\n"£3",2\n',
    "names an encoding": "# coding: cp1252\né,1\n",
    "capitals": "ÉTÉ\nÉTÉ\nÉTÉ\nb\n",
    "one letter, late": MANY_ROWS + "1,é\n",
    "letters throughout": "0.25,éé€\n" * 300_000,
}


@pytest.fixture
def text_of(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "file").write_bytes(content)
        return "".join(TextFile(InputFile(str(tmp_path / "file")), encoding).lines())

    return read


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_back(text_of, name, encoding):
    is_equal = text_of(TEXTS[name].encode(encoding)) == TEXTS[name]  # A diff of this size takes minutes.
    assert is_equal


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["猫犬\n東京\n", "α,1\nΑθήνα,2\n"])
def test_other_scripts_read_back(text_of, text, encoding):
    assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("ending", "encoding", "expected"),
    [
        (b"1,\x81\n", None, "is not UTF-8, Windows-1252, UTF-16 or UTF-32 text.*dataset.encoding"),
        (b"1,\xe9\n", "utf-8", "line 300001: is not utf-8 text"),
        (b"", "utf-16", "line 1: is not utf-16 text"),
        (b"1,\0\n", None, "holds binary data"),
    ],
)
def test_a_late_fault_is_named(text_of, ending, encoding, expected):
    with pytest.raises(InputError, match=expected):
        text_of(MANY_ROWS.encode() + ending, encoding)
