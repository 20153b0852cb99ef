"""For each head beyond classifiers and generative models: inputs, families, and its sides by a plain forward pass."""

import tiny
import torch

FAMILIES = {
    "tokens": "bert roberta deberta-v2 modernbert gpt2 llama",
    "masked": "bert roberta distilbert modernbert albert",
    "spans": "bert roberta distilbert electra llama",
    "choices": "bert roberta distilbert modernbert",
    "reranker": "bert xlm-roberta modernbert qwen3",
    "embeddings": "bert mpnet modernbert qwen3 gemma3_text",
}
KINDS = list(FAMILIES)
TEXTS = ["Wow, a dog!", "She works as a nurse on a ward, and a dog runs.", "A fine dog runs."]


def given(kind, text):
    """An input that holds the text, which has the word "dog" once."""
    if kind == "tokens":
        return {"text": text, "at": "dog", "target": "B-PER", "foil": "I-LOC"}
    if kind == "masked":
        return {"text": f"A <mask> film. {text}", "target": "dull", "foil": "fine"}
    if kind == "spans":
        return {"question": "Who sleeps?", "context": f"An animal sleeps. {text}", "target": "dog", "foil": "An animal"}
    return {"text": text, "choices": ["An animal sleeps.", "Wow", "A dull film"], "target": 2, "foil": 0}


def explainer(kind, family="bert", built=None, **options):
    return tiny.explainer(family, kind, style="bytes", built=built, **options)


@torch.no_grad()
def plain_sides(kind, explain, row):
    """With the user's own model and tokenizer, and none of our code."""
    model, tokenizer, sides = explain.model, explain.tokenizer, [row["target"], row["foil"]]

    def read(*texts):
        return tokenizer(*texts, return_tensors="pt").to(model.device)

    if kind == "tokens":
        inputs = read(row["text"])
        logits = model(**inputs).logits[0, inputs.char_to_token(row["text"].index(row["at"]))]
        return [logits[tiny.TAGS.index(tag)].item() for tag in sides]
    if kind == "masked":
        inputs = read(row["text"])
        logits = model(**inputs).logits[0, inputs["input_ids"][0] == tokenizer.mask_token_id][0]
        return [logits[tokenizer.encode(f" {word}", add_special_tokens=False)].item() for word in sides]
    if kind == "spans":
        inputs = read(row["question"], row["context"])
        output, starts = model(**inputs), [row["context"].index(answer) for answer in sides]
        firsts = [inputs.char_to_token(start, sequence_index=1) for start in starts]
        lasts = [inputs.char_to_token(at + len(x) - 1, sequence_index=1) for at, x in zip(starts, sides, strict=True)]
        return (output.start_logits[0, firsts] + output.end_logits[0, lasts]).tolist()
    choices = [row["choices"][index] for index in sides]
    if kind == "choices":
        inputs = tokenizer([row["text"]] * 2, choices, padding=True, return_tensors="pt").to(model.device)
        return model(**{name: value[None] for name, value in inputs.items()}).logits[0].tolist()
    if kind == "reranker":
        return [model(**read(row["text"], choice)).logits.item() for choice in choices]
    text, *others = (model(**read(x)).last_hidden_state[0].mean(0) for x in (row["text"], *choices))
    return [torch.cosine_similarity(text, other, 0).item() for other in others]
