"""The page of a corpus and that of an answer, in a browser."""

import pytest
import tiny
from invented import explanation

from hf_contrastive import InputError, explain_corpus
from hf_contrastive.display import html

PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 375, "height": 667}}
TEXTS = [
    "If only it were shorter.",
    "A life of iffy gifts.",
    "I didn't like Zoë's   café.",
    "She didn\u2019t stay for 2 hours.",
    "护士说她很累",
    "A <b>(dull)</b> film",
]


@pytest.fixture
def show(tmp_path, open_page):
    def show_(content, **context):
        (tmp_path / "page.html").write_text(content, encoding="utf-8")
        return open_page(tmp_path / "page.html", **context)

    return show_


def corpus(texts, golds=None, **options):
    golds = golds or [None] * len(texts)
    rows = [explanation(text, row=row, gold=gold) for row, (text, gold) in enumerate(zip(texts, golds, strict=True), 1)]
    return html.page(rows, "my-model", **options)


def shown_rows(page):
    return [int(header.split()[1]) for header in page.locator("article:visible header").all_text_contents()]


def test_errors_are_counted_marked_and_filtered_whatever_the_labels_case(tmp_path, open_page):
    explain = tiny.explainer()
    right = explain("Wow")["prediction"]
    wrong = next(label for label in tiny.LABELS if label != right)
    rows = [{"text": "Wow", "label": label} for label in (right.upper(), wrong.title(), f"{right} ", None)]
    explain_corpus(rows, tmp_path / "out.html", explain)
    page = open_page(tmp_path / "out.html", **PHONE)
    assert "Errors: 1 of 3 labelled texts" in page.inner_text("body")
    assert [card.locator(".error").count() for card in page.locator("article").all()] == [0, 1, 0, 0]
    for outcome, expected in [("error", [2]), ("correct", [1, 3])]:
        page.select_option("#outcome", outcome)
        assert shown_rows(page) == expected
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize(
    ("golds", "labels", "summary"),
    [
        ([1, "0.0", None], ["Bad", "Good"], "Errors: 1 of 2 labelled texts (50.0%).</p>"),
        (["good", "bad", -1], ["Bad", "Good"], "Errors: 1 of 2 labelled texts (50.0%). Not counted: 1 with -1"),
        ([-1, "good", "-1"], ["-1", "Good"], "Errors: 2 of 3 labelled texts (66.7%).</p>"),
        ([["good"], ["good", "bad"], "BAD"], None, "Errors: 1 of 2 labelled texts (50.0%).</p>"),
        (
            ["pos", "neg", "pos"],
            None,
            "labels (“pos”, “neg”) do not match the model&#39;s (“Good”, “Bad”)",
        ),
        (["good", "neg", "bad"], None, "Errors: 2 of 3 labelled texts (66.7%). The model never names “neg”"),
    ],
)
def test_labels_as_files_have_them(golds, labels, summary):
    assert summary in corpus(["Wow"] * 3, golds, **({"labels": labels} if labels else {}))


@pytest.mark.parametrize("labels", [["Bad", "Good"], ["LABEL_0", "LABEL_1"]])
@pytest.mark.parametrize("golds", [[-1, 1], [2, 1], [-1, 0, 1], ["neg", 1]])
def test_numbers_are_class_ids_only_if_all_labels_fit(golds, labels):
    rows = [explanation("Wow", labels[1], labels[0], gold=gold) for gold in golds]
    content = html.page(rows, "my-model", labels)
    file_labels, model_labels = (", ".join(f"“{name}”" for name in names) for names in (golds, labels))
    assert f"({file_labels}) do not match the model&#39;s ({model_labels})" in content
    assert "class ids, which are 0 to 1" in content
    assert "Errors:" not in content and 'id="outcome"' not in content and "✗" not in content


def test_nothing_is_said_of_errors_without_labels_or_for_a_score():
    scored = [explanation("Wow", "LABEL_0", None, gold=gold) for gold in (0, 3)]
    for content in (
        corpus(TEXTS),
        corpus(["Wow"] * 2, [-1, -1], labels=["Bad", "Good"]),
        html.page(scored, "my-model"),
    ):
        assert "Errors" not in content and 'id="outcome"' not in content


def test_the_search_finds_what_a_reader_means_and_marks_it(show):
    page = show(corpus(TEXTS))
    for query, rows, marked in [
        ("if", [1], "If"),
        ("iff", [2], "iff"),
        ("didn\u2019t", [3, 4], "didn'tdidn\u2019t"),
        ("DIDN'T like", [3], "didn't like"),
        ("zoe's cafe", [3], "Zoë's   café"),
        ("很累", [5], "很累"),
        ("<b>(dull", [6], "<b>(dull"),
        ("2", [2, 4], "2"),
        ("row 5", [5], ""),
        ("ife", [], ""),
        ("", [1, 2, 3, 4, 5, 6], ""),
    ]:
        page.fill("#search", query)
        assert (shown_rows(page), "".join(page.locator("mark:visible").all_text_contents())) == (rows, marked), query
    assert page.locator("dd:visible").all_text_contents() == TEXTS


def test_the_search_finds_contractions_that_a_tokenizer_split(show):
    page = show(corpus(["it 's fun", "It's not", "i do n't care", "Don't", "its do not", "john 's", "i ca n't"]))
    for query, rows, marked in [
        ("it's", [1, 2], "it 'sIt's"),
        ("it 's", [1, 2], "it 'sIt's"),
        ("don\u2019t", [3, 4], "do n'tDon't"),
        ("do n't care", [3], "do n't care"),
        ("john's", [6], "john 's"),
        ("can't", [7], "ca n't"),
    ]:
        page.fill("#search", query)
        assert (shown_rows(page), "".join(page.locator("mark:visible").all_text_contents())) == (rows, marked), query


def test_matches_far_down_are_marked_as_they_come_into_view(show):
    page = show(corpus(["A dull film."] * 80))
    page.fill("#search", "dull")
    page.locator("article").last.scroll_into_view_if_needed()
    assert page.locator("article").last.locator("mark").first.text_content(timeout=5000) == "dull"


def test_the_filters_are_applied_after_back(show, tmp_path):
    page = show(html.page([explanation(text, ("Good", "Odd")[i % 2], row=i) for i, text in enumerate(TEXTS)], "m"))
    page.fill("#search", "didn't")
    page.select_option("#prediction", "Odd")
    page.goto("about:blank")
    page.go_back()
    page.get_by_text("1 of 6 shown").wait_for(timeout=5000)
    assert (page.input_value("#prediction"), shown_rows(page)) == ("Odd", [3])


@pytest.mark.parametrize("context", [{}, PHONE], ids=["desktop", "phone"])
def test_the_focus_is_never_under_the_bar(show, context):
    page = show(corpus(["A dull film."] * 14), **context)
    page.locator("summary").last.focus()
    for _ in range(13):
        page.keyboard.press("Shift+Tab")
        top, bar = page.evaluate(
            "[document.activeElement.getBoundingClientRect().top, document.querySelector('nav').offsetHeight]"
        )
        assert top >= bar - 1


def test_scores_are_reached_by_keyboard_also_in_a_notebook(show):
    result = explanation("Dull film")
    for content in (result.to_html(), result._repr_html_()):
        page = show(content)
        page.keyboard.press("Tab")
        scores = "words => words.map(word => getComputedStyle(word, '::after').content)"
        assert page.locator("[data-score]").evaluate_all(scores) == ['"+0.5"', '"-0.25"', *["none"] * 4]


def answer():
    return explanation(
        "Why",
        "It runs. It sleeps.",
        None,
        answer="whole",
        documents=["Dogs", "Cats"],
        words=["Why", "Dogs", "Cats"],
        segments=[0, 1, 2],
        offsets=[[0, 3], [0, 4], [0, 4]],
        scores={"contrastive": None, "target": [1.0, 2.0, 4.0], "foil": None},
        parts=[{"focus": [0, 8], "scores": [0.5, 5.0, -1.0]}, {"focus": [9, 19], "scores": [0.5, -3.0, 5.0]}],
    )


def test_the_documents_follow_the_picked_sentence_and_stay_open(show):
    page = show('<meta charset="utf-8">' + answer()._repr_html_() * 2)  # as in a notebook, where each is on its own
    first, second = page.locator("article").all()
    for summary in page.locator(".texts details:not([open]) summary").element_handles():
        summary.click()

    def colours(card):
        words = card.locator(".texts [data-score]:visible")
        return words.evaluate_all("words => words.map(word => [word.className, word.dataset.score].join())")

    first.locator("label").nth(1).click()
    assert colours(first) == ["for,+0.5", "for,+5", "against,-1"]
    assert first.locator(".texts summary b:visible").all_text_contents() == ["+0.5", "+5", "-1"]
    page.keyboard.press("ArrowRight")
    assert colours(first) == ["for,+0.5", "against,-3", "for,+5"]
    assert colours(second) == ["for,+1", "for,+2", "for,+4"]


def test_a_few_very_long_units_count_towards_the_limit():
    with pytest.raises(InputError, match=r"20,000,000 characters.*draw one foil"):
        html.page([explanation("Wow", words=["w" * 21_000_000])])


@pytest.mark.parametrize(
    ("method", "signed", "is_drawn_signed"),
    [("gradient_norm", None, False), ("lrp", None, True), ("unregistered", None, True), ("unregistered", False, False)],
)
def test_a_result_says_whether_it_is_signed_or_else_its_method_does(method, signed, is_drawn_signed):
    result = explanation("A dull film", method=method, signed=signed)
    if signed is None:  # as both releases stored it
        del result["signed"]
    assert ("without a sign" not in result.to_html()) == is_drawn_signed
