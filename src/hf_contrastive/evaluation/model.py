"""A model that computes nothing twice: its explanations, predictions and faithfulness are cached in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import torch
from accelerate import Accelerator

from hf_contrastive.corpus.run import InnerRows, explain_corpus
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation import cache
from hf_contrastive.evaluation.cache import CachedExplanations
from hf_contrastive.evaluation.requests import REQUEST_KEYS, ExplanationRequest, request_key, text_input
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.deletion import Deletions
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import pipeline_identity
from hf_contrastive.methods.registry import method_identity
from hf_contrastive.options import Options
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.runtime.distributed import on_main
from hf_contrastive.storage import digest, read_cached_json, read_json, write_json
from hf_contrastive.text.labels import negated

RANDOM = "random"  # stands for a random ranking, beside the methods


class ModelRecord(TypedDict):
    """A model, as `results.json` lists it."""

    name: str
    revision: str | None
    truncated: int  # texts that the length limit cut


class CachedModel:
    """An explainer under fixed options. Under several processes, all make the same calls and share the work.

    The cache has a folder for each model and set of options. In it are a folder of explanations for each method, and a
    JSON file for each list of predictions, probabilities or faithfulness values.

    Attributes:
        model_labels: the model's name for each of the dataset's labels.
        dataset_labels: the dataset's name for each of the model's labels. One that the dataset lacks keeps its own.
            For a multi-label model it has each "not X" too.
        classes: all of the model's labels, by their ids.
    """

    def __init__(
        self,
        name: str,
        explainer: Explainer,
        model_labels: Mapping[str, str],
        options: Mapping[str, JsonValue],
        cache_folder: Path,
        accelerator: Accelerator,
    ) -> None:
        self.name = name
        self._explainer = explainer
        self._options = dict(options)
        self._cache_folder = cache_folder
        self._accelerator = accelerator
        self._resolved = explainer.options(**self._options)
        self.classes = explainer.label_names(self._resolved) or []
        self.model_labels = model_labels
        names = {label: label for label in self.classes} | {x: label for label, x in model_labels.items()}
        negations = {negated(x): negated(label) for x, label in names.items()} if self.head.is_multi_label() else {}
        self.dataset_labels = negations | names

    @property
    def head(self) -> BaseHead:
        return self._explainer.head({}, self._resolved)

    def with_options(self, **options: JsonValue) -> "CachedModel":
        """The same model and labels under other options, with a folder of its own in the cache."""
        arguments = self._options | options, self._cache_folder, self._accelerator
        other = CachedModel(self.name, self._explainer, self.model_labels, *arguments)
        other._identity = self._identity
        return other

    def record(self, truncated: int) -> ModelRecord:
        return {"name": self.name, "revision": self._explainer.backend.revision, "truncated": truncated}

    def explanations(self, method: str, requests: Sequence[ExplanationRequest]) -> CachedExplanations:
        """Those that are not cached yet are one corpus run, which resumes if it was interrupted."""
        if not requests:
            return CachedExplanations({}, {})
        keys = list(map(request_key, requests))
        folders = [self._release_2_folder(method), self._method_folder(method)]
        self._finish_release_2_run(method, requests)
        entries = cache.find_entries(folders, set(keys))
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in entries}
        reasons = {}
        if missing:
            rows, path = self._corpus_run(method, missing)
            for number, reason in self._explain(method, rows, path).items():
                reasons[rows[number]["key"]] = reason
            entries |= cache.find_entries([path.parent], missing)
        return CachedExplanations(
            entries={index: entries[key] for index, key in enumerate(keys) if key in entries},
            failures={index: reasons[key] for index, key in enumerate(keys) if key in reasons},
        )

    def seconds_per_text(self, method: str) -> float | None:
        return cache.seconds_per_text(self._method_folder(method))

    def predictions(self, inputs: Sequence[Sequence[str]]) -> list[str | None]:
        """For each text and any pair, a label in the dataset's names, or `None` if the model cannot read the input."""
        name = f"predictions-{digest(inputs)[:16]}.json"
        paths = [self._folder / name, self._release_2_folder(self._resolved.method) / name]
        is_cached = on_main(self._accelerator, lambda: [read_cached_json(path) is not None for path in paths])
        if not any(is_cached):
            labels = self._predict_in_all_processes(inputs)
            on_main(self._accelerator, lambda: _write_cached(paths[0], labels))
        path = paths[is_cached.index(True)] if any(is_cached) else paths[0]
        return [label and self.dataset_labels[label] for label in read_json(path)]

    def probabilities(self, inputs: Sequence[Sequence[str]]) -> list[dict[str, float] | None]:
        """As `predictions`, but for a classifier, and with the probability of each of the dataset's labels."""
        path = self._folder / f"probabilities-{digest(inputs)[:16]}.json"
        if on_main(self._accelerator, lambda: read_cached_json(path) is None):
            table = self._probabilities_in_all_processes(inputs)
            on_main(self._accelerator, lambda: _write_cached(path, table))
        columns = {label: self.classes.index(name) for label, name in self.model_labels.items()}
        return [row and {label: row[column] for label, column in columns.items()} for row in read_json(path)]

    def faithfulness(
        self, explanations: Mapping[str, Sequence[Explanation]], external: Mapping[str, str]
    ) -> dict[str, dict[str, list[float]]]:
        """By method or `RANDOM`, and then by measure, a value for each text.

        `explanations` are each method's, of the same texts. `external` has a digest of the scores of each method that
        is another tool's.
        """
        texts = next(iter(explanations.values()))
        texts_digest = digest([explanation[key] for key in REQUEST_KEYS] for explanation in texts)[:16]
        deletions = None
        measures = {}
        for method in [*explanations, RANDOM]:
            stored_name = RANDOM if method == RANDOM else external.get(method) or _stored_name(method)
            path = self._folder / f"faithfulness-{stored_name}-{texts_digest}.json"
            measures[method] = read_cached_json(path)
            if measures[method] is None:
                deletions = deletions or Deletions(self._explainer, texts, **self._options)
                is_random = method == RANDOM
                scores = deletions.random_scores(0) if is_random else [e["scores"] for e in explanations[method]]
                measures[method] = deletions.measure(scores)
                if self._accelerator.is_main_process:
                    _write_cached(path, measures[method])
        return measures

    @cached_property
    def _identity(self) -> Mapping[str, JsonValue]:
        return pipeline_identity(self._explainer)

    @cached_property
    def _folder(self) -> Path:
        deciding = self._resolved.recorded() | {"batch_size": None, "method": None}
        return self._cache_folder / digest([self._identity, deciding])[:16]

    def _method_folder(self, method: str) -> Path:
        return self._folder / _stored_name(method)

    def _release_2_folder(self, method: str) -> Path:
        """Where release 2's `diagnose` cached both explanations and predictions."""
        deciding = self._resolved.recorded() | {"batch_size": None, "method": method}
        return self._cache_folder / digest([self._identity, deciding, method_identity(method)])[:16]

    def _corpus_run(self, method: str, requests: Mapping[str, ExplanationRequest]) -> tuple[InnerRows, Path]:
        """The input and the output of the run that explains these requests, which are given by their keys."""
        rows = InnerRows({"key": key, **request} for key, request in requests.items())
        earlier_path = self._method_folder(method) / f"{digest(requests)[:16]}.parquet"
        if self._was_interrupted(earlier_path):  # in a study of release 1 or 2
            return rows, earlier_path
        if all(row["text_pair"] is None for row in rows):
            for row in rows:  # the column alone would be refused by a model or a template that takes no pair
                del row["text_pair"]
        return rows, earlier_path.with_stem(digest(rows)[:16])

    def _was_interrupted(self, path: Path) -> bool:
        """Such a corpus run resumes only with the very rows that it began with."""
        return on_main(self._accelerator, path.with_suffix(".parquet.unfinished").is_dir)

    def _finish_release_2_run(self, method: str, requests: Sequence[ExplanationRequest]) -> None:
        folder = self._release_2_folder(method)
        if not folder.is_dir():
            return
        rows = InnerRows(
            {key: value for key, value in request.items() if value is not None or key in ("target", "foil")}
            for request in requests
        )
        path = folder / f"{digest(rows)[:16]}.parquet"
        if self._was_interrupted(path):
            self._explain(method, rows, path)

    def _explain(self, method: str, rows: InnerRows, path: Path) -> dict[int, str]:
        """Write the rows' explanations to `path`. Returns the reason for each row that failed, by its index."""
        options = self._options | {"method": method}
        meta = explain_corpus(rows, path, self._explainer, overwrite=True, progress=True, **options)
        return {failure["row"] - 1: failure["reason"] for failure in meta["failed"]}

    def _predict_in_all_processes(self, inputs: Sequence[Sequence[str]]) -> list[str | None]:
        accelerator = self._accelerator
        labels = [None, *self.dataset_labels]
        share = slice(accelerator.process_index, None, accelerator.num_processes)
        numbers = torch.zeros(len(inputs), dtype=torch.long, device=accelerator.device)
        numbers[share] = numbers.new_tensor(list(map(labels.index, self._predict(inputs[share]))))
        return [labels[number] for number in accelerator.reduce(numbers, "sum").tolist()]

    def _probabilities_in_all_processes(self, inputs: Sequence[Sequence[str]]) -> list[list[float] | None]:
        accelerator = self._accelerator
        share = range(accelerator.process_index, len(inputs), accelerator.num_processes)
        table = torch.zeros(len(inputs), len(self.classes) + 1)  # the last column says that the input was read
        results = self._forward([inputs[index] for index in share], replace(self._resolved, all_foils=True))
        for place, result in results.items():
            columns = [column for (column,) in result.question.sides]
            table[share[place], [*columns, -1]] = torch.tensor([*result.probabilities, 1.0])
        return [
            row if is_read else None
            for *row, is_read in accelerator.reduce(table.to(accelerator.device), "sum").tolist()
        ]

    def _predict(self, inputs: Sequence[Sequence[str]]) -> list[str | None]:
        contrasts = {index: result.question.contrast for index, result in self._forward(inputs, self._resolved).items()}
        return [contrast.prediction if (contrast := contrasts.get(index)) else None for index in range(len(inputs))]

    def _forward(self, inputs: Sequence[Sequence[str]], options: Options) -> dict[int, ForwardResult]:
        """By index, for the inputs that the model can read."""
        with self._explainer.backend.call_scope():
            jobs = self._explainer.jobs(list(map(text_input, inputs)), options)
            prepared = {index: job.question for index, job in enumerate(jobs) if not isinstance(job, InputError)}
            results = self._explainer.predict_logits(list(prepared.values()), options.batch_size)
        return dict(zip(prepared, results, strict=True))


def _stored_name(method: str) -> str:
    """A user's method is known by its code as well, so that an edited one is run again."""
    return f"{method}-{code}" if (code := method_identity(method)) else method


def _write_cached(path: Path, content: JsonValue) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, content)
