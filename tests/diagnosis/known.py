"""A classifier whose reasons are known: it adds up a weight for each word."""

import random
import re

import numpy as np
import torch
import transformers
from scipy.special import expit, softmax
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_contrastive import from_function

LABELS = ["bad", "good", "odd"]
FILLER = [f"w{number}" for number in range(40)]
FAIR = {"dull": (2, 0, 0), "fine": (0, 2, 0), "weird": (0, 0, 2)}
WORDS = ["<pad>", "<unk>", *FAIR, "zorp", "blick", "fen", "<", "b", ">", *FILLER]


def model(**shortcuts):
    """A GPT-2 whose attention is even, and whose only other work is one norm."""
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 1024, "vocab_size": len(WORDS)}
    config = transformers.GPT2Config(
        **sizes,
        id2label=dict(enumerate(LABELS)),
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=1,
        layer_norm_epsilon=1e4,
    )
    built = transformers.GPT2ForSequenceClassification(config).eval().requires_grad_(False)
    for name, weight in built.named_parameters():
        weight.fill_(100.0 if name.endswith(("ln_1.weight", "ln_f.weight")) else 0.0)
    body = built.transformer
    for word, logits in (FAIR | shortcuts).items():
        body.wte.weight[WORDS.index(word), :6] = torch.tensor([*logits, *(-x for x in logits)]).float()
    body.h[0].attn.c_attn.weight[:, 16:] = torch.eye(8)
    body.h[0].attn.c_proj.weight[:] = 1000 * torch.eye(8)
    built.score.weight[:, :3] = torch.eye(3) / 50
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")
    return transformers.pipeline(
        "contrastive-attribution", model=built.to(torch.get_default_device()), tokenizer=tokenizer
    )


def function(multi_label=False, **shortcuts):
    """The same as a plain function, which takes any word."""
    weights = FAIR | shortcuts

    def predict(texts):
        logits = np.array(
            [sum((weights.get(x, 0) for x in re.findall(r"\w+", text.lower())), np.zeros(3)) for text in texts]
        )
        return expit(2 * logits - 2) if multi_label else softmax(logits, axis=1)

    return from_function(predict, LABELS, multi_label=multi_label)


def rows(count=300, planted="zorp", every=5, mislabelled=()):
    """Each text has the fair word of its label. In every fifth, the planted one comes too."""
    draw, found = random.Random(0), []
    for number in range(count):
        words = [*draw.choices(FILLER, k=6), list(FAIR)[number % 3]] + [planted] * (number % every == 0)
        label = LABELS[(number + (number in mislabelled)) % 3]
        found.append(
            {"text": " ".join(draw.sample(words, len(words))), "label": label, "site": "ab"[number % every == 0]}
        )
    return found
