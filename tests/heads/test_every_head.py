"""What must hold for token classifiers, masks, question answering, choices and embeddings alike."""

import csv
import json
from dataclasses import replace

import invariants
import kinds
import numpy as np
import pytest
import tiny
import torch
from kinds import KINDS, TEXTS, explainer, given

from hf_contrastive import Explanation, InputError, TruncationWarning, explain_corpus, faithfulness, load_explanations
from hf_contrastive.cli import main
from hf_contrastive.heads.classifier import Classifier
from hf_contrastive.options import METHOD_NAMES, UNITS, Options

FAMILIES = [(kind, family) for kind, families in kinds.FAMILIES.items() for family in families.split()]
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)


def texts_of(found):
    return [found["text"], *(found["choices"] or [found["text_pair"]])]


def assert_words_are_slices(found):
    places = zip(found["segments"], found["offsets"], strict=True)
    assert found["words"] == [texts_of(found)[segment][start:end] for segment, (start, end) in places]


@pytest.mark.parametrize(("kind", "family"), FAMILIES)
def test_lrp_sums_to_the_side_which_is_that_of_a_plain_pass(kind, family):
    explain = explainer(kind, built=tiny.without_biases(tiny.model(family, kind)))
    rows = [given(kind, text) for text in TEXTS]
    for row, found in zip(rows, explain(rows), strict=True):
        target, foil = kinds.plain_sides(kind, explain, row)
        invariants.assert_close(list(found["logits"].values()), [target, foil])
        for view, expected in {"target": target, "foil": foil, "contrastive": target - foil}.items():
            scores = found["token_scores"][view]
            assert sum(scores) == pytest.approx(expected, abs=1e-4 * np.abs(scores).sum())
    assert invariants.pads_its_batches(explain)


@EVERY_KIND
@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_in_batches_and_one_view_at_a_time(kind, method):
    explain = explainer(kind, method=method, steps=3, samples=2)
    before, rows = invariants.snapshot(explain.model), [given(kind, text) for text in TEXTS]
    together = explain(rows)
    invariants.assert_same_scores(together, [explain(row, batch_size=1) for row in rows], 1e-3)
    for view, scores in together[0]["scores"].items():
        invariants.assert_close(explain(rows[0], views=[view])["scores"][view], scores, 1e-3)
    assert "<pad>" not in together[0]["tokens"]
    assert json.loads(json.dumps(together)) == together
    assert invariants.snapshot(explain.model) == before


@EVERY_KIND
def test_erasure_is_the_fall_without_a_word(kind):
    explain = explainer(kind)
    whole, less = (kinds.plain_sides(kind, explain, given(kind, text)) for text in ("A dog runs", "A dog"))
    found = explain(given(kind, "A dog runs"), method="erasure")
    falls = [found["scores"][side][found["words"].index("runs")] for side in ("target", "foil")]
    invariants.assert_close(falls, np.subtract(whole, less), 1e-3)


@EVERY_KIND
def test_integrated_gradients_complete_the_sum(kind):
    found = explainer(kind)(given(kind, TEXTS[0]), method="integrated_gradients", steps=200)
    assert found["completeness_error"]["contrastive"] < 1e-3 * np.abs(found["scores"]["contrastive"]).sum()


@EVERY_KIND
def test_the_default_contrast_is_the_best_against_a_rival_and_can_be_asked_for(kind):
    explain, row = explainer(kind), given(kind, TEXTS[1]) | {"target": None, "foil": None}
    found = explain(row)
    assert found["prediction"] == found["target"] != found["foil"]
    assert found["logits"]["target"] >= found["logits"]["foil"]
    if kind != "masked":  # whose random choice need not be a word
        spans = {side: span[1:] for side, span in found["spans"].items()} if kind == "spans" else {}
        swapped = explain(
            row | {"target": spans.get("foil", found["foil"]), "foil": spans.get("target", found["target"])}
        )
        invariants.assert_close(swapped["scores"]["contrastive"], -np.array(found["scores"]["contrastive"]), 1e-3)


@EVERY_KIND
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_scores_the_sum_of_its_words(kind, unit):
    explain, row = explainer(kind), given(kind, "Wow. A dog runs.\nShe works.\n\nA film.")
    words, found = explain(row), explain(row, unit=unit)
    assert_words_are_slices(found)
    assert (found["unit"], found["logits"]) == (unit, words["logits"])
    for view, scores in found["scores"].items():
        assert sum(scores) == pytest.approx(sum(words["scores"][view]), abs=1e-4)
    assert faithfulness(explain, explain(row, unit=unit, method="erasure"))["comprehensiveness"] is not None


@EVERY_KIND
def test_faithfulness_sees_the_ranking(kind):
    explain = explainer(kind)
    found = explain([given(kind, text) for text in TEXTS], method="shapley", samples=4)
    area = faithfulness(explain, json.loads(json.dumps(found)))["deletion_area"]
    for explanation in found:
        explanation["scores"]["contrastive"] = [-score for score in explanation["scores"]["contrastive"]]
    assert faithfulness(explain, found)["deletion_area"] < 0 < area


@EVERY_KIND
@pytest.mark.parametrize("style", ["bytes", "uncased"])
def test_other_scripts(kind, style):
    row = given(kind, "护士说她很累 😴 Zoë didn't like 🦑 dog Soup")
    row |= {"target": None, "foil": None} if kind == "masked" else {}
    found = tiny.explainer("bert", kind, style)(row)
    assert_words_are_slices(found)
    assert {"护", "😴", "Zoë", "didn't"} <= set(found["words"])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "spans"])
def test_a_long_text_is_cut_and_keeps_what_is_asked_about(kind):
    explain, row = explainer(kind), given(kind, "fine " * 600 + "dog" + " awful" * 300)
    with pytest.warns(TruncationWarning):
        found = explain(row)
    assert found["truncated"]
    assert None in found["scores"]["target"]
    assert (found["scores"]["target"][found["words"].index("dog")] is not None) == (kind == "tokens")
    assert faithfulness(explain, found)["deletion_area"] != 0
    with pytest.raises(InputError, match="truncation=True"):
        explain(row, truncation=False)


@EVERY_KIND
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(kind, dtype):
    rows = [given(kind, text) for text in TEXTS]
    whole, half = explainer(kind)(rows), explainer(kind, built=tiny.model("bert", kind).to(dtype))(rows)
    invariants.assert_same_scores(half, whole, 0.25)


@EVERY_KIND
@pytest.mark.parametrize("nothing", ["", "   ", None])
def test_almost_nothing(kind, nothing):
    explain, key = explainer(kind), "context" if kind == "spans" else "text"
    with pytest.raises(InputError, match=key):
        explain(given(kind, "dog") | {key: nothing})
    with pytest.raises(InputError, match=r"both|share|same"):
        explain((row := given(kind, "dog")) | {"foil": row["target"]})
    assert explain([]) == []


@EVERY_KIND
@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_corpus_run_from_a_csv_file(kind, suffix, tmp_path):
    explain, rows = explainer(kind), [given(kind, text) for text in TEXTS]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [name.title() for name in rows[0]])
        writer.writeheader()
        writer.writerows({name.title(): value for name, value in row.items()} for row in rows)
    meta = explain_corpus(tmp_path / "in.csv", tmp_path / f"out{suffix}", explain, progress=False)
    assert meta["failed"] == []
    stored = list(load_explanations(tmp_path / f"out{suffix}"))
    invariants.assert_same_scores(stored, explain(rows))
    for key in ("at", "tags", "choices", "spans", "unit", "words"):
        assert stored[0][key] == explain(rows[0])[key]
    assert faithfulness(explain, stored)["deletion_area"] != 0


@EVERY_KIND
def test_the_command_line_on_a_saved_model(kind, tmp_path, capsys):
    explain, row = explainer(kind), given(kind, TEXTS[2])
    explain.save_pretrained(tmp_path)
    expected = explain(row, unit="sentence")
    command = ["explain", row.pop("question", None) or row.pop("text"), "--model", str(tmp_path), "--unit", "sentence"]
    for name, value in row.items():
        command += [f"--{name}", *(value if isinstance(value, list) else [str(value)])]
    assert main([*command, "--top", "1", "--output", str(tmp_path / "one.json")]) == 0
    invariants.assert_same_scores([json.loads((tmp_path / "one.json").read_text())], [expected])
    assert expected.top(1)[0]["text"] in capsys.readouterr().out
    assert main(command) == 0
    assert "rather than" in capsys.readouterr().out


@EVERY_KIND
def test_the_heat_map_shows_every_word_as_text(kind, tmp_path, open_page):
    found = explainer(kind)(given(kind, 'a <b>bold</b> & "odd" dog <!-- note'))
    (tmp_path / "page.html").write_text(Explanation(json.loads(json.dumps(found))).to_html(), encoding="utf-8")
    row = open_page(tmp_path / "page.html").locator('[data-view="contrastive"]')
    assert sorted(row.locator("[data-score]").all_text_contents()) == sorted(found["words"])
    assert row.locator("u").all_text_contents() == {"tokens": ["dog"], "spans": ["An", "animal", "dog"]}.get(kind, [])


@pytest.mark.parametrize("key", ["at", "context", "choices"])
def test_a_key_is_read_only_by_a_model_that_takes_it_and_as_an_option_is_refused(key):
    explain, value = tiny.explainer(), ["a", "b"] if key == "choices" else "dog"
    with pytest.warns(UserWarning, match=f"'{key}' is not read"):
        assert explain({"text": TEXTS[0], key: value}) == explain(TEXTS[0])
    with pytest.raises(InputError, match=f"`{key}` is for"):
        explain(TEXTS[0], **{key: value})


@pytest.mark.parametrize("name", ["settled", "resolve_options"])
def test_a_head_may_override_and_call_either_name_for_resolving_options(name):
    def with_one_view(self, options):
        return replace(getattr(Classifier, name)(self, options), views=("target",))

    head = type("Mine", (Classifier,), {name: with_one_view})(tiny.model(), tiny.tokenizer())
    assert head.settled(Options()).views == head.resolve_options(Options()).views == ("target",)
