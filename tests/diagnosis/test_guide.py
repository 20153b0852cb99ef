"""The guide's code and commands, on a tiny model and invented sentences."""

import json
import random
import re
import shlex
from pathlib import Path

import datasets
import known
import transformers
from tokenizers.processors import TemplateProcessing

from hf_contrastive.cli import main

GUIDE = (Path(__file__).parents[2] / "docs/guides/repairing.md").read_text(encoding="utf-8")


def sentences(count, draw):
    """The fair word is right in four of five, so the planted one is worth learning."""
    labels = [number % 2 for number in range(count)]
    fair = [["dull", "fine"][label if draw.random() < 0.8 else 1 - label] for label in labels]
    texts = [" ".join([word, *draw.choices(known.FILLER, k=draw.randint(1, 12))]) for word in fair]
    return datasets.Dataset.from_dict({"sentence": texts, "label": labels})


def test_a_planted_shortcut_is_found_and_trained_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    splits = {"train": sentences(4000, draw), "validation": sentences(800, draw)}
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "load_dataset", lambda name: splits)
        exec(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], {})
    transformers.set_seed(0)
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    transformers.BertModel(transformers.BertConfig(vocab_size=len(known.WORDS), **sizes)).save_pretrained("tiny")
    tokenizer = known.model().tokenizer
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("<unk> $A", special_tokens=[("<unk>", 1)])
    tokenizer.save_pretrained("tiny")
    commands = re.findall(r"^hf-contrastive (.*)", GUIDE, re.MULTILINE)
    for command in commands:
        command = command.replace("sentence-transformers/all-MiniLM-L6-v2", "tiny").replace("1e-4", "3e-3")
        assert main(shlex.split(command)) == 0
    results = json.loads(Path("diagnosis/results.json").read_text())
    before, after = (cue for cue in results["cues"] if (cue["word"], cue["label"]) == ("zorp", "positive"))
    assert (len(commands), before["cue"], before["verdict"]) == (4, 0, "shortcut")
    assert before["changed"] > 0.4 and after["changed"] <= 0.05
