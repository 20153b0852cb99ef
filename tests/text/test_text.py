"""Words, tokens and pooling, without a model."""

import pytest
import tiny
from hypothesis import assume, given
from hypothesis import strategies as st

from hf_contrastive.options import UNITS, Options
from hf_contrastive.text.cutting import Limit, fitted
from hf_contrastive.text.encoding import encode
from hf_contrastive.text.examples import read_example
from hf_contrastive.text.pooling import pool
from hf_contrastive.text.units import split_units
from hf_contrastive.text.words import _BEYOND_LATIN, _WORD, locate_words, split_words

TOKENIZER = tiny.tokenizer()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("'It's o\u2019clock' - 3.5%", "' It's o\u2019clock ' - 3 . 5 %"),
        ("well-known_name", "well - known _ name"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("a\u200bb\x00c\u00a0d", "a b c d"),
        ("東京ですok", "東 京 で す ok"),
    ],
)
def test_default_words(text, words):
    assert [text[word.start : word.end] for word in split_words([text])] == words.split()


def test_the_callers_words_may_skip_parts_and_run_into_the_pair():
    assert locate_words(["cat, a dog", "New York"], ["a", "New York"]) == [(0, 5, 6), (1, 0, 8)]
    assert locate_words(["don't"], ["do", "n't"]) == [(0, 0, 2), (0, 2, 5)]


@pytest.mark.parametrize(("pooling", "first"), [("sum", -2), ("max", 1), ("mean", -1), ("absmax", -3)])
def test_pooling(pooling, first):
    units = [range(0), range(1), range(1), range(1, 3)]
    assert pool([[9, 1, -3, 4]], units, 5, {4}, pooling)[0] == [first, 2, 2, 0, None]


@given(st.text(st.characters(codec="utf-8"), max_size=30), st.sampled_from([None, "Q: {text}\nA:", "a{text}b"]))
def test_every_word_has_a_token_and_sum_pooling_loses_nothing(text, template):
    assume(text.strip() and split_words([text]))
    example = read_example({"text": text}, Options())
    encoding = encode(TOKENIZER, example, example.prompt(template))
    assert {word for words in encoding.units for word in words} == set(range(len(example.units)))
    if template is None:
        (scores,) = pool([[1.0] * len(encoding.ids)], encoding.units, len(example.units), (), "sum")
        assert sum(scores) == pytest.approx(len(encoding.ids) - 2)


@given(st.integers(1, 15), st.integers(1, 15), st.integers(5, 20))
def test_pairs_are_cut_as_transformers_cuts_them(first, second, limit):
    texts = " dog" * first, " film" * second
    example = read_example({"text": texts[0], "text_pair": texts[1]}, Options())
    found = fitted(encode(TOKENIZER, example, example.prompt(None)), Limit(limit))
    assert list(found.ids) == TOKENIZER(*texts, truncation=True, max_length=limit)["input_ids"]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("sentence", ["Dr. Zoë 🦑 paid 3.5 in the U.S. today.", "Why?", "她很累。", "好。", "End"]),
        ("line", ["Dr. Zoë 🦑 paid 3.5 in the U.S. today. Why?", "她很累。好。", "End"]),
        ("paragraph", ["Dr. Zoë 🦑 paid 3.5 in the U.S. today. Why?\r\n她很累。好。", "End"]),
    ],
)
def test_longer_units(unit, expected):
    text = " Dr. Zoë 🦑 paid 3.5 in the U.S. today. Why?\r\n她很累。好。\r\n \r\nEnd\n"
    assert [text[start:end] for _, start, end in split_units([text], unit)] == expected


@given(st.text(st.sampled_from('ab Z.!?"()\n\r\u200b。é🦑')), st.sampled_from(UNITS))
def test_units_hold_every_visible_character_once(text, unit):
    def visible(part):
        return "".join(part.replace("\u200b", "").split())

    assert visible("".join(text[start:end] for _, start, end in split_units([text], unit))) == visible(text)


def test_the_quick_pattern_for_latin_text_finds_the_same_words():
    latin = [chr(code) for code in range(0x3000) if not _BEYOND_LATIN.match(chr(code))]
    text = "".join(f"{c} a{c}b {c}{c}'{c}\u2019" for c in latin)
    assert len(latin) > 600
    assert [match.span() for match in _WORD.finditer(text)] == [word[1:] for word in split_words([text])]


def test_a_run_of_flags_is_a_word_for_each():
    text = "🇩🇰🇬🇷" * 50 + "🇩 a"
    assert [text[start:end] for _, start, end in split_words([text])] == [*["🇩🇰", "🇬🇷"] * 50, "🇩", "a"]
