"""Public data that only the benchmarks read. They look for it in the folder that HF_CONTRASTIVE_DATA names."""

import json
import os
from itertools import accumulate
from pathlib import Path
from typing import Any


def xquad() -> list[dict[str, Any]]:
    """Each English question with its `context`, its `answer`, the `span` of that, and its `article`'s number."""
    content = json.loads(_read("xquad/xquad.en.json", "google-deepmind/xquad"))
    rows = []
    for article, paragraph in ((i, x) for i, entry in enumerate(content["data"]) for x in entry["paragraphs"]):
        for asked in paragraph["qas"]:
            text, start = asked["answers"][0]["text"], asked["answers"][0]["answer_start"]
            answer = {"answer": text, "span": [start, start + len(text)], "article": article}
            rows.append({"question": asked["question"], "context": paragraph["context"], **answer})
    return rows


def wnut17() -> list[dict[str, Any]]:
    """Each entity that people marked in the test set, as `text`, `words` and `at`."""
    rows: list[dict[str, Any]] = []
    for post in _read("wnut17/emerging.test.annotated", "leondz/emerging_entities_17").strip().split("\n\n"):
        words, tags = zip(*(line.split("\t") for line in post.split("\n")), strict=True)
        for word, tag, start in zip(words, tags, accumulate((len(x) + 1 for x in words), initial=0), strict=False):
            if tag.startswith("B-"):
                rows.append({"text": " ".join(words), "words": list(words), "at": [start, start + len(word)]})
            elif tag.startswith("I-"):
                rows[-1]["at"][1] = start + len(word)
    return rows


def sst2(split: str) -> list[dict[str, Any]]:
    """GLUE's `train` or `dev` file."""
    lines = _read(f"sst2/{split}.tsv", "nyu-mll/GLUE-baselines").strip().split("\n")[1:]
    cells = (line.rpartition("\t") for line in lines)
    return [{"text": text.strip(), "label": ("negative", "positive")[int(label)]} for text, _, label in cells]


def dynasent(round_: int, split: str) -> list[dict[str, Any]]:
    """The `dev` or `test` file of round 1 or 2. Each label is the choice of most of five people."""
    name = f"dynasent/dynasent-v1.1-round0{round_}-{('yelp', 'dynabench')[round_ - 1]}-{split}.jsonl"
    rows = map(json.loads, _read(name, "cgpotts/dynasent").strip().split("\n"))
    return [{"text": row["sentence"], "label": row["gold_label"]} for row in rows]


def _read(name: str, repository: str) -> str:
    path = Path(os.environ.get("HF_CONTRASTIVE_DATA", "."), name)
    if not path.is_file():
        raise SystemExit(f"Download {path.name} from {repository} on GitHub to $HF_CONTRASTIVE_DATA/{name}.")
    return path.read_text(encoding="utf-8")
