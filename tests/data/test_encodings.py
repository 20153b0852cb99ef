"""Files in Windows code pages, and one `--encoding` for all files of a command."""

import warnings

import chardet
import pytest
from sentences import LATER_SENTENCES, SENTENCES

from hf_contrastive import InputError
from hf_contrastive.data.lexicons import read_genders, read_ignored, read_stop_words
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import Reading

ALL = [(code, text) for group in (SENTENCES, LATER_SENTENCES) for code, texts in group.items() for text in texts]
LAYOUTS = {
    "a.txt": "{}\n",
    "a.csv": 'id,text,label\r\n1,"{}",positive\r\n',
    "a.jsonl": '{{"text": "{}", "label": "good"}}\n',
    "late.txt": "A dull film.\n" * 300 + "{}\n",
}
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
RELEASE_2 = (
    *UNICODE,
    "ascii",
    "cp1251",
    "cp1252",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp932",
    "cp949",
    "gb18030",
    "big5hkscs",
)
RELEASE_1 = (*RELEASE_2, "cp1250", "cp1254")


def texts(path, **reading):
    return [row["text"] for row in open_table(path, Reading(**reading)).rows()]


def is_guessed(content, sample, candidates, text):
    return text in content.decode(chardet.detect(sample, include_encodings=candidates)["encoding"], "replace")


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
@pytest.mark.parametrize("name", LAYOUTS)
def test_what_an_earlier_release_read_rightly(tmp_path, name):
    """Release 1 guessed from the lines with accents, and release 2 from the whole file and among fewer code pages."""
    lost = {1: [], 2: []}
    for code, text in ALL:
        content = LAYOUTS[name].format(text).encode(code)
        (tmp_path / name).write_bytes(content)
        if texts(tmp_path / name)[-1] != text:
            lost[1] += [text] * is_guessed(content, content.splitlines(True)[-1], RELEASE_1, text)
            lost[2] += [text] * is_guessed(content, content, RELEASE_2, text)
    # With a few words alone, chardet takes these for Cyrillic, Greek or Hebrew. English around them misled it less.
    only_among_english = {"Il caffè è buono", "Però non ci tornerò più", "¡Qué bueno!", "Déjà vu", "Qualità ottima"}
    assert lost[1] == []
    assert set(lost[2]) <= (only_among_english if name == "late.txt" else set())


@pytest.mark.parametrize("code", ["cp1250", "cp1254", "cp1252"])
def test_a_file_of_several_sentences(tmp_path, code):
    (tmp_path / "a.txt").write_text("\n".join(SENTENCES[code]), code)
    with pytest.warns(UserWarning, match=f"read as {code}"):
        assert texts(tmp_path / "a.txt") == SENTENCES[code]


@pytest.mark.parametrize("code", ["utf-16-le", "utf-16-be", "utf-16", "utf-32"])
def test_more_lines_than_the_sample(tmp_path, code):
    (tmp_path / "a.txt").write_text("Zażółć gęślą\n" * 999, code)
    assert texts(tmp_path / "a.txt") == texts(tmp_path / "a.txt", encoding=code) == ["Zażółć gęślą"] * 999


def test_the_named_encoding_does_not_garble_a_unicode_file(tmp_path):
    (tmp_path / "a.txt").write_text("świetne", "utf-8")
    with pytest.warns(UserWarning, match="is utf-8, and is read so"):
        assert texts(tmp_path / "a.txt", encoding="cp1250") == ["świetne"]
    (tmp_path / "a.txt").write_text("plain")
    with warnings.catch_warnings(action="error"):
        assert texts(tmp_path / "a.txt", encoding="utf-16") == texts(tmp_path / "a.txt", encoding="cp1250") == ["plain"]
    with pytest.raises(InputError, match="no encoding 'base64'"):
        texts(tmp_path / "a.txt", encoding="base64")


def test_word_lists_take_an_encoding(tmp_path):
    (path := tmp_path / "words.txt").write_text("ačiū\n", "cp1257")
    with warnings.catch_warnings(action="error"):
        assert (
            read_ignored(path, "cp1257")
            == read_stop_words(path, "cp1257")
            == [*read_genders(path, "cp1257")]
            == ["ačiū"]
        )
    with pytest.raises(InputError, match=r"Row 1 .*--encoding"):
        read_ignored(path, "utf-8")


@pytest.mark.parametrize(("text", "code"), [("护士说她很累", "utf-16-le"), ("caf\u00e9\x01\x02\x03 noir", "cp1252")])
def test_the_named_encoding_holds_for_a_file_that_looks_binary(tmp_path, text, code):
    (tmp_path / "a.txt").write_text(f"{text}\n", code)
    with warnings.catch_warnings(action="error"):
        assert texts(tmp_path / "a.txt", encoding=code) == [text]
