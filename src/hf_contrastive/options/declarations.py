"""Every option, declared once, for the pipeline, the flags, stored work, `study`, `diagnose` and the manual."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import kinds
from hf_contrastive.options.checks import check_choice
from hf_contrastive.options.methods import METHOD_NAMES
from hf_contrastive.options.values import ANSWERS, DEFAULT_EDITOR, NO_EDITOR, POOLINGS, UNITS, DefaultDate, Given
from hf_contrastive.storage import recorded

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
EXPLANATION, OTHER_MODELS, LANGUAGE_MODELS = "explanation", "other kinds of model", "language models"
TESTS = "putting an explanation to the model"


@dataclass(frozen=True)
class Declaration:
    """What is known of an option, beside its name and its default."""

    kind: kinds.Kind
    help: str  # for `--help` and the manual
    default_text: str | None = None  # what happens without the option, where the default is `None`
    group: str = EXPLANATION  # its heading in `--help`
    for_datasets: bool = True  # whether `study` and `diagnose` pass it on to the model
    changes_results: bool = True  # if not, stored work is reused whatever its value
    only_for: str | None = None  # the models that take it, in words; their heads list it in `keys` or `options`
    none_means: str | None = None  # what `None` stands for, if not for leaving the option out


def option(default: T, kind: kinds.Kind, help: str, **more: Any) -> T:
    """A field of `Options`. `more` are the other fields of `Declaration`."""
    return field(default=default, metadata={"declaration": Declaration(kind, help, **more)})


@dataclass(frozen=True)
class Options:
    """The options that one call runs under. A new one goes at the end, as programs may pass them by position."""

    target: Given = option(
        None,
        kinds.LABEL,
        "the label to explain; for a language model, its text as typed",
        default_text="the model's best",
        for_datasets=False,
    )
    foil: Given = option(
        None, kinds.LABEL, "the label to contrast it with", default_text="the best of the others", for_datasets=False
    )
    method: str = option(
        "lrp", kinds.METHOD, f"one of {', '.join(METHOD_NAMES)}, or one that you registered", for_datasets=False
    )
    views: tuple[str, ...] | None = option(
        None,
        kinds.VIEW_NAMES,
        "which of target, foil and contrastive to compute",
        default_text="all",
        for_datasets=False,
    )
    labels: tuple[str, ...] | None = option(
        None,
        kinds.LABELS,
        "candidate labels for a generative or zero-shot model, taken as typed",
        default_text="those saved with the model, or else its vocabulary",
        for_datasets=False,
    )
    template: str | None = option(
        None,
        kinds.TEMPLATE,
        "a prompt that holds {text}, and perhaps {text_pair}; it is never cut and gets no scores",
        default_text="any that was saved with the model",
    )
    pooling: str = option("sum", kinds.one_of(POOLINGS), "how the scores of a word's tokens become one")
    truncation: bool = option(True, kinds.SWITCH, "cut an over-long text to fit (if it is not cut, it is an error)")
    max_length: int | None = option(None, kinds.COUNT, "the most tokens of one text", default_text="the model's limit")
    batch_size: int | None = option(
        None,
        kinds.COUNT,
        "texts per batch; a batch that runs out of memory is split",
        default_text="by the free memory",
    )
    steps: int = option(50, kinds.COUNT, "points on the path of integrated_gradients")
    all_foils: bool = option(False, kinds.SWITCH, "contrast the target with every other class", for_datasets=False)
    hypothesis_template: str = option(
        "This example is {}.", kinds.HYPOTHESIS, "the sentence in which a zero-shot model reads each label"
    )
    tools: list[JsonValue] | None = option(
        None,
        kinds.TOOLS,
        "tool definitions for the chat template; on the command line, a file with a JSON list",
        group=LANGUAGE_MODELS,
        for_datasets=False,
    )
    chat_template_kwargs: dict[str, JsonValue] | None = option(
        None, kinds.CHAT_ARGUMENTS, "further arguments of the chat template", group=LANGUAGE_MODELS, for_datasets=False
    )
    unit: str = option("word", kinds.one_of(UNITS), "what gets a score", for_datasets=False)
    samples: int | None = option(
        None, kinds.COUNT, "orders that shapley draws, or deletions that lime draws", default_text="32, and 256"
    )
    seed: int = option(0, kinds.WHOLE_NUMBER, "of the samples that a method draws")
    answer: str | None = option(
        None,
        kinds.one_of(ANSWERS),
        "explain the answer's first token, the sum over its tokens, or their mean",
        default_text="whole with documents, and else first_token",
        group=LANGUAGE_MODELS,
        for_datasets=False,
        only_for="generative models",
    )
    max_new_tokens: int | None = option(
        None,
        kinds.COUNT,
        "the most tokens of the model's own answer",
        group=LANGUAGE_MODELS,
        for_datasets=False,
        only_for='generative models with answer="whole"',
    )
    recompute: bool | None = option(
        None,
        kinds.SWITCH,
        "save memory by running each block again in the backward pass",
        default_text="if a text would not fit otherwise",
        changes_results=False,
    )
    at: Given = option(
        None,
        kinds.LABEL,
        "for a token classifier, the word to explain, or its [start, end] in characters",
        group=OTHER_MODELS,
        for_datasets=False,
        only_for="token classifiers",
    )
    choices: tuple[str, ...] | None = option(
        None,
        kinds.CHOICES,
        "the texts that a multiple-choice model, a reranker or an embedding model ranks",
        group=OTHER_MODELS,
        for_datasets=False,
        only_for="models that rank choices",
    )
    context: str | None = option(
        None,
        kinds.TEXT,
        "for question answering, the passage; the text is then the question",
        group=OTHER_MODELS,
        for_datasets=False,
        only_for="question answering",
    )
    documents: list[JsonValue] | None = option(
        None,
        kinds.DOCUMENTS,
        "texts to answer from; on the command line, a file each or a table of them",
        group=LANGUAGE_MODELS,
        for_datasets=False,
        only_for="generative models",
    )
    focus: Given = option(
        None,
        kinds.LABEL,
        "the part of a whole answer to explain",
        group=LANGUAGE_MODELS,
        for_datasets=False,
        only_for='generative models with answer="whole"',
    )
    language: str | None = option(
        None,
        kinds.LANGUAGE,
        "of the texts, such as de, for splitting them into sentences",
        default_text="English",
        for_datasets=False,
    )
    chat_date: str | None = option(
        None,
        kinds.DATE,
        "what a chat template prints as today, such as 2025-03-31",
        default_text="the time of the call",
        group=LANGUAGE_MODELS,
        for_datasets=False,
    )
    check: bool | None = option(
        None,
        kinds.SWITCH,
        "delete the units that most favour the target, and as many others as a control",
        default_text="on for one text on the command line, and else off",
        group=TESTS,
        for_datasets=False,
    )
    center: bool = option(
        False,
        kinds.SWITCH,
        "in the target's and the foil's view, explain the logit less the mean logit of the vocabulary",
        group=LANGUAGE_MODELS,
        only_for="language models",
    )
    counterfactuals: int | None = option(
        None,
        kinds.COUNT,
        "find up to this many small edits with which the model gives the foil",
        group=TESTS,
        for_datasets=False,
    )
    editor: str = option(
        DEFAULT_EDITOR,
        kinds.NAME_OR_FOLDER,
        f"the masked language model that proposes words for those edits, or {NO_EDITOR} to delete words only",
        group=TESTS,
        for_datasets=False,
        none_means=NO_EDITOR,
    )
    max_changes: int = option(
        5, kinds.WHOLE_NUMBER, "the most words that one edit may change", group=TESTS, for_datasets=False
    )
    keep: tuple[str, ...] | None = option(
        None, kinds.PHRASES, "words or phrases that no edit may change", group=TESTS, for_datasets=False
    )

    def recorded(self) -> dict[str, JsonValue]:
        """What stored work is found by. An option at its default is left out, so that a new one orphans none."""
        ignored = [name for name, declaration in declared_options().items() if not declaration.changes_results]
        if isinstance(self.chat_date, DefaultDate):
            ignored.append("chat_date")
        deciding = replace(self, **{name: getattr(Options, name) for name in ignored})
        return recorded(deciding, always=_IN_FORMAT_1)


# Format version 1 records these also at their defaults. The list never grows.
_IN_FORMAT_1 = (
    *("target", "foil", "method", "views", "labels", "template", "pooling", "truncation", "max_length", "batch_size"),
    *("steps", "all_foils", "hypothesis_template"),
)
_DECLARATIONS: dict[str, Declaration] = {entry.name: entry.metadata["declaration"] for entry in fields(Options)}


def declared_options() -> Mapping[str, Declaration]:
    return _DECLARATIONS


def dataset_option_names() -> list[str]:
    """The options that `study` and `diagnose` pass on to the model."""
    return [name for name, declaration in _DECLARATIONS.items() if declaration.for_datasets]


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A user's options in the form that `Options` holds. `None` stands for an option left out."""
    for name in options:
        check_choice("option", name, _DECLARATIONS)
    values = {name: _DECLARATIONS[name].none_means if value is None else value for name, value in options.items()}
    return {name: _DECLARATIONS[name].kind.check(name, value) for name, value in values.items() if value is not None}


def split_options(options: Mapping[str, T], *takers: "type[DataclassInstance] | Collection[str]") -> list[dict[str, T]]:
    """For each dataclass or list of names, the keyword arguments that it takes. One that none takes is an error."""
    names = [[entry.name for entry in fields(taker)] if isinstance(taker, type) else taker for taker in takers]
    for name in options:
        check_choice("option", name, dict.fromkeys(known for taken in names for known in taken))
    return [{name: options[name] for name in taken if name in options} for taken in names]
