"""What our own Python costs, with a model that costs next to nothing."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import torch
import transformers

from benchmarks.speed import MODELS, timed
from hf_contrastive import explain_corpus
from hf_contrastive.names import TASK

TEXTS, BATCH = 4000, 128


def host_time(settings: Namespace) -> Iterator[dict[str, Any]]:
    """CPU time on one thread for 4,000 biographies at batch size 128, with a RoBERTa of one layer and width 8."""
    texts = [text for text in datasets.load_dataset("medical_bios", split="train")["text"] if text.strip()][:TEXTS]
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS["roberta"])
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.AutoConfig.from_pretrained(MODELS["roberta"], num_labels=5, **sizes)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval().requires_grad_(False)
    load: Any = transformers.pipeline
    explain = load(TASK, model=model, tokenizer=tokenizer, batch_size=BATCH)
    rows = sorted(tokenizer(texts)["input_ids"], key=len)
    batches = [tokenizer.pad({"input_ids": rows[i : i + BATCH]}, return_tensors="pt") for i in range(0, TEXTS, BATCH)]

    def bare() -> None:
        tokenizer(texts, return_offsets_mapping=True)
        for batch in batches:
            embeddings = model.get_input_embeddings()(batch["input_ids"]).requires_grad_()
            logits = model(inputs_embeds=embeddings, attention_mask=batch["attention_mask"]).logits
            for column in (0, 1):
                torch.autograd.grad(logits[:, column].sum(), embeddings, retain_graph=not column)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    with TemporaryDirectory() as folder:
        corpus = partial(
            explain_corpus, output=Path(folder, "out.parquet"), model=explain, overwrite=True, progress=False
        )
        contenders: dict[str, Any] = {
            "bare": bare,
            "pipeline": partial(explain, texts),
            "corpus": partial(corpus, texts),
        }
        contenders["start-up"] = partial(corpus, texts[:1])
        timed(contenders, 1)
        seconds = timed(contenders, settings.repeats, time.process_time)
    torch.set_num_threads(threads)
    del os.environ["TOKENIZERS_PARALLELISM"]
    yield {
        "bare loop (ms a text)": 1000 * seconds["bare"] / TEXTS,
        "pipeline, in bare loops": seconds["pipeline"] / seconds["bare"],
        "explain_corpus to Parquet, less start-up": (seconds["corpus"] - seconds["start-up"]) / seconds["bare"],
    }
