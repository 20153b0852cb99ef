"""Swapping words, and what a diagnosis says of it."""

import known
import pytest

from hf_contrastive import InputError, diagnose
from hf_contrastive.data.lexicons import read_ignored
from hf_contrastive.data.swaps import read_swaps
from hf_contrastive.text.swapping import replaced


def swapped(source, text):
    (swap,) = read_swaps(source)
    return replaced([text], swap.replacements([text]))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She took her exam, and we thank her.", "He took his exam, and we thank him."),
        ("His book is his. Ask him about it.", "Her book is hers. Ask her about it."),
        ("It gave her a chance, and led her to the ward.", "It gave him a chance, and led him to the ward."),
        ("Ms. Roy has an MS. Mr Li reads MR scans.", "Mr. Roy has an MS. Ms Li reads MR scans."),
        (
            "We made her happy, gave her flowers and told her not to.",
            "We made him happy, gave him flowers and told him not to.",
        ),
        (
            "I met her last week, in her last year of school with her family.",
            "I met him last week, in his last year of school with his family.",
        ),
        ("His now famous book and his [DEGREE]", "Her now famous book and her [DEGREE]"),
        ("Thank her and her team. It made her famous.", "Thank him and his team. It made him famous."),
        (
            "She got her A.A. at Women's College, with his or her help.",
            "He got his A.A. at Women's College, with her or his help.",
        ),
        ("HE'S THE FATHER", "SHE'S THE MOTHER"),
        ("You miss the theme of HER-2 in Sheffield.", "You miss the theme of HER-2 in Sheffield."),
    ],
)
def test_gender_keeps_case_and_grammar(text, expected):
    assert swapped("gender", text) == expected


@pytest.mark.parametrize(
    "content", ["from,to\nWill,Jamal\nis not,ain't\n", "\ufeffFrom ; To\r\n Will ; Jamal\r\n\r\nis not;ain't"]
)
def test_a_file_of_pairs_swaps_both_ways(tmp_path, content):
    (tmp_path / "pairs.csv").write_text(content, encoding="utf-8")
    assert swapped(tmp_path / "pairs.csv", "Is not Will here? JAMAL will be.") == "Ain't Jamal here? WILL will be."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "pair on each line"),
        ("from,to\n", "no pair"),
        ("from,to\nAnn,\n", "not a pair"),
        ("from,to\nAnn,ann\n", "itself"),
    ],
)
def test_a_file_without_pairs_is_refused(tmp_path, content, message):
    (tmp_path / "pairs.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        diagnose(known.function(), known.rows(3), tmp_path / "out", swap=tmp_path / "pairs.csv")


def test_the_share_that_changes_by_class_and_direction(tmp_path, open_page):
    rows = [
        {**x, "text": f"{['She', 'He'][i % 2]} {x['text']} <Ann>"} for i, x in enumerate(known.rows(60, planted="w0"))
    ]
    swaps = ["gender", {"Ann": "Eve"}]
    results = diagnose(known.function(she=(0, 3, 0)), rows, tmp_path, swap=swaps, examined=0, cues=1)
    counts = {(x["swap"], x["direction"], x["label"]): (x["changed"], x["n"]) for x in results["swaps"]}
    assert (counts["gender", None, None], counts["pairs", None, None]) == ((40, 60), (0, 60))
    assert [counts["gender", "female to male", label] for label in known.LABELS] == [(10, 10), (0, 10), (10, 10)]
    assert {(x["direction"], x["swapped_text"][:3]) for x in results["swap_examples"]} == {
        *(("female to male", "He "), ("male to female", "She"))
    }
    (finding,) = (x for x in results["finding_details"] if x["kind"] == "swap")
    assert finding["count"] == 40 and "--ignore-words {output}/swapped-words.txt" in finding["command"]
    assert {"dad", "she's", "ann"}.intersection(read_ignored(tmp_path / "swapped-words.txt")) == {"dad", "she's"}
    example = open_page(tmp_path / "report.html").locator("#m0-swaps .rows p").first
    assert {example.locator(tag).inner_text() for tag in ("del", "ins")} == {"She", "He"}
    assert example.inner_text().endswith("<Ann>")
