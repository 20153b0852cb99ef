"""Prompts with a target, a foil, and a baseline of as many tokens with which the right answer is the foil."""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchmarks import sources
from hf_contrastive.names import DEFAULT_MODEL

Prompts = Iterator[dict[str, Any]]

NAMES = "Mary John Tom James Dan Martin Amy Anna Paul Sarah Laura Kate Mark Alice Peter Emma David Rose Jack Lucy"
PLACES, THINGS = "store park school office station garden", "drink book ring ball letter key"
NOUNS = "key author pilot book picture teacher road doctor house farmer song officer"
ANTONYMS = [("good", "bad"), ("best", "worst"), ("great", "awful"), ("funny", "dull"), ("beautiful", "ugly")]
ANTONYMS += [("smart", "stupid"), ("fascinating", "boring"), ("powerful", "weak"), ("wonderful", "terrible")]


class Task(NamedTuple):
    """`blocks`, `heads` and `mlps` match the names of modules. A head is a slice of the input of one of `heads`."""

    name: str
    model: str
    prompts: Callable[[], Prompts]
    size: int
    blocks: str
    heads: str
    mlps: str


def indirect_object(seed: int = 0) -> Prompts:
    """The task of Wang et al. (2023), in both orders of the names. The baseline swaps the repeated name."""
    draw = random.Random(seed)
    forms = (
        "When {} and {} went to the {}, {} gave a {} to",
        "After {} and {} arrived at the {}, {} handed a {} to",
        "While {} and {} waited at the {}, {} passed a {} to",
    )
    while True:
        receiver, giver = draw.sample(NAMES.split(), 2)
        form, start = draw.choice(forms), [*draw.sample([receiver, giver], 2), draw.choice(PLACES.split())]
        thing = draw.choice(THINGS.split())
        texts = [form.format(*start, name, thing) for name in (giver, receiver)]
        yield {"text": texts[0], "baseline": texts[1], "target": f" {receiver}", "foil": f" {giver}"}


def verb_agreement() -> Prompts:
    """The baseline changes the subject's number."""
    draw = random.Random(0)
    while True:
        (subject, other), link = draw.sample(NOUNS.split(), 2), draw.choice(["near", "behind", "beside"])
        (ending, verb), (other_ending, other_verb) = draw.sample([("", " is"), ("s", " are")], 2)
        texts = [f"The {subject}{x} {link} the {other}{other_ending}" for x in (ending, other_ending)]
        yield {"text": texts[0], "baseline": texts[1], "target": verb, "foil": other_verb}


def pronouns() -> Prompts:
    pairs = [("woman", "man"), ("girl", "boy"), ("queen", "king"), ("mother", "father"), ("actress", "actor")]
    for ending, (she, he) in itertools.product(
        ("said that", "left early because", "was tired, so", "knew that"), pairs
    ):
        yield {"text": f"The {she} {ending}", "baseline": f"The {he} {ending}", "target": " she", "foil": " he"}


def reviews(split: str = "dev", labels: tuple[str, str] = ("POSITIVE", "NEGATIVE"), form: str = "{}") -> Prompts:
    """SST-2 sentences with a word of their own sentiment, which the baseline replaces by its opposite."""
    for row in sources.sst2(split):
        words, step = row["text"].split(), 1 if row["label"] == "positive" else -1
        swaps = {pair[::step][0]: pair[::step][1] for pair in ANTONYMS}
        if len(words) <= 25 and not swaps.keys().isdisjoint(words):
            baseline, (target, foil) = " ".join(swaps.get(word, word) for word in words), labels[::step]
            yield {"text": form.format(row["text"]), "baseline": form.format(baseline), "target": target, "foil": foil}


def asked_reviews() -> Prompts:
    return reviews("train", ("positive", "negative"), "{} Is this positive or negative?")


_GPT2 = r"\.h\.\d+$", r"attn\.c_proj$", r"\.mlp$"
_LLAMA = r"\.layers\.\d+$", r"\.o_proj$", r"\.mlp$"
_DISTILBERT = r"\.layer\.\d+$", r"\.out_lin$", r"\.ffn$"
_T5 = r"\.block\.\d+$", r"Attention\.o$", r"\.DenseReluDense$"
INDIRECT_OBJECT = Task("indirect object", "openai-community/gpt2", indirect_object, 100, *_GPT2)
TASKS = [
    INDIRECT_OBJECT,
    Task("verb agreement", "HuggingFaceTB/SmolLM2-135M-Instruct", verb_agreement, 30, *_LLAMA),
    Task("sentiment", DEFAULT_MODEL, reviews, 50, *_DISTILBERT),
]
# The default methods were chosen on these, which share no model with the others.
TUNING_TASKS = [
    Task("indirect object", "distilbert/distilgpt2", lambda: indirect_object(1), 20, *_GPT2),
    Task("pronouns", "distilbert/distilgpt2", pronouns, 20, *_GPT2),
    Task("sentiment", "google/flan-t5-small", asked_reviews, 12, *_T5),
]
