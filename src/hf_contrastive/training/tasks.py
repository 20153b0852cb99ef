"""The ways to learn labels: a classification head, for one label or several, or generating the label's name."""

import copy
import inspect
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import transformers
from accelerate.utils import send_to_device
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedConfig, PreTrainedModel

from hf_contrastive.data.label_sets import Answer
from hf_contrastive.data.labelled import Rows
from hf_contrastive.data.table import DataRow
from hf_contrastive.errors import InputError
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import Options
from hf_contrastive.pipeline import SAVED_OPTIONS
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.limits import decoder_start, position_limit, vocabulary_size
from hf_contrastive.scoring.classification import ClassificationScores, classification_scores, multi_label_scores
from hf_contrastive.text.cutting import Limit, fitted
from hf_contrastive.text.encoding import Encoding, encode
from hf_contrastive.text.examples import read_example
from hf_contrastive.text.labels import Vocabulary, class_names
from hf_contrastive.text.tokenizers import check_embedded
from hf_contrastive.text.words import folded
from hf_contrastive.training.settings import ADAFACTOR_RATES, ADAMW_RATES, Settings
from hf_contrastive.training.source import Pretrained
from hf_contrastive.training.trainer import EncodedRow, EncodedSplit, ResumableTrainer

if TYPE_CHECKING:
    from hf_contrastive.private_api.transformers import AutoClass


class Classification:
    """A classification head on the checkpoint, trained with AdamW."""

    auto_class: "AutoClass" = transformers.AutoModelForSequenceClassification
    arguments_class = transformers.TrainingArguments
    optimizer = "adamw_torch_fused"
    rates = ADAMW_RATES
    problem_type = "single_label_classification"

    def __init__(self, source: Pretrained, labels: Sequence[str], settings: Settings) -> None:
        self.source, self.labels, self.settings = source, list(labels), settings
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source.name, **source.loading)
        transformers.set_seed(settings.seed)
        self.model = self._load()
        self._position_limit = position_limit(self.model)
        size = vocabulary_size(self.model) or len(self.tokenizer)
        if self.tokenizer.pad_token is None or self.tokenizer.pad_token_id >= size:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.unk_token
        for config in (self.model.config, self.model.config.get_text_config()):
            config.pad_token_id = self.tokenizer.pad_token_id
        setattr(self.model.config, SAVED_OPTIONS, {"labels": self.labels, "template": settings.template})

    @classmethod
    def ordered(cls, labels: Sequence[str], source: Pretrained) -> list[str]:
        """The labels in the order of the checkpoint's head, if it has these very labels."""
        spelled, known = {folded(label): label for label in labels}, list(map(folded, class_names(source.config)))
        return [spelled[name] for name in known] if sorted(known) == sorted(map(folded, labels)) else list(labels)

    def _load(self) -> PreTrainedModel:
        config = copy.deepcopy(self.source.config)
        for part in (config, config.get_text_config()):
            part.id2label = dict(enumerate(self.labels))
            part.label2id = {label: index for index, label in enumerate(self.labels)}
            part.problem_type = self.problem_type
        model, report = self.source.load(self.auto_class, config=config, ignore_mismatched_sizes=True)
        body = set(model.base_model.modules())
        outputs = [
            (name, module)
            for name, module in model.named_modules()
            if module not in body and getattr(module, "out_features", None) == len(self.labels)
        ]
        old = class_names(self.source.config)
        has_head = bool(outputs) and f"{outputs[-1][0]}.weight" not in report["missing_keys"]
        if has_head and list(map(folded, old)) != list(map(folded, self.labels)):
            warnings.warn(
                f"{self.source.name} has a head for the labels {old}, and the data has {self.labels}. That head is "
                "replaced by a new one. To keep it, give the data the model's labels.",
                stacklevel=2,
            )
            layer = outputs[-1][1]
            torch.nn.init.normal_(layer.weight, std=getattr(config, "initializer_range", 0.02))
            if layer.bias is not None:
                torch.nn.init.zeros_(layer.bias)
        return model

    def encoding(self, row: DataRow, words: Sequence[str] | None = None) -> Encoding:
        """The row as the pipeline would encode it."""
        limit = min(self.settings.max_length, self._position_limit or self.settings.max_length)
        try:
            example = read_example({"text": row["text"], "text_pair": row.get("text_pair"), "words": words}, Options())
            whole = encode(self.tokenizer, example, example.prompt(self.settings.template))
            encoding = fitted(whole, Limit(limit, from_left=self.tokenizer.truncation_side == "left"))
            check_embedded(self.tokenizer, encoding.ids, vocabulary_size(self.model))
        except InputError as error:
            raise InputError(f"{row['row']}: {error}") from None
        return encoding

    def examples(self, rows: Rows) -> EncodedSplit:
        """What the model reads of each row."""
        typed = "token_type_ids" in inspect.signature(self.model.forward).parameters
        examples, cut = [], 0
        for row in rows:
            encoding = self.encoding(row)
            example: EncodedRow = {"input_ids": encoding.ids, "label": self.encoded_label(row["label"])}
            if typed and encoding.type_ids:
                example["token_type_ids"] = encoding.type_ids
            examples.append(example)
            cut += encoding.truncated
        return EncodedSplit(examples, cut)

    def encoded_label(self, label: Answer) -> int | list[float]:
        return self.labels.index(str(label))

    def predicted(self, logits: Tensor) -> Tensor:
        """In the form of `encoded_label`."""
        return logits.argmax(-1)

    def scores(self, predictions: ArrayLike, truths: ArrayLike) -> ClassificationScores:
        names = np.asarray(self.labels, dtype=object)
        return classification_scores(list(names[np.asarray(predictions)]), list(names[np.asarray(truths)]), self.labels)

    def contrast(self, row: Row, label: str, foil: str | None) -> tuple[Row, dict[int, float]]:
        """The label minus the foil, or minus the mean of all labels: the row to read, and a weight for some logits."""
        rivals = range(len(self.labels)) if foil is None else [self.labels.index(foil)]
        return row, _difference(self.labels.index(label), rivals)

    def logits(self, batch: Batch) -> Tensor:
        """[rows, logits], for the rows of `contrast`."""
        return batch.logits()

    def collate(self, examples: Sequence[EncodedRow]) -> dict[str, Tensor]:
        batch = {
            "input_ids": _padded([example["input_ids"] for example in examples], self.tokenizer.pad_token_id),
            "attention_mask": _padded([[1] * len(example["input_ids"]) for example in examples], 0),
            "labels": torch.tensor([example["label"] for example in examples]),
        }
        if "token_type_ids" in examples[0]:
            batch["token_type_ids"] = _padded([example["token_type_ids"] for example in examples], 0)
        if "row_number" in examples[0]:
            batch["row_number"] = torch.tensor([example["row_number"] for example in examples])
        return batch

    def trainer(self, **arguments: Any) -> ResumableTrainer:
        return ResumableTrainer(self.model, data_collator=self.collate, **arguments)


class MultiLabelClassification(Classification):
    """A sigmoid for each label."""

    problem_type = "multi_label_classification"

    def encoded_label(self, label: Answer) -> list[float]:
        return [float(name in label) for name in self.labels]

    def predicted(self, logits: Tensor) -> Tensor:
        return (logits > 0).int()

    def scores(self, predictions: ArrayLike, truths: ArrayLike) -> ClassificationScores:
        return multi_label_scores(predictions, truths, self.labels)

    def contrast(self, row: Row, label: Answer, foil: str | None) -> tuple[Row, dict[int, float]]:
        """The mean, over all labels, of the log-odds of the right decision."""
        return row, {index: (1 if name in label else -1) / len(self.labels) for index, name in enumerate(self.labels)}


class _RankingTrainer(ResumableTrainer, transformers.Seq2SeqTrainer):
    """Predicts as the pipeline does, by each label's log-probability, so no prediction falls outside the labels."""

    task: "Generation"

    @torch.no_grad()
    def prediction_step(self, model: torch.nn.Module, inputs: dict[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        inputs = send_to_device(inputs, self.args.device)
        task = self.task
        mask, start = inputs["attention_mask"], decoder_start(task.model)
        encoded = task.model.get_encoder()(input_ids=inputs["input_ids"], attention_mask=mask)
        tables = {}
        for prefix in dict.fromkeys(label[:-1] for label in task.candidates):
            decoder = torch.tensor([start + prefix], device=mask.device).expand(len(mask), -1)
            logits = task.model(encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=decoder).logits
            tables[prefix] = logits[:, len(start) - 1 :].log_softmax(-1)
        scores = torch.stack([tables[x[:-1]][:, range(len(x)), list(x)].sum(1) for x in task.candidates], dim=1)
        classes = (inputs["labels"][:, None] == task.targets.to(mask.device)).all(-1).int().argmax(1)
        return -scores.gather(1, classes[:, None]).mean(), scores, classes


class Generation(Classification):
    """Teacher forcing on the label's name, trained with Adafactor."""

    auto_class = transformers.AutoModelForSeq2SeqLM
    arguments_class = transformers.Seq2SeqTrainingArguments
    optimizer = "adafactor"
    rates = ADAFACTOR_RATES

    def __init__(self, source: Pretrained, labels: Sequence[str], settings: Settings) -> None:
        super().__init__(source, labels, settings)
        vocabulary = Vocabulary(self.tokenizer, self.model.config, continues=False)
        self.candidates = vocabulary.labels(self.labels, None, None).candidates or ()
        forced, end = decoder_start(self.model)[1:], self.tokenizer.eos_token_id
        self.closed = [label if label[-1] == end else (*label, end) for label in self.candidates]
        self.targets = _padded([forced + label for label in self.closed], -100)

    def _load(self) -> PreTrainedModel:
        return self.source.load(self.auto_class)[0]

    def contrast(self, row: Row, label: str, foil: str | None) -> tuple[Row, dict[int, float]]:
        """The logits are those of the first token in which the labels differ."""
        tokens = self.closed[self.labels.index(label)]
        rivals = self.closed if foil is None else [self.closed[self.labels.index(foil)]]
        step = next(i for i, column in enumerate(zip(tokens, *rivals, strict=False)) if len(set(column)) > 1)
        with_prefix = replace(row, type_ids=None, decoder=decoder_start(self.model) + tokens[:step])
        return with_prefix, _difference(tokens[step], [rival[step] for rival in rivals])

    def logits(self, batch: Batch) -> Tensor:
        return batch.logits_at(torch.tensor([[len(row.decoder) - 1] for row in batch.rows]))[:, 0]

    def collate(self, examples: Sequence[EncodedRow]) -> dict[str, Tensor]:
        batch = super().collate(examples)
        return {**batch, "labels": self.targets[batch["labels"]]}

    def trainer(self, **arguments: Any) -> ResumableTrainer:
        trainer = _RankingTrainer(self.model, data_collator=self.collate, **arguments)
        trainer.task = self
        return trainer


def task_class(config: PreTrainedConfig, multi_label: bool = False) -> type[Classification]:
    if multi_label:
        return MultiLabelClassification
    has_head = any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())
    return Generation if config.is_encoder_decoder and not has_head else Classification


def _difference(column: int, rivals: Sequence[int]) -> dict[int, float]:
    weights = {rival: -count / len(rivals) for rival, count in Counter(rivals).items()}
    return weights | {column: 1 + weights.get(column, 0)}


def _padded(sequences: Sequence[Sequence[int]], pad: int) -> Tensor:
    return pad_sequence([torch.tensor(ids) for ids in sequences], batch_first=True, padding_value=pad)
