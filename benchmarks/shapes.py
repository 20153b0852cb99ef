"""Speed and memory of models that are built from a config, with random weights, so that nothing is downloaded."""

import random
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.baselines import Baseline
from benchmarks.memory import peak
from benchmarks.speed import timed
from hf_contrastive.names import TASK

WORDS = [f"w{number}" for number in range(990)]
LLAMA_8B = {"hidden_size": 4096, "intermediate_size": 14_336, "num_attention_heads": 32, "num_key_value_heads": 8}


def roberta_shape(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Three `lrp` views with roberta-base's shape, on texts of 30 to 130 tokens."""
    on_cpu, draw = settings.device == "cpu", random.Random(0)
    count = settings.texts or (64 if on_cpu else 8192)
    texts = [" ".join(draw.choices(WORDS, k=draw.randint(30, 130))) for _ in range(count)]
    explain = random_pipeline("roberta", settings.device, torch.bfloat16, vocab_size=50_265, num_labels=5)
    plain = Baseline(explain)
    contenders = {size: partial(plain.forward, texts, size) for size in ((8, 16) if on_cpu else (128, 512))}
    timed({"ours": partial(explain, texts[:512])}, 1)
    seconds = timed({**contenders, "ours": partial(explain, texts)}, settings.repeats)
    ours, best = seconds.pop("ours"), min(seconds.values())
    yield {"plain (texts/s)": count / best, "ours (texts/s)": count / ours, "in plain passes": ours / best}


def llama_shape(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Three `lrp` views with Llama 3.1 8B's shape in bfloat16, with `recompute`. Memory is beyond the weights."""
    sizes = {"num_hidden_layers": settings.layers, "vocab_size": 128_256, "max_position_embeddings": 131_072}
    explain = random_pipeline("llama", settings.device, torch.bfloat16, **LLAMA_8B, **sizes)
    explain("w1 w2")
    for tokens in settings.tokens:
        run = partial(explain, " ".join(random.Random(0).choices(WORDS, k=tokens)), recompute=True)
        size = peak(run, settings.device)
        yield {"layers": settings.layers, "tokens": tokens, "seconds": timed({"": run}, 1)[""], "GB": size / 1e9}


def random_pipeline(family: str, device: str, dtype: torch.dtype, **sizes: Any) -> Any:
    """A classifier if `num_labels` is given, and else a language model. Each of `WORDS` is a token."""
    vocabulary = {word: index for index, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *WORDS])}
    backend = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")
    auto = (
        transformers.AutoModelForSequenceClassification if "num_labels" in sizes else transformers.AutoModelForCausalLM
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = auto.from_config(transformers.AutoConfig.for_model(family, **sizes), dtype=dtype).eval()
    load: Any = transformers.pipeline
    return load(TASK, model=model, tokenizer=tokenizer)
