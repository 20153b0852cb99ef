"""The commands that findings suggest. What only the user knows stands in capitals."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.diagnosis import files
from hf_contrastive.diagnosis.prompt_text import PromptText
from hf_contrastive.explainer.naming import ModelSource
from hf_contrastive.names import DEFAULT_MODEL
from hf_contrastive.storage import read_cached_json

Flags = dict[str, object]

OUTPUT = "{output}"  # results do not depend on their folder
TRAINING_DATA = "TRAINING_DATA"
_OF_ANY_FILE = ("text_column", "text_pair_column", "label_column", "encoding", "separator", "header_row", "data_dir")
_OF_LABELS, _OF_ONE_SOURCE = ("multi_label", "label_columns"), ("config", "sheet")
_OF_TRAINING = ("epochs", "batch_size", "patience", "max_length", "template", "seed", "revision")
_JOINED = ("labels", "label_columns")  # other flags are repeated


@dataclass(frozen=True)
class Commands:
    """From the arguments of `diagnose`. `file_names` says under which name each of its files was written."""

    models: Mapping[str, ModelSource]
    dataset: DataSource
    train: DataSource | None
    prompts: Sequence[PromptText]
    options: Mapping[str, object]
    file_names: Mapping[str, str]

    def file(self, name: str) -> str:
        return f"{OUTPUT}/{self.file_names.get(name, name)}"

    def diagnose(self, **more: object) -> str:
        """This diagnosis again, with further or other flags."""
        flags: Flags = {
            "model": [_path(model or DEFAULT_MODEL, "MODEL") for model in self.models.values()],
            "dataset": _path(self.dataset, "TEST_DATA"),
            "train": None if self.train is None else _path(self.train, TRAINING_DATA),
            **{name: value for name, value in self.options.items() if (name, value) != ("dtype", "auto")},
            **_prompt_flags(self.prompts),
        }
        return _line("diagnose", flags | more | {"output": OUTPUT})

    def other_prompt(self) -> str:
        """This diagnosis with one more prompt to compare."""
        flags = _prompt_flags(self.prompts)
        flag, new = ("messages", "NEW_MESSAGES_FILE") if self.prompts[0].roles else ("template", "NEW_PROMPT")
        return self.diagnose(**{flag: [*flags[flag], new]})

    def trace(self) -> tuple[str, str]:
        """The next step from some errors towards their cause, in words and as a command."""
        if self.prompts:
            return "Read those errors, and compare a prompt that speaks of such texts.", self.other_prompt()
        if self.train is None:
            return "Find the training rows behind those errors.", self.diagnose(train=self._training()["dataset"])
        advice = (
            "Read the training rows beside those errors. If any is wrongly labelled, correct it in "
            f"{self.file_names[files.TRAINING_ROWS]}. If none is, add texts like the errors to the training data."
        )
        return advice, self.retrain(corrections=self.file(files.TRAINING_ROWS))

    def corrected(self, path: str) -> str:
        return self.diagnose(corrections=self._after_earlier(path))

    def without_leaks(self) -> str:
        return self.retrain(leave_out="TEST_TEXTS_FILE" if self._is_one_source else _path(self.dataset, "TEST_DATA"))

    def retrain(self, corrections: str | None = None, **more: object) -> str:
        names = (*_OF_ANY_FILE, *_OF_LABELS, *(_OF_ONE_SOURCE if self._is_one_source else ()))
        flags = self._training() | {name: self.options[name] for name in names if name in self.options}
        flags |= {"corrections": self._after_earlier(corrections)}
        return _line("train", flags | more | {"output": "NEW_MODEL"})

    def _after_earlier(self, corrections: str | None) -> list[object]:
        return [self.options.get("corrections"), corrections]

    @property
    def _is_one_source(self) -> bool:
        return self.train is not None and name_of(self.train) == name_of(self.dataset)

    def _training(self) -> Flags:
        """As the last model that has a `training.json` was trained."""
        flags: Flags = {"model": "BASE_MODEL", "dataset": TRAINING_DATA}
        for folder in (model for model in self.models.values() if isinstance(model, (str, os.PathLike))):
            report = read_cached_json(Path(folder, "training.json"))
            if isinstance(report, dict) and report.keys() >= {"run", "dataset", "learning_rate"}:
                settings = report["run"]["settings"]
                dataset = TRAINING_DATA if report["dataset"].startswith("the ") else report["dataset"]  # one in memory
                flags = {"model": report["run"]["model"], "dataset": dataset, "learning_rate": report["learning_rate"]}
                flags |= {name: settings.get(name) for name in _OF_TRAINING}
        return flags | ({} if self.train is None else {"dataset": _path(self.train, TRAINING_DATA)})


def in_folder(command: str, output: Path) -> str:
    words = pairwise(["", *shlex.split(command)])
    return shlex.join(word.replace(OUTPUT, str(output), 1) if _is_ours(flag, word) else word for flag, word in words)


def _is_ours(flag: str, value: str) -> bool:
    return flag in ("--output", "--corrections", "--ignore-words") and value.startswith(OUTPUT)


def _prompt_flags(prompts: Sequence[PromptText]) -> dict[str, list[str]]:
    return {
        "template": [prompt.contents[0] for prompt in prompts if not prompt.roles],
        "messages": ["MESSAGES_FILE" for prompt in prompts if prompt.roles],
    }


def _path(source: object, placeholder: str) -> str:
    return os.fspath(source) if isinstance(source, (str, os.PathLike)) else placeholder


def _line(command: str, flags: Flags) -> str:
    return " ".join(["hf-contrastive", command, *(x for name, value in flags.items() for x in _words(name, value))])


def _words(name: str, value: object) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, (list, tuple)) and name not in _JOINED:
        yield from (word for item in value for word in _words(name, item))
    elif isinstance(value, bool):
        yield from [f"--{flag}"] * value + ["--no-truncation"] * (name == "truncation" and not value)
    elif value is not None:
        text = ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
        text = "PAIRS_FILE" if isinstance(value, Mapping) else text.replace("\n", r"\n")
        is_ours = _is_ours(f"--{flag}", text)
        yield f"--{flag}{'=' if text.startswith('-') else ' '}{text if is_ours else shlex.quote(text)}"
