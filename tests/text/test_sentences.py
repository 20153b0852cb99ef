"""Sentences in Markdown, around inch marks, and in other languages."""

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from hf_contrastive import InputError
from hf_contrastive.text.units import VISIBLE, split_units

GERMAN = "Die Messe beginnt am 12. März in Bonn."


@pytest.mark.parametrize(
    "sentences",
    [
        ["Prices\n", "| Item | Note |\n", "|---|:-:|\n", "| Oak | Dear. Heavy. |\n", "| Elm | cheap |\n", "Ask us."],
        ["Item | Price\r\n", "--- | ---\r\n", "Oak | 3\r\n", "Elm | 4\r\n\r\n", "Use a | b here. ", "Then stop."],
        ["# Care\n", "Oil it\nonce a year. ", "You need:\n", "- a cloth\n", "- oil. ", "Not much.\n", "* time"],
        ["Steps\n", "1. Sand it\n", "2. Oil it\n", "10) Wait"],
        ["**Oil it.** ", "Then wait.\n", "```sh\n# oil. Then\n- wait\n```\n", "> A quote."],
        ["The team scored\n12. ", "Then it rained."],
        ['The shelf is 30" wide. ', "It is oak. ", 'The screws are 2" long.'],
        ['A 27" screen. ', 'She said "It is 4. I want 5" and left. ', 'Take a ½" bolt. ', 'Or a 1" one.'],
    ],
    ids=[
        "table",
        "table without a frame",
        "heading and list",
        "numbered list",
        "emphasis and code",
        "no list",
        "inches",
        "inches and quotes",
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert [text[start:end] for _, start, end in split_units([text], "sentence")] == [x.strip() for x in sentences]


@given(
    st.lists(
        st.sampled_from(["| a |", "\n", "\r\n", "- ", "1. ", "# ", "Oak. ", '2"', " ", "|-|", "é🦑", "```", "**", '"'])
    )
)
def test_each_visible_character_is_in_one_sentence(pieces):
    text = "".join(pieces)
    joined = "".join(text[start:end] for _, start, end in split_units([text], "sentence"))
    assert VISIBLE.findall(joined) == VISIBLE.findall(text)


@pytest.mark.parametrize("language", ["de", "DE", "de-AT", "de_CH"])
def test_a_languages_own_rules(language):
    explain = tiny.explainer(unit="sentence")
    assert explain(f"{GERMAN} Gut.", language=language)["words"] == [GERMAN, "Gut."]
    assert len(explain(GERMAN)["words"]) == 2


def test_a_language_without_rules_is_told():
    explain = tiny.explainer(unit="sentence")
    with pytest.raises(InputError, match='a code such as "de"'):
        explain(GERMAN, language="German")
    with pytest.warns(UserWarning, match="no sentence rules for the language 'ger'"):
        explain(GERMAN, language="ger")
