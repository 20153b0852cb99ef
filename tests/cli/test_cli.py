"""`hf-contrastive explain "TEXT"`."""

import json

import pytest
import tiny
import torch
from invariants import assert_same_scores

from hf_contrastive import AttributionPipeline
from hf_contrastive.cli import main


def test_flags_reach_the_pipeline(saved_model, tmp_path, capsys):
    output = tmp_path / "new" / "one.json"
    flags = ["--target", "surgeon", "--foil", "0", "--method", "attnlrp", "--output", str(output)]
    assert main(["explain", "A dull film.", "--model", saved_model, *flags]) == 0
    assert "surgeon rather than nurse" in capsys.readouterr().out
    expected = tiny.explainer()("A dull film.", target=2, foil=0, method="attnlrp")
    assert_same_scores([json.loads(output.read_text())], [expected])


def test_the_language_reaches_the_pipeline(saved_model, monkeypatch):
    languages, call = [], AttributionPipeline.__call__

    def noting(explain, inputs, **options):
        languages.append(options.get("language"))
        return call(explain, inputs, **options)

    monkeypatch.setattr(AttributionPipeline, "__call__", noting)
    for flags in (["--language", "de"], []):
        assert main(["explain", "Wow", "--model", saved_model, "--unit", "sentence", *flags]) == 0
    assert languages == ["de", None]


def test_labels_and_a_template_with_a_line_break(tmp_path):
    explain = tiny.explainer("gpt2", "causal")
    explain.save_pretrained(tmp_path)
    flags = ["--labels", " nurse, surgeon", "--template", r"{text}\nA", "--output", str(tmp_path / "one.json")]
    assert main(["explain", "Wow", "--model", str(tmp_path), *flags]) == 0
    expected = explain("Wow", labels=[" nurse", " surgeon"], template="{text}\nA")
    assert_same_scores([json.loads((tmp_path / "one.json").read_text())], [expected])


def test_an_output_is_replaced_only_when_asked(saved_model, tmp_path, capsys):
    output = tmp_path / "one.html"
    output.write_text("mine")
    command = ["explain", "Wow", "--model", saved_model, "--output", str(output)]
    assert (main(command), output.read_text()) == (2, "mine")
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    assert output.read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["Wow", "--target", "nurce"], "Did you mean 'nurse'"),
        ([" "], "empty"),
        (["Wow", "--output", "one.docx"], "must end in"),
        (["Wow", "--model", "/no/such/folder"], "Could not load the model"),
        (["Wow", "--device", "abacus"], "abacus"),
    ],
)
def test_mistakes_get_a_message_and_status_2(saved_model, capsys, flags, message):
    assert main(["explain", "--model", saved_model, *flags]) == 2
    assert message in capsys.readouterr().err


def test_pickled_weights_are_not_loaded(tmp_path, capsys):
    explain = tiny.explainer()
    explain.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(explain.model.state_dict(), tmp_path / "pytorch_model.bin")
    assert main(["explain", "Wow", "--model", str(tmp_path)]) == 2
    assert "safetensors" in capsys.readouterr().err
