"""Writes `stored/`: a sample of everything that release 1 stores, and its public interface.

It must run on that release, and its output is never edited:

    git worktree add ../release-1 6368bd4
    PYTHONPATH=../release-1/src:tests python tests/release_1/make.py
"""

import json
import os
import shutil
from pathlib import Path

import interface
import torch
import transformers
from compatibility import killed
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import hf_contrastive

ROWS = [
    {"text": f"{start} {word} film{end}", "label": label, "rationales": [0, 1, 0]}
    for start, end in [("A", "."), ("One", "!"), ("The", ".")]
    for word, label in [("dull", "bad"), ("fine", "good")]
]
WORDS = "[PAD] [UNK] [CLS] [SEP] a one the dull fine film . ! :"
TRAINING = {"learning_rate": 0.03, "epochs": 5, "batch_size": 2}


def save_model(folder, model_class, config):
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS.split())}, "[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} : {% endfor %}"
    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main():
    from hf_contrastive.corpus import journal
    from hf_contrastive.training import fitting

    stored = Path(__file__).resolve().with_name("stored")
    shutil.rmtree(stored, ignore_errors=True)
    stored.mkdir()
    os.chdir(stored)  # so that no file holds an absolute path
    sizes = {"vocab_size": 13, "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 1, "max_position_embeddings": 16, "initializer_range": 0.5}
    # The data lists its labels the other way round, which release 1 took for the order of the head.
    bert = transformers.BertConfig(**sizes, id2label={0: "good", 1: "bad"})
    save_model("classifier", transformers.BertForSequenceClassification, bert)
    save_model("language_model", transformers.LlamaForCausalLM, transformers.LlamaConfig(**sizes))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    chat = {"messages": [{"role": "user", "content": "A dull film."}], "target": "fine", "foil": "dull"}
    Path("chats.jsonl").write_text(json.dumps(chat) + "\n")

    hf_contrastive.explain_corpus("rows.jsonl", "plain.jsonl", "classifier")
    options = {"method": "integrated_gradients", "steps": 4, "all_foils": True}
    hf_contrastive.explain_corpus("rows.jsonl", "foils.parquet", "classifier", **options)
    hf_contrastive.explain_corpus("chats.jsonl", "chat.parquet", "language_model")
    with killed(journal, "append", calls=2):
        hf_contrastive.explain_corpus("rows.jsonl", "stopped.parquet", "classifier", batch_size=1)

    hf_contrastive.train("classifier", "rows.jsonl", "trained", **TRAINING)
    with killed(fitting._SaveNowAndThen, "on_save", calls=1):
        hf_contrastive.train("classifier", "rows.jsonl", "half_trained", **TRAINING)

    hf_contrastive.study("classifier", "rows.jsonl", "study", methods=["lrp"], faithfulness_texts=2)
    shutil.rmtree("study/figures")  # these two are drawn anew by every run
    Path("study/report.html").unlink()
    Path("interface.json").write_text(json.dumps(interface.describe(), indent=1) + "\n")


if __name__ == "__main__":
    main()
