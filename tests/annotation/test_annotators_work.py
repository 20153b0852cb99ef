"""Whose work the page holds, and that none of it is lost or made up: by keyboard, and by touch on a phone."""

import json
import re

import pytest
from browsing import PHONE, ByKeyboard, OnAPhone, centre, downloaded, pressed, word

from hf_contrastive import InputError, annotate, load_rationales
from hf_contrastive.display import html

ROWS = [
    {"text": "I saw a dull film.", "label": "bad"},
    {"text": "A fine cast", "label": "good"},
    {"text": "Lovely music here", "label": "good"},
    {"text": "Far too long", "label": "bad"},
]
# What a page of release 2 keeps for these rows, after Ann finished one text and began the next.
KEY = "4e8bb40505607c6ed27047dc473182ab"
SINGLE_ENTRY = {"name": "Ann", "at": 1, "marks": [[4, 3], [1], [], []], "done": [True, False, False, False]}


@pytest.fixture
def path(tmp_path):
    annotate(ROWS, tmp_path / "page.html")
    return tmp_path / "page.html"


@pytest.fixture(params=[ByKeyboard, OnAPhone])
def user(request, path, open_page):
    return request.param(open_page(path, **request.param.context))


def saved_rows(user, folder):
    path = downloaded(user.page, folder, lambda: user.press("#save"))
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def saved(user, folder):
    return [(row["annotator"], row["text"], row["rationales"]) for row in saved_rows(user, folder)]


def with_single_entry(page, **changes):
    page.evaluate("([key, entry]) => localStorage.setItem(key, entry)", [KEY, json.dumps(SINGLE_ENTRY | changes)])
    page.reload()


def test_each_name_has_its_own_work(user, tmp_path):
    page = user.page
    user.enter_name("Ann")
    user.mark(3)
    user.press("#next")
    user.enter_name("Ben")
    assert (pressed(page), page.inner_text("#place"), page.inner_text("#count")) == ([], "Text 1", "0 of 4 done")
    user.mark(1)
    assert saved(user, tmp_path) == [("Ben", ROWS[0]["text"], [0, 1, 0, 0, 0, 0])]
    page.reload()
    assert (page.input_value("#name"), pressed(page)) == ("Ben", ["saw"])
    user.enter_name("ann ")
    assert page.inner_text("#place") == "Text 2"
    assert saved(user, tmp_path) == [("ann", ROWS[0]["text"], [0, 0, 0, 1, 0, 0])]


def test_work_before_a_name_goes_to_the_first_name_and_a_misspelt_name_can_be_corrected(user, tmp_path):
    user.mark(3)
    user.enter_name("Anm")
    user.mark(4)
    user.enter_name("Ann")
    assert pressed(user.page) == []
    user.press("#rename")
    user.press("#move")
    assert saved(user, tmp_path) == [("Ann", ROWS[0]["text"], [0, 0, 0, 1, 1, 0])]
    user.enter_name("Anm")
    assert pressed(user.page) == []


@pytest.fixture
def after_ann(path, open_page):
    """The page, after Ann marked a word and Eve typed her own name."""
    user = ByKeyboard(open_page(path))
    user.enter_name("Ann")
    user.mark(3)
    user.enter_name("Eve")
    return user.page


def test_tab_goes_from_a_new_name_to_the_words(after_ann):
    for key in ("Tab", " "):
        after_ann.keyboard.press(key)
    assert pressed(after_ann) == ["I"]
    after_ann.fill("#name", "Ann")
    assert pressed(after_ann) == ["dull"]


@pytest.mark.parametrize("key", [" ", "Enter", "Escape"])
def test_no_work_is_moved_without_a_confirmation(after_ann, key):
    after_ann.locator("#rename").press("Enter")
    assert pressed(after_ann) == []
    assert "“Ann” and “Eve” both you?" in after_ann.get_by_role("dialog").inner_text()
    after_ann.keyboard.press(key)
    assert (pressed(after_ann), after_ann.get_by_role("dialog").count()) == ([], 0)
    after_ann.fill("#name", "Ann")
    assert pressed(after_ann) == ["dull"]


@pytest.mark.parametrize("buttons", ["next", "skip", "next next back", "next next undo"])
def test_after_a_click_on_a_button_the_keys_mark_words(buttons, path, open_page):
    page = open_page(path)
    for button in buttons.split():
        page.click(f"#{button}")
    for key in ("ArrowRight", " "):
        page.keyboard.press(key)
    assert (page.inner_text("#place").split()[1], pressed(page)) == ("2", ["fine"])


def test_a_button_keeps_the_keyboards_focus_until_it_is_disabled(path, open_page):
    page = open_page(path)
    for button, place in [("#next", "Text 3"), ("#back", "Text 1 · done")]:
        page.focus(button)
        for key in ("Enter", " "):
            page.keyboard.press(key)
        assert page.inner_text("#place") == place
    page.keyboard.press(" ")
    assert pressed(page) == ["I"]


def test_work_without_a_name_does_not_replace_that_of_the_name_then_typed(path, open_page):
    page = open_page(path)
    for name, index in [("Ann", 3), ("", 1)]:
        page.fill("#name", name)
        word(page, index).click()
    page.fill("#name", "Ann")
    page.keyboard.press("Enter")
    assert pressed(page) == ["dull"]
    assert "Ann had already worked on 1" in page.inner_text("#message")
    page.fill("#name", "")
    assert pressed(page) == ["saw"]


def test_the_single_entry_of_release_2_becomes_the_work_of_its_name_alone(path, open_page):
    page = open_page(path)
    with_single_entry(page)
    assert (page.input_value("#name"), pressed(page), page.inner_text("#count")) == ("Ann", ["fine"], "1 of 4 done")
    word(page, 2).click()
    page.fill("#name", "Ben")
    assert (pressed(page), page.inner_text("#count")) == ([], "0 of 4 done")
    page.fill("#name", "Ann")
    page.reload()
    assert pressed(page) == ["fine", "cast"]
    assert json.loads(page.evaluate("key => localStorage.getItem(key)", KEY)) == SINGLE_ENTRY

    with_single_entry(page, at=2, marks=[[4, 3], [1], [0], []])  # she went on in the older page
    assert pressed(page) == ["Lovely"]
    page.click("#back")
    assert pressed(page) == ["fine", "cast"]


def test_a_single_entry_without_a_name_goes_to_the_first_name(path, open_page):
    page = open_page(path)
    with_single_entry(page, name="")
    for name, marks in [("Cy", ["fine"]), ("Ben", [])]:
        page.fill("#name", name)
        page.keyboard.press("Enter")
        page.reload()
        assert (page.input_value("#name"), pressed(page)) == (name, marks)


def test_a_skipped_text_counts_for_nothing(user, tmp_path):
    assert user.page.get_by_role("button", name="Skip").count() == 1
    user.enter_name("Ann")
    user.mark(3)
    user.press("#skip")
    user.press("#next")
    assert user.page.inner_text("#count") == "1 of 4 done, 1 skipped"
    (row,) = saved_rows(user, tmp_path / "marks")
    assert re.fullmatch(r"\d{4}-.*Z", row.pop("saved_at"))
    assert row == {**ROWS[1], "words": ["A", "fine", "cast"], "annotator": "Ann", "rationales": [0, 0, 0]}
    assert list(load_rationales(tmp_path / "marks")["text"]) == [ROWS[1]["text"]]


@pytest.mark.parametrize("kind", [ByKeyboard, OnAPhone])
def test_a_second_tab_loses_nothing(kind, path, chromium, tmp_path):
    with chromium.new_context(**kind.context) as browser:
        first, second = kind(browser.new_page()), kind(browser.new_page())
        first.page.goto(path.as_uri())
        first.page.fill("#name", "Ann")
        second.page.goto(path.as_uri())
        first.page.bring_to_front()
        for index in (3, 1):
            first.mark(index)
            first.press("#next")
        second.page.bring_to_front()
        second.mark(4)
        second.page.reload()
        assert [marks for _, _, marks in saved(second, tmp_path)] == [[0, 0, 0, 1, 1, 0], [0, 1, 0]]
        second.enter_name("Ben")
        second.mark(0)
        first.page.reload()
        assert (first.page.input_value("#name"), first.page.inner_text("#count")) == ("Ann", "2 of 4 done")


@pytest.mark.parametrize("gesture", ["double tap", "double click", "Enter on a word", "Enter on the button"])
def test_a_double_tap_or_a_held_key_is_one_step(gesture, path, open_page):
    page = open_page(path, **(PHONE if gesture == "double tap" else {}))
    page.click("#help summary")
    if gesture == "double tap":
        place = centre(page.locator("#next"))
        for _ in range(2):
            page.touchscreen.tap(*place)
    elif gesture == "double click":
        page.dblclick("#next")
    else:
        (word(page, 0) if gesture == "Enter on a word" else page.locator("#next")).focus()
        for _ in range(3):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
    assert (page.inner_text("#count"), page.inner_text("#place"), pressed(page)) == ("1 of 4 done", "Text 2", [])
    page.click("#next")
    assert page.inner_text("#count") == "2 of 4 done"


def test_the_overview_shows_each_state_and_jumps(user):
    page = user.page
    assert page.get_by_text("Overview").count() == 1
    user.mark(3)
    user.press("#next")
    user.press("#skip")
    user.mark(0)
    user.press("#overview summary")
    page.wait_for_selector('#texts [aria-current="true"]')
    assert page.locator("#texts small").all_text_contents() == ["done, 1 marked", "skipped", "begun", "to do"]
    user.jump(0)
    assert (page.inner_text("#place"), pressed(page)) == ("Text 1 · done", ["dull"])


def test_a_change_after_saving_is_unsaved_work(user, tmp_path):
    page = user.page
    user.enter_name("Ann")
    user.mark(3)
    saved(user, tmp_path)
    assert page.inner_text("#message").startswith("Saved 1 of 4")
    user.mark(4)
    assert page.inner_text("#message") == "You have unsaved work."
    page.reload()
    assert page.inner_text("#message") == "You have unsaved work."
    user.mark(4)
    assert page.inner_text("#message").startswith("Saved 1 of 4")
    user.press("#skip")
    user.mark(1)
    saved(user, tmp_path)
    assert "send only this one" in page.inner_text("#message")


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(path, open_page, tmp_path):
    user = ByKeyboard(page := open_page(path))
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    user.mark(3)
    user.enter_name("Ann")
    user.press("#next")
    assert "keeps nothing" in page.inner_text("#message")
    assert saved(user, tmp_path) == [("Ann", ROWS[0]["text"], [0, 0, 0, 1, 0, 0])]


@pytest.mark.parametrize("kind", [ByKeyboard, OnAPhone])
def test_the_next_question_and_the_focused_word_are_in_view(kind, tmp_path, open_page):
    long = {"text": "The film was dull. " * 80, "label": "bad"}
    annotate([long, long | {"label": "good"}], tmp_path / "page.html")
    user = kind(page := open_page(tmp_path / "page.html", **PHONE))
    is_on_top = """node => {
        const box = node.getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === node;
    }"""
    word(page, 399).focus()
    assert word(page, 399).evaluate(is_on_top)
    user.press("#next")
    assert page.inner_text("#question") == "Why good?"
    assert page.locator("#question").evaluate(is_on_top) and word(page, 0).evaluate(is_on_top)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_on_a_phone_the_first_text_is_in_view_and_small_words_are_easy_to_hit(path, open_page):
    page = open_page(path, **PHONE)
    boxes = [x.bounding_box() for x in page.locator("#text span").all()]
    assert boxes[0]["y"] + boxes[0]["height"] < min(page.locator("#message").bounding_box()["y"], 667)
    assert min(box["width"] for box in boxes) >= 24 and min(box["height"] for box in boxes) >= 36


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"text": "护士说她很累护士说她" * 1000, "label": "a"}] * 100, "500,000 words .* has 1,000,000"),
        ([{"text": "A", "text_pair": "b " * 10_000, "label": "a"}] * 50, "500,000 words .* has 500,050"),
        ([{"text": "w" * 100_000, "label": "a"}] * 201, "20,000,000 characters"),
        ([ROWS[0]] * (html.MAX_TEXTS + 1), "5,000 texts, and the input has 5,001"),
    ],
    ids=["chinese", "pairs", "characters", "texts"],
)
def test_too_large_a_page_is_refused_with_its_cause_and_cure(rows, cause, tmp_path):
    with pytest.raises(InputError, match=f"to annotate holds at most {cause}.*Split .*--head"):
        annotate(rows, tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
