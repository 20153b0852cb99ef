import io

import pytest
import tiny
from rich.console import Console

from hf_contrastive import Explanation
from hf_contrastive.display import terminal

MARKUP = 'a <b>bold</b> & "odd" <!-- note [red]x[/red] :smile: <script>alert(1)</script>'


@pytest.fixture(scope="module")
def explain():
    return tiny.explainer(built=tiny.model(id2label={0: "<neg>", 1: '"pos" [bold]', 2: "\x1b[2J"}))


@pytest.fixture
def write(tmp_path):
    def write_(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        return tmp_path / "page.html"

    return write_


def test_markup_stays_text_in_a_browser(explain, open_page, write):
    found = explain(MARKUP, target=0, foil=1)
    for html in (found.to_html(), '<meta charset="utf-8">' + found._repr_html_()):
        page = open_page(write(html))
        assert page.locator("dd").all_text_contents() == [MARKUP] * 3
        assert page.locator("dt").first.text_content() == 'contrastive<neg> rather than "pos" [bold]'
        assert page.locator("b, script, neg").count() == 0


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")])
def test_red_is_for_and_blue_against_with_scores_on_hover(explain, open_page, write, scheme, ink):
    found = Explanation(explain("A dull film."), probabilities={"target": 0.612, "foil": 0.25})
    found["scores"]["contrastive"] = [2.0, -1.0, 0.0, None]
    page = open_page(write(found.to_html()), color_scheme=scheme)
    words = page.locator("[data-view=contrastive] [data-score]")
    colours = words.evaluate_all("words => words.map(word => getComputedStyle(word).backgroundColor)")
    assert colours[0] == "rgba(230, 57, 54, 0.75)"
    assert colours[1].startswith("rgba(38, 120, 235, 0.37")
    assert colours[2].endswith(", 0)")
    assert words.first.evaluate("word => getComputedStyle(word).color") == ink
    tooltip = "word => getComputedStyle(word, '::after').content"
    assert words.nth(1).evaluate(tooltip) == "none"
    words.nth(1).hover()
    assert words.nth(1).evaluate(tooltip) == '"-1"'
    assert page.locator("s").text_content() == "."
    assert all(part in page.inner_text("body") for part in ("61.2%", "25.0%", "against", "for"))


def test_an_unsigned_method_is_not_drawn_as_for_and_against(explain):
    assert "without a sign" in explain("Wow", method="gradient_norm").to_html()


@pytest.mark.parametrize("colour", [None, "truecolor"])
def test_markup_and_escapes_stay_text_in_a_terminal(explain, colour):
    screen = io.StringIO()
    found = explain(MARKUP + " \x1b]0;title\x07\r\x9b", target=0, foil=2)
    console = Console(file=screen, width=300, color_system=colour, record=True, no_color=False)
    terminal.show(found, console)
    assert console.export_text().count(MARKUP + r" \x1b]0;title\x07\r\x9b") == 3
    assert not any(code in screen.getvalue() for code in ("\x1b]", "\x1b[2J", "\x07", "\r", "\x9b"))
    assert ("\x1b[38;2;" in screen.getvalue()) == bool(colour)


def test_the_contrast_comes_first_and_a_long_text_is_shown_once(explain, open_page, write):
    for text, views in [("A dull film.", ["contrastive", "target", "foil"]), ("a " * 110, ["contrastive"])]:
        page = open_page(write(explain(text).to_html()))
        assert [row.get_attribute("data-view") for row in page.locator("dd:visible").all()] == views
    page.get_by_text("Each alone").click()
    assert page.locator("dd:visible").count() == 3
