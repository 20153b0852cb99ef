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

# It does the job that each line names, so that the two commits can take turns.
WORKER = """
import os, sys, datasets, torch, transformers, hf_contrastive
transformers.logging.set_verbosity_error(), transformers.logging.disable_progress_bar(), transformers.set_seed(0)
name, classifier = "FacebookAI/roberta-base", transformers.AutoModelForSequenceClassification
bios, threads = datasets.load_dataset("medical_bios"), torch.get_num_threads()
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
small = classifier.from_config(transformers.AutoConfig.from_pretrained(name, num_labels=5, **sizes)).eval()
def explainer(model, **options):
    return transformers.pipeline("contrastive-attribution", model=model, tokenizer=name, **options)
jobs = {
    "three views": (explainer(classifier.from_pretrained(name, num_labels=5), device=sys.argv[1]), bios["test"][:64]),
    "host time": (explainer(small, batch_size=128), bios["train"].filter(lambda row: row["text"].strip())[:4000]),
}
for line in sys.stdin:
    explain, rows = jobs[line.strip()]
    is_host = explain.model is small
    torch.set_num_threads(1 if is_host else threads)
    os.environ["TOKENIZERS_PARALLELISM"] = str(not is_host).lower()
    explain(rows["text"])
    print(hf_contrastive.__file__, flush=True)
"""
JOBS = ("three views", "host time")


def against_commit(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Here and at another commit, in turns: three `lrp` views of 64 biographies on roberta-base, and host time."""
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
            if not all(_round(worker, job).startswith(str(folder)) for job in JOBS):
                raise RuntimeError(f"The package of {title} did not run.")
            workers[title] = worker
        for job in JOBS:
            seconds = timed({title: partial(_round, x, job) for title, x in workers.items()}, settings.repeats)
            earlier = seconds[settings.commit]
            yield {"job": job, f"{settings.commit} (s)": earlier, "time here": seconds["here"] / earlier}
        for worker in workers.values():
            worker.communicate()


def _round(worker: Any, job: str) -> str:
    print(job, file=worker.stdin, flush=True)
    return worker.stdout.readline()
