"""What pages and figures know of the model."""

import pytest
import tiny

from hf_contrastive import explain_corpus, load_explanations


@pytest.fixture(scope="module")
def explain():
    return named(tiny.explainer())


def named(explain):
    explain.model.name_or_path = explain.model.config.name_or_path = "acme/tiny"
    return explain


def test_every_kind_of_result_names_its_model(explain, tmp_path):
    explain_corpus([{"text": "Wow"}], tmp_path / "stored.parquet", explain)
    results = [explain("Wow"), *load_explanations(tmp_path / "stored.parquet")]
    results += [explain("Wow", target="nurse", all_foils=True).against("surgeon")]
    results += [named(tiny.explainer("llama", "causal")).continuation("Wow", " a dog")]
    for result in results:
        result.save(tmp_path / "e.svg")
        assert "model: acme/tiny" in (tmp_path / "e.svg").read_text(encoding="utf-8")
        assert "Model: acme/tiny" in result.to_html()


def test_a_corpus_page_judges_classes_by_their_numbers_in_the_column_that_is_named(explain, tmp_path):
    rows = [{"text": "Wow", "label": "vet", "verdict": number} for number in range(len(tiny.LABELS))]
    explain_corpus(rows, tmp_path / "out.html", explain, label_column="verdict")
    assert "<p>Errors: 2 of 3 labelled texts (66.7%).</p>" in (tmp_path / "out.html").read_text(encoding="utf-8")
