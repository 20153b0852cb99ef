"""Scores through a real server, the time that the prefix cache saves, and a long log that is killed and resumed."""

import json
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers

from benchmarks import llama_cpp
from benchmarks.citation_cases import cases
from benchmarks.citations import MODELS, as_input, clocked, resamples, with_interval
from benchmarks.scale import peak_megabytes
from hf_contrastive import Explainer, connect, load_citations
from hf_contrastive.backends.torch_model import prefixes
from hf_contrastive.loading import Loading, load_pipeline

SERVED, ERASED = 10, 6  # questions
LOG_SIZES = (100, 1000)


def server(settings: Namespace) -> Iterator[dict[str, Any]]:
    """`erasure` of four documents through llama-server, with its default settings, beside transformers in float32."""
    inputs = [as_input(case, True) for case in cases(False, documents=4)[: settings.texts or SERVED]]
    for model in settings.language_models:
        local = load_pipeline(model, Loading(dtype="float32", device=settings.device))
        with TemporaryDirectory() as folder:
            llama_cpp.write_gguf(local.model, local.tokenizer, path := Path(folder, "model.gguf"), "smollm")
            with llama_cpp.serving(path, "--threads", str(torch.get_num_threads())) as url:
                served = _erased(connect(url, tokenizer=model), inputs)
        expected = _erased(local, inputs)
        errors = 100 * np.abs(served - expected).max(1) / np.abs(expected).max(1)
        yield {
            "model": Path(model).name,
            "questions": len(inputs),
            "difference in percent of a text's largest score, mean": _mean(errors),
            "largest": f"{errors.max():.2f}",
        }


def prefix_cache(settings: Namespace) -> Iterator[dict[str, Any]]:
    """`erasure` of twelve documents with the cache and without, in turns, in float32 and as the model loads."""
    inputs = [as_input(case, True) for case in cases(False, documents=12)[: (settings.texts or ERASED) + 1]]
    for model, dtype in ((model, dtype) for model in settings.language_models for dtype in ("auto", "float32")):
        explain = load_pipeline(model, Loading(dtype=dtype, device=settings.device))
        seconds, errors = [], []
        for input_ in inputs:
            cached_time, cached = clocked(_erased, explain, [input_])
            with mock.patch.object(prefixes, "LONGEST", 0):
                plain_time, plain = clocked(_erased, explain, [input_])
            seconds.append([cached_time, plain_time])
            errors.append(np.abs(cached - plain).max() / np.abs(plain).max())
        pairs = np.array(seconds[1:])  # the first call is slow
        saved = [100 - 100 * np.divide(*pairs[drawn].sum(0)) for drawn in resamples(len(pairs))]
        yield {
            "model": Path(model).name,
            "dtype": explain.model.dtype,
            "time saved, in percent": with_interval(100 - 100 * np.divide(*pairs.sum(0)), saved, ".0f"),
            "largest difference over a text's largest score": f"{max(errors):.1e}",
        }


def long_log(settings: Namespace) -> Iterator[dict[str, Any]]:
    """`hf-contrastive cite` on a log, whole and then killed halfway and resumed, with a tiny random Llama.

    A real model's weights would hide what the rows take.
    """
    everything = cases(False) + cases(True)
    with TemporaryDirectory() as name:
        folder, tokenizer, peaks = Path(name), transformers.AutoTokenizer.from_pretrained(MODELS[0]), []
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model("llama", vocab_size=len(tokenizer), **sizes)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(name)
        tokenizer.save_pretrained(name)
        for size in LOG_SIZES:
            rows = [as_input(case, bool(number % 2)) for number, case in enumerate(everything[:size])]
            (folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            flags = ["cite", "--input", "log.jsonl", "--model", name, "--device", settings.device, "--output"]
            whole = peak_megabytes([*flags, f"whole-{size}.jsonl"], folder)
            _killed([*flags, f"{size}.jsonl"], folder, size // 2)
            peaks.append(max(whole, peak_megabytes([*flags, f"{size}.jsonl"], folder)))
            resumed, unbroken = (list(load_citations(folder / f"{x}{size}.jsonl")) for x in ("", "whole-"))
            yield {
                "rows": size,
                "done before the kill": json.loads((folder / f"{size}.jsonl.meta.json").read_text())["reused"],
                "rows equal to an unbroken run's": sum(a == b for a, b in zip(resumed, unbroken, strict=True)),
                "peak (MB)": round(peaks[-1]),
                "against 100 rows": peaks[-1] / peaks[0],
            }


def _killed(arguments: list[str], folder: Path, rows: int) -> None:
    with subprocess.Popen([sys.executable, "-m", "hf_contrastive", *arguments], cwd=folder) as process:
        while sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.journal")) < rows:
            if process.poll() is not None:
                raise SystemExit("The run ended before it could be killed.")
            time.sleep(0.2)
        process.kill()


def _erased(explain: Explainer, inputs: list[dict[str, Any]]) -> np.ndarray:
    return np.array([x.scores["target"] for x in explain(inputs, method="erasure", unit="document")])


def _mean(values: np.ndarray) -> str:
    return with_interval(values.mean(), values[resamples(len(values))].mean(1), ".2f")
