"""This checkout's speed beside that of an earlier commit."""

import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed import timed

ROOT = Path(__file__).parents[1]
LATEST = "61abee3"  # release 2

# It runs once for each line that it is sent, so that the two can take turns.
WORKER = """
import sys, datasets, transformers, hf_contrastive
transformers.logging.set_verbosity_error(), transformers.logging.disable_progress_bar(), transformers.set_seed(0)
name, texts = "FacebookAI/roberta-base", list(datasets.load_dataset("medical_bios", split="test[:64]")["text"])
model = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=5)
explain = transformers.pipeline("contrastive-attribution", model=model, tokenizer=name, device=sys.argv[1])
for _ in sys.stdin:
    explain(texts)
    print(hf_contrastive.__file__, flush=True)
"""


def against_commit(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Three `lrp` views of 64 biographies on roberta-base, here and at another commit, in turns."""
    with TemporaryDirectory() as name:
        archive = subprocess.check_output(["git", "archive", settings.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", name], input=archive, check=True)
        workers: dict[str, Any] = {}
        for title, tree in {"here": ROOT, settings.commit: Path(name)}.items():
            folder = Path(name, f"package {len(workers)}")
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, tree], check=True
            )
            worker = subprocess.Popen(
                [sys.executable, "-c", WORKER, settings.device],
                env=os.environ | {"PYTHONPATH": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            if not _round(worker).startswith(str(folder)):
                raise RuntimeError(f"The package of {title} did not run.")
            workers[title] = worker
        seconds = timed({title: partial(_round, worker) for title, worker in workers.items()}, settings.repeats)
        for worker in workers.values():
            worker.communicate()
    yield {f"{settings.commit} (s)": seconds[settings.commit], "time here": seconds["here"] / seconds[settings.commit]}


def _round(worker: Any) -> str:
    print(file=worker.stdin, flush=True)
    return worker.stdout.readline()
