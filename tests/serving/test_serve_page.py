"""The page, in a real browser."""

import csv
import json
import threading

import copying
import pytest
import tiny
from playwright.sync_api import expect

import hf_contrastive
from hf_contrastive import from_function
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.display.phrasing import probability
from hf_contrastive.serving import citing

pytestmark = pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")

HOSTILE = "<img src=//a.invalid/x onerror=alert(1)> ${alert(2)} {{value}} @children"
ROWS = [("A dull film.", "bad"), ("A fine film.", "good"), ("Not dull at all.", "good"), ("=1+1 is dull", "bad")]


def lexicon(word="dull"):
    return from_function(lambda texts: [[0.8, 0.2] if word in x else [0.05, 0.95] for x in texts], ["bad", "good"])


@pytest.fixture
def visit(chromium):
    """Each call is a new visitor. A script error, a dialog, a refusal or a request to another host fails the test."""
    problems, contexts = [], []

    def open_(url, width=1100):
        contexts.append(chromium.new_context(viewport={"width": width, "height": 800}))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda x: x.url.startswith((url, "blob:", "data:")) or problems.append(x.url))
        page.goto(url)
        page.wait_for_selector("#explain-go")
        return page

    expect.set_options(timeout=30_000)
    yield open_
    for context in contexts:
        context.close()
    assert not problems


def explain(page, text, step=None):
    page.fill("#explain-text textarea", text)
    page.click("#explain-go")
    if step:
        page.wait_for_selector(f"[data-shown='{step}']")


def saved(page, name, tmp_path):
    if not (button := page.get_by_role("button", name=name, exact=True).first).is_visible():
        page.locator(".take-away summary:visible").first.click()
    with page.expect_download() as download:
        button.click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    return path


def choose(page, field, name):
    page.click(f"#{field} input")
    page.get_by_role("option", name=name).click()


def scores(page):
    return page.locator("dd[data-view=contrastive] [data-score]").evaluate_all("x => x.map(y => +y.dataset.score)")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_explain_a_new_foil_an_edit_by_keyboard_undo_components_and_taking_them_away(
    serve, visit, saved_model, tmp_path
):
    model = tiny.explainer()
    page = visit(serve(saved_model), width=375)
    explain(page, "A dull film", 1)
    first = model("A dull film", check=True)
    assert scores(page) == pytest.approx(first.scores["contrastive"], rel=0.01)
    (third,) = set(tiny.LABELS) - {first.target, first.foil}
    page.get_by_label(f"not this: {third}").click()
    expect(page.locator("[data-shown]")).to_have_text(f"Why {first.target} rather than {third}?")
    expected = model("A dull film", target=first.target, foil=third, check=True)
    assert scores(page) == pytest.approx(expected.scores["contrastive"], rel=0.01)

    assert list(hf_contrastive.load_explanations(saved(page, "JSON", tmp_path))) == [expected]
    assert saved(page, "Picture", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert f"rather than {third}" in saved(page, "Page", tmp_path).read_text()
    code, names = page.inner_text(".take-away code"), {}
    assert saved_model not in code  # of the server's folders only the last is shown
    exec(code.replace(repr(saved_model.rpartition("/")[2]), repr(saved_model)), names)
    assert names["result"] == expected

    page.locator("[data-word]").first.focus()
    for key in ("ArrowRight", "Enter", *"fine", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#explain-text textarea")).to_have_value("A fine film")
    expect(page.locator("[data-word]:focus")).to_have_text("fine")
    shares = [model(text, target=third).probabilities["target"] for text in ("A fine film", "A dull film")]
    expect(page.locator(".labels tr", has_text=third).locator(".share")).to_have_text(list(map(probability, shares)))
    assert fits(page)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#explain-text textarea")).to_have_value("A dull film")
    assert page.locator(".history li").count() == 2

    page.get_by_role("tab", name="Components").click()
    page.fill("#components-baseline textarea", "A dull film , not awful")
    page.click("#components-go")
    expect(page.locator("#components-baseline >> xpath=ancestor::*[contains(@class,'field')][1]")).to_contain_text(
        "token for token"
    )
    page.fill("#components-baseline textarea", "A fine film")
    page.click("#components-go")
    page.wait_for_selector(".components")
    found = model.components("A dull film", baseline="A fine film", target=first.target, foil=third)
    assert hf_contrastive.load_components(saved(page, "JSON", tmp_path)) == found
    assert fits(page)


def test_edits_errors_and_text_that_stays_text(serve, visit):
    page = visit(serve(lexicon(), editor=None))
    explain(page, f"A dull film {HOSTILE}", 1)
    assert page.inner_text("dd[data-view=contrastive]") == f"A dull film {HOSTILE}"
    page.get_by_role("button", name="Find the smallest edits").click()
    page.get_by_role("button", name="Use this edit").click()
    expect(page.locator("#explain-text textarea")).to_have_value(f"A film {HOSTILE}")
    expect(page.locator("[data-shown]")).to_have_text("Why good rather than bad?")
    page.locator("[data-word]", has_text="film").first.click()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#explain-text textarea")).to_have_value(f"A {HOSTILE}")
    explain(page, "a " * 5001)
    expect(page.locator(".field", has=page.locator("#explain-text"))).to_contain_text("the most is 10,000")
    assert page.input_value("#explain-text textarea") == "a " * 5001


def test_long_work_can_be_stopped_and_a_late_answer_replaces_no_newer_one(serve, visit, monkeypatch):
    started, release, cancelled = (threading.Semaphore(0) for _ in range(3))
    cancel = hf_contrastive.Monitor.cancel
    monkeypatch.setattr(hf_contrastive.Monitor, "cancel", lambda monitor: (cancel(monitor), cancelled.release()))

    def predict(texts):
        if "broken" in texts:
            raise RuntimeError("in /a/secret/folder")
        if any(text.startswith("slow") for text in texts) and len(texts) == 1:
            started.release()
            assert release.acquire(timeout=60)
        return [[0.8, 0.2]] * len(texts)

    page = visit(serve(from_function(predict, ["bad", "good"])))
    expect(page.locator("#explain-stop")).to_be_hidden()
    explain(page, "slow one")
    assert started.acquire(timeout=60)
    page.click("#explain-stop")
    expect(page.locator("#explain-status")).to_contain_text("Stopped.")
    assert cancelled.acquire(timeout=60)
    release.release()
    explain(page, "slow two")
    assert started.acquire(timeout=60)
    explain(page, "A quick film")
    assert cancelled.acquire(timeout=60)
    release.release(10)
    expect(page.locator("dd[data-view=contrastive]")).to_have_text("A quick film")
    expect(page.locator("#explain-stop")).to_be_hidden()
    assert page.locator(".history").count() == 0

    while release.acquire(blocking=False) or started.acquire(blocking=False):
        pass
    page.locator("[data-word]").first.click()
    page.keyboard.type("slow\n")
    assert started.acquire(timeout=60)
    page.set_viewport_size({"width": 375, "height": 300})
    page.locator(".legend").scroll_into_view_if_needed()
    expect(page.locator("#explain-stop")).to_be_in_viewport()
    expect(page.locator("#explain-status .progress-text")).to_be_in_viewport(ratio=0.95)
    page.fill("#explain-text textarea", "my new draft")
    release.release(10)
    expect(page.locator("dd[data-view=contrastive]")).to_have_text("slow quick film")
    page.wait_for_timeout(300)
    assert page.input_value("#explain-text textarea") == "my new draft"
    explain(page, "broken")
    expect(page.locator("#explain-status")).to_contain_text("This failed on the server, with a RuntimeError")


def test_data_two_models_and_visitors_who_see_only_their_own_work(serve, visit, tmp_path):
    with (path := tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *ROWS, *((f"Film {n}", "good") for n in range(60))])
    before, url = path.read_bytes(), serve([lexicon(), lexicon("A dull")], path)
    page, rows = visit(url, width=375), ".rows:visible > li > p:first-child"
    page.get_by_role("tab", name="Data").click()
    expect(page.get_by_text("The model has read 10 of them")).to_be_visible()
    page.get_by_role("button", name="Read all rows").click()
    page.get_by_label("good taken for good: 61").wait_for()
    choose(page, "data-show", "where the models differ")
    expect(page.locator(rows)).to_have_text(["Not dull at all.", "=1+1 is dull"])
    page.get_by_label("good taken for bad: 1").click()
    expect(page.locator(rows)).to_have_text(["Not dull at all."])
    (row,) = json.loads(
        saved(page, "Save the rows that match, with the model's answers, as JSON", tmp_path).read_text()
    )
    assert (row["row"], row["label"], [x["label"] for x in row["predictions"]]) == (3, "good", ["bad", "good"])
    page.locator(".rows select").select_option("bad")
    expect(page.get_by_text("changed from good")).to_be_visible()
    assert page.evaluate("window.onbeforeunload()")
    assert fits(page)
    page.get_by_role("button", name="Open in Explain").click()
    expect(page.locator(".columns article header")).to_contain_text(["prediction: bad", "prediction: good"])
    assert fits(page)
    page.locator("[data-word]", has_text="Not").first.click()
    page.get_by_role("button", name="Delete").click()
    page.wait_for_selector("[data-shown='2']")
    page.get_by_text("Keep this text with a label").click()
    page.get_by_label("Its right label").select_option("bad")
    page.get_by_role("button", name="Keep", exact=True).click()
    expect(page.locator("#explain-status")).to_contain_text("Kept.")
    page.get_by_role("tab", name="Data").click()
    expect(page.get_by_text("kept 1 text")).to_be_visible()
    (read,) = read_labelled(
        saved(page, "Save all rows as a CSV file for training", tmp_path), Reading()
    ).splits.values()
    expected = [*ROWS[:2], ("Not dull at all.", "bad"), ROWS[3], ("dull at all.", "bad")]
    assert [(row["text"], row["label"]) for row in (*read[:4], read[-1])] == expected
    assert (len(read), path.read_bytes()) == (65, before)

    other = visit(url)
    content = "".join(
        json.dumps({"said": text, "more": "x", "label": label}) + "\n" for text, label in [(HOSTILE, "0"), *ROWS[:1]]
    )
    other.evaluate(
        """content => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([content], "mine.jsonl"));
          document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
        }""",
        content,
    )
    expect(other.get_by_text("Which column of mine.jsonl holds the texts?")).to_be_visible()
    choose(other, "data-text_column", "said")
    expect(other.locator(rows)).to_have_text([HOSTILE, "A dull film."])
    assert other.get_by_text("You have changed").count() == 0
    other.fill("#data-search input, #data-search textarea", "DULL")
    expect(other.locator(rows)).to_have_text(["A dull film."])
    page.get_by_label("bad taken for bad: 3").click()
    expect(page.locator(rows)).to_have_text(["A dull film.", "Not dull at all.", "=1+1 is dull"])


def test_cite_a_claim_leads_to_its_passage_and_a_document_can_be_switched_off(serve, visit, tmp_path):
    page = visit(serve(copying.explainer(*citing.EXAMPLE.values())), width=375)
    page.get_by_role("tab", name="Cite").click()
    page.click("#cite-go")
    page.locator(".claim.sourced").first.click()
    expect(page.locator(".passage.picked")).to_contain_text("Quito")
    assert fits(page)
    ticked = page.get_by_label("document 1:").screenshot()
    page.get_by_label("document 2:").uncheck()
    expect(page.get_by_text("Nothing changes")).to_be_visible()
    page.get_by_label("document 2:").check()
    expect(page.get_by_text("Nothing changes")).to_be_hidden()
    page.get_by_label("document 1:").uncheck()
    expect(page.get_by_text("was sourced, and is now unsourced")).to_be_visible()
    page.get_by_label("document 1:").blur()
    assert page.get_by_label("document 1:").screenshot() != ticked
    (cited,) = hf_contrastive.load_citations(saved(page, "JSON", tmp_path))
    assert cited.documents == ["The trade fair takes place in Perth."]
