"""A model's explanations, kept in the study's folder, so that none is computed twice."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_contrastive.corpus.run import InnerRows, explain_corpus
from hf_contrastive.data.files import is_whole_parquet
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.deletion import Deletions
from hf_contrastive.loading import pipeline_identity
from hf_contrastive.methods.registry import method_identity
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.stored import load_explanations, meta_path
from hf_contrastive.runtime.distributed import get_accelerator
from hf_contrastive.storage import digest, read_cached_json, write_json

_ASKED = ("text", "text_pair", "words", "target", "foil")


class Store:
    def __init__(self, folder: Path, explain: Any, options: Mapping[str, Any]) -> None:
        self.explain, self.options = explain, options
        deciding = explain.options(**options).recorded() | {"batch_size": None, "method": None}
        self.folder = folder / digest([pipeline_identity(explain), deciding])[:16]

    def get(self, method: str, rows: Sequence[Mapping[str, Any]]) -> list[Explanation]:
        """One explanation per row. What is missing is one corpus run, so it resumes and is shared among processes."""
        questions = [{name: row.get(name) for name in _ASKED} for row in rows]
        keys, known = [digest([question]) for question in questions], self._known(method)
        missing = {key: {"key": key, **own} for key, own in zip(keys, questions, strict=True) if key not in known}
        if missing:
            path = self.folder / _stored_name(method) / f"{digest(missing)[:16]}.parquet"
            meta = explain_corpus(
                InnerRows(missing.values()), path, self.explain, overwrite=True, method=method, **self.options
            )
            for failure in meta["failed"]:
                row = rows[keys.index(list(missing)[failure["row"] - 1])]
                raise InputError(f"{row['row']}: {failure['reason']}")
            known = self._known(method)
        return [known[key] for key in keys]

    def faithfulness(
        self, found: Mapping[str, Sequence[Explanation]], outside: Mapping[str, str]
    ) -> dict[str, dict[str, list[float]]]:
        """For each method's explanations of the same texts, and for a random ranking of their words.

        `outside` has a digest of the scores of each method that is another tool's.
        """
        texts = next(iter(found.values()))
        name, deletions, results = digest([e[key] for key in _ASKED] for e in texts)[:16], None, {}
        for method in [*found, "random"]:
            stored = outside.get(method) or (_stored_name(method) if method in found else method)
            path = self.folder / f"faithfulness-{stored}-{name}.json"
            results[method] = read_cached_json(path)
            if results[method] is None:
                deletions = deletions or Deletions(self.explain, texts, **self.options)
                scores = [e["scores"] for e in found[method]] if method in found else deletions.random_scores(0)
                results[method] = deletions.measure(scores)
                if get_accelerator().is_main_process:
                    write_json(path, results[method])
        return results

    def seconds_per_text(self, method: str) -> float | None:
        """As measured when the explanations were made, times the number of processes."""
        metas = [meta for path in self._files(method) if (meta := read_cached_json(meta_path(path)))]
        rows = sum(meta["rows"] - meta["reused"] for meta in metas)
        return sum(meta["seconds"] * meta["processes"] for meta in metas) / rows if rows else None

    def _files(self, method: str) -> list[Path]:
        """What a file that was cut off held is explained again."""
        return sorted(filter(is_whole_parquet, (self.folder / _stored_name(method)).glob("*.parquet")))

    def _known(self, method: str) -> dict[str, Explanation]:
        known = {}
        for path in self._files(method):
            for explanation in load_explanations(path):
                source, _ = explanation.pop("source"), explanation.pop("row")
                known[source["key"]] = explanation
                # It also answers any question that names the contrast which the model chose.
                for named in (("target",), ("target", "foil")):
                    question = {name: (explanation if name in named else source)[name] for name in _ASKED}
                    known.setdefault(digest([question]), explanation)
        return known


def _stored_name(method: str) -> str:
    return f"{method}-{code}" if (code := method_identity(method)) else method
