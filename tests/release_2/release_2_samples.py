"""Writes `stored/`: a sample of everything that release 2 stores, and its public interface.

It must run on that release, and its output is never edited:

    git worktree add ../release-2 61abee3
    PYTHONPATH=../release-2/src:tests python tests/release_2/release_2_samples.py
"""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import compatibility
import release_2_program
import torch
import transformers
from compatibility import killed
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import hf_contrastive

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] a b one the dull fine odd film play she he saw . ! : ? user assistant"
ROWS = [
    {"text": f"{start} {word} {end}", "label": label, "rationales": [0] * len(start.split()) + [1, 0, 0]}
    for start, end in [("A", "film."), ("She saw one", "play!"), ("The", "play."), ("He saw a", "film.")]
    for word, label in [("dull", "bad"), ("fine", "good"), ("odd", "mixed")]
]
TEXTS = [row["text"] for row in ROWS[2:5]]
CHAT = [{"role": "user", "content": "A dull film."}]
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ m.role }} : {{ m.content }} {% endfor %}"
    "{% if add_generation_prompt %}assistant : {% endif %}"
)
INPUTS = {
    "rows": ROWS,
    "chats": [{"messages": CHAT, "target": "fine", "foil": "dull"}] * 3,
    "documents": [{"text": "A film?", "documents": ["A dull film. He saw one.", "The play."], "target": "dull film"}],
    "entities": [{"text": "She saw a film.", "at": "She"}],
    "masks": [{"text": "A [MASK] film."}],
    "questions": [{"question": "She saw?", "context": "She saw a film.", "target": "a film", "foil": "She"}],
    "choices": [{"text": "A film?", "choices": ["A dull film.", "The play.", "He saw one."]}],
}
DATA = "inputs/rows.jsonl"
# By file: the input, the model and the options.
OUTPUTS = {
    "plain.jsonl": ("rows", "classifier", {}),
    "foils.parquet": ("rows", "classifier", {"method": "shapley", "all_foils": True}),
    "own_method.parquet": ("rows", "classifier", {"method": "drop_one", "unit": "sentence"}),
    "chats.parquet": ("chats", "language_model", {}),
    "documents.parquet": ("documents", "language_model", {"unit": "sentence"}),
    "entities.jsonl": ("entities", "tagger", {}),
    "masks.jsonl": ("masks", "masked", {}),
    "questions.parquet": ("questions", "reader", {}),
    "ranked.parquet": ("choices", "reranker", {}),
    "embedded.jsonl": ("choices", "embedder", {}),
}
STOPPED = ("plain.jsonl", "own_method.parquet", "chats.parquet")  # each is also stored as a run that was killed
TRAINING = {"learning_rate": 0.03, "epochs": 3, "batch_size": 3}
GUIDED = {**TRAINING, "ignore_words": ["she", "he"], "rationales": DATA}  # this keeps its last epoch
STUDY = {"methods": ["lrp", "drop_one"], "faithfulness_texts": 2}
DIAGNOSIS = {"cues": 2}
MARKS = {"Ann": [[1], [0, 1], []], "Ben": [[1, 2], [1]]}  # by text, the words that each clicks

# What the manual and the public docstrings cite, beside the top-level names, `scoring` and `errors`.
CITED = [
    *("pipeline.AttributionPipeline", "options.Options", "corpus.table.Reading", "loading.Loading"),
    *("training.settings.Settings", "studies.settings.StudySettings", "diagnosis.settings.DiagnosisSettings"),
    *("heads.base.Head", "heads.questions.Question", "heads.questions.Contrast", "heads.questions.Asked"),
    *("text.labels.Labels", "probes.probe.Probe", "probes.probe.Scores"),
    *("lrp.graph.held", "lrp.differentiable.relevance"),
]
METHODS = {
    "AttributionPipeline": [
        *("__call__", "continuation", "entities", "save_pretrained", "options", "label_names", "count_tokens"),
        *("preprocess", "explain_jobs", "postprocess", "judge"),
    ],
    "Explanation": ["against", "top", "save", "to_html", "_repr_html_"],
    "Continuation": ["save", "to_html", "_repr_html_"],
    "Entities": ["save", "to_html", "_repr_html_"],
    "heads.base.Head": [
        *("accepts", "takes", "settled", "example", "question", "trials", "summary", "choose", "pinned", "rows"),
        *("output", "sides", "values", "probabilities", "details", "side_details", "encode", "row", "limit"),
    ],
    "probes.probe.Probe": ["values", "gradients", "generator"],
}


def explain_stored(name, output, **more):
    rows, model, options = OUTPUTS[name]
    return hf_contrastive.explain_corpus(f"inputs/{rows}.jsonl", output, model, **options, **more)


def single_results():
    """By the name of the .json file that each is saved as."""
    load = transformers.pipeline
    return {
        "explanation.json": load("contrastive-attribution", "classifier")(TEXTS[0], all_foils=True),
        "continuation.json": load("contrastive-attribution", "language_model").continuation("A dull", "film ."),
        "entities.json": load("contrastive-attribution", "tagger").entities("She saw a film."),
    }


def save_models():
    sizes = {"vocab_size": len(WORDS.split()), "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 1, "max_position_embeddings": 32, "initializer_range": 0.5}
    bert = transformers.BertConfig
    classes, tags = (dict(enumerate(names)) for names in (["good", "bad", "mixed"], ["O", "B-PER", "I-PER"]))
    kinds = {
        "classifier": (transformers.BertForSequenceClassification, bert(**sizes, id2label=classes)),
        "language_model": (transformers.LlamaForCausalLM, transformers.LlamaConfig(**sizes)),
        "tagger": (transformers.BertForTokenClassification, bert(**sizes, id2label=tags)),
        "masked": (transformers.BertForMaskedLM, bert(**sizes)),
        "reader": (transformers.BertForQuestionAnswering, bert(**sizes)),
        "reranker": (transformers.BertForSequenceClassification, bert(**sizes, num_labels=1)),
        "embedder": (transformers.DistilBertModel, transformers.DistilBertConfig(**sizes, hidden_dim=4)),
    }
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS.split())}, "[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "mask")}
    for folder, (model_class, config) in kinds.items():
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)
        tokenizer.chat_template = CHAT_TEMPLATE if folder == "language_model" else None
        torch.manual_seed(0)
        model_class(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def save_annotations():
    """Each annotator's file, and what Ben's browser holds when he stops in the third text."""
    from playwright.sync_api import sync_playwright

    hf_contrastive.annotate(ROWS[:3], "annotate.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, marks in MARKS.items():
            page = browser.new_page()
            page.goto(Path("annotate.html").resolve().as_uri())
            page.fill("#name", name)
            for words in marks:
                for word in words:
                    page.locator("#text span").nth(word).click()
                page.click("#next")
            with page.expect_download() as download:
                page.click("#save")
            download.value.save_as(Path("annotators", download.value.suggested_filename))
        page.locator("#text span").nth(2).click()
        Path("browser.json").write_text(page.evaluate("JSON.stringify(localStorage)") + "\n")
    Path("annotate.html").unlink()
    Path("annotators.json").write_text(json.dumps(list(hf_contrastive.load_rationales("annotators"))) + "\n")


def main():
    from hf_contrastive.corpus import journal
    from hf_contrastive.training import fitting

    stored = Path(__file__).resolve().with_name("stored")
    shutil.rmtree(stored, ignore_errors=True)
    stored.mkdir()
    os.chdir(stored)  # so that no file holds an absolute path
    save_models()
    Path("inputs").mkdir()
    for name, rows in INPUTS.items():
        Path("inputs", f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("program.json").write_text(json.dumps(release_2_program.run(TEXTS)) + "\n")

    for name in OUTPUTS:
        explain_stored(name, name)
    for name in STOPPED:
        with killed(journal, "append", calls=1):
            explain_stored(name, f"stopped.{name}", batch_size=1)
    for name, result in single_results().items():
        result.save(name)

    hf_contrastive.train("classifier", DATA, "trained", **TRAINING)
    hf_contrastive.train("classifier", DATA, "guided", **GUIDED)
    with mock.patch.object(fitting, "SAVE_SECONDS", 0):  # it saves after each step
        for folder, steps, settings in (("killed_in_epoch_1", 2, TRAINING), ("killed_in_epoch_2", 5, GUIDED)):
            with killed(fitting._SaveNowAndThen, "on_save", calls=steps):
                hf_contrastive.train("classifier", DATA, folder, **settings)

    hf_contrastive.study("classifier", DATA, "study", **STUDY)
    hf_contrastive.diagnose(["classifier", "trained"], DATA, "diagnosis", **DIAGNOSIS)
    shutil.rmtree("study/figures")  # these two are drawn anew by every run
    Path("study/report.html").unlink()
    save_annotations()
    Path("interface.json").write_text(json.dumps(compatibility.describe(CITED, METHODS), indent=1) + "\n")


if __name__ == "__main__":
    main()
