"""A model under diagnosis. What it is asked is kept in the output folder, and shared among the processes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from accelerate import Accelerator

from hf_contrastive.corpus.run import InnerRows, explain_corpus
from hf_contrastive.data.files import is_whole_parquet
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.naming import label_names
from hf_contrastive.loading import pipeline_identity
from hf_contrastive.methods.registry import method_identity
from hf_contrastive.results.stored import ROW_GROUP, meta_path, unpacked
from hf_contrastive.runtime.distributed import on_main
from hf_contrastive.runtime.shadow import reuse_model_copy
from hf_contrastive.storage import digest, read_cached_json, read_json, write_json

Comparison = tuple[Sequence[str], str | None, str | None]  # a text and any pair, the target, and the foil


class Explanations:
    """The stored result of a corpus run, which needs no model. Its labels are given in the dataset's names."""

    def __init__(self, path: Path, names: Mapping[str, str]) -> None:
        self.path, self.names, self.meta = path, names, read_json(meta_path(path))

    @property
    def failures(self) -> dict[int, str]:
        return {failure["row"] - 1: failure["reason"] for failure in self.meta["failed"]}

    def read(
        self, keys: Sequence[str] | None = None, only: Collection[int] | None = None
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each with the number of its question, from 0."""
        with pq.ParquetFile(self.path) as file:
            for batch in file.iter_batches(ROW_GROUP, columns=keys and ["row", *keys]):
                wanted = [only is None or row - 1 in only for row in batch["row"].to_pylist()]
                for found in batch.filter(wanted).to_pylist():
                    named = {key: found[key] for key in ("prediction", "target", "foil") if key in found}
                    found |= {key: self.names.get(name, name) for key, name in named.items()}
                    yield found.pop("row") - 1, unpacked(found)


class Subject:
    def __init__(
        self,
        name: str,
        explain: Any,
        labels: Sequence[str],
        settings: DiagnosisSettings,
        folder: Path,
        accelerator: Accelerator,
    ) -> None:
        self.explain, self.accelerator = explain, accelerator
        spelled, options = label_names(name, explain, labels, settings.labels)
        self.options = options | settings.options
        settled = explain.options(**self.options)
        # A model may have labels that the data lacks.
        self.names = {own: own for own in explain.label_names(settled)} | {own: x for x, own in spelled.items()}
        self.spelled = {label: own for own, label in self.names.items()}
        deciding = settled.recorded() | {"batch_size": None}
        self.folder = folder / digest([pipeline_identity(explain), deciding, method_identity(settings.method)])[:16]

    def explained(self, questions: Sequence[Comparison]) -> Explanations:
        inputs = [
            {**_input(texts), "target": self.spelled.get(target or ""), "foil": self.spelled.get(foil or "")}
            for texts, target, foil in questions
        ]
        path = self.folder / f"{digest(inputs)[:16]}.parquet"
        if not on_main(
            self.accelerator, lambda: is_whole_parquet(path) and read_cached_json(meta_path(path)) is not None
        ):
            explain_corpus(InnerRows(inputs), path, self.explain, overwrite=True, **self.options)
        return Explanations(path, self.names)

    def predictions(self, inputs: Sequence[Sequence[str]]) -> list[str | None]:
        """`None` for an input that the model cannot read, such as one with no word left."""
        path, names = self.folder / f"predictions-{digest(inputs)[:16]}.json", [None, *self.names]
        if not on_main(self.accelerator, lambda: read_cached_json(path) is not None):
            share = slice(self.accelerator.process_index, None, self.accelerator.num_processes)
            numbers = torch.zeros(len(inputs), dtype=torch.long, device=self.accelerator.device)
            numbers[share] = numbers.new_tensor(list(map(names.index, self._predict(inputs[share]))))
            found = [names[number] for number in self.accelerator.reduce(numbers, "sum").tolist()]
            on_main(self.accelerator, lambda: write_json(path, found))
        return [name and self.names[name] for name in read_json(path)]

    @reuse_model_copy()
    def _predict(self, inputs: Sequence[Sequence[str]]) -> list[str | None]:
        options = self.explain.options(**self.options)
        jobs = self.explain.jobs(list(map(_input, inputs)), options)
        questions = [job.question for job in jobs if not isinstance(job, InputError)]
        answers = iter(self.explain.predict_logits(questions, options.batch_size))
        return [None if isinstance(job, InputError) else next(answers).question.contrast.prediction for job in jobs]


def _input(texts: Sequence[str]) -> dict[str, str]:
    return dict(zip(("text", "text_pair"), texts, strict=False))
