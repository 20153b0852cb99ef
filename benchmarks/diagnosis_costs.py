"""Time and memory of `diagnose`, as the training data grows."""

import csv
import random
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from benchmarks.citations import clocked
from benchmarks.scale import peak_megabytes
from benchmarks.tuning import Rows, biographies
from hf_contrastive import diagnose
from hf_contrastive.names import DEFAULT_MODEL

SIZES, TEXTS = (10_000, 100_000), 200


def training_size(settings: Namespace) -> Iterator[dict[str, Any]]:
    """With a tiny random BERT whose answers are cached, so that neither a model nor start-up hides the rows' cost."""
    labels = sorted({row["label"] for row in biographies("train")})
    with TemporaryDirectory() as name:
        folder, model = Path(name), str(Path(name, "model"))
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.AutoConfig.for_model("bert", id2label=dict(enumerate(labels)), **sizes)
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(model)
        transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL).save_pretrained(model)
        _write(folder / "test.csv", biographies("test")[:TEXTS])

        def run(train: Path | None) -> None:
            diagnose(model, folder / "test.csv", folder / "out", train=train, device=settings.device)

        run(None)
        for seed in settings.seeds:
            for size in SIZES:
                _write(folder / f"{size}.csv", _spliced(size, seed))
            bare, small, large = (clocked(run, x)[0] for x in (None, *(folder / f"{size}.csv" for size in SIZES)))
            flags = ["--model", model, "--dataset", "test.csv", "--train", f"{SIZES[1]}.csv", "--output", "out"]
            yield {
                "seed": seed,
                "time for 100,000 rows over 10,000": large / small,
                "the same, of the time that they add": (large - bare) / (small - bare),
                "peak (MB)": round(peak_megabytes(["diagnose", *flags, "--device", settings.device], folder)),
            }


def _spliced(size: int, seed: int) -> Rows:
    """Each is the first half of one biography and the second half of another with its label."""
    draw, rows = random.Random(seed), biographies("train")
    by_label = {label: [x["text"].split() for x in rows if x["label"] == label] for label in {x["label"] for x in rows}}
    pairs = ((row["label"], *draw.choices(by_label[row["label"]], k=2)) for row in draw.choices(rows, k=size))
    return [{"text": " ".join(a[: len(a) // 2] + b[len(b) // 2 :]), "label": label} for label, a, b in pairs]


def _write(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((row["text"], row["label"]) for row in rows)])
