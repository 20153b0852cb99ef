"""Peak memory of a corpus run, as the corpus grows."""

import csv
import random
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from hf_contrastive.names import DEFAULT_MODEL

WORDS = ["a", "the", "nurse", "ward", "care", "night", "runs", "calm", "patient", "team", "long", "shift"]
# A child's peak counts that of the process that starts it, so a small one stands between ours and the run.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def peak_megabytes(arguments: Sequence[str], folder: Path) -> float:
    """Of one run of `hf-contrastive`."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "hf_contrastive", *arguments]
    return int(subprocess.check_output(command, cwd=folder)) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def many_rows(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Peak resident memory of `hf-contrastive explain`, from CSV to Parquet, with a tiny BERT."""
    with TemporaryDirectory() as name:
        folder, draw, peaks = Path(name), random.Random(0), []
        config = transformers.BertConfig(
            hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
        )
        transformers.BertForSequenceClassification(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL).save_pretrained(folder)
        for rows in (10_000, 100_000):
            with (folder / "in.csv").open("w", newline="") as file:
                texts = ([i, " ".join(draw.choices(WORDS, k=draw.randint(5, 40)))] for i in range(rows))
                csv.writer(file).writerows([["id", "text"]])
                csv.writer(file).writerows(texts)
            flags = ["--input", "in.csv", "--output", f"{rows}.parquet", "--model", name, "--device", settings.device]
            peaks.append(peak_megabytes(["explain", *flags], folder))
            yield {"rows": rows, "peak (MB)": round(peaks[-1]), "against 10,000 rows": peaks[-1] / peaks[0]}
