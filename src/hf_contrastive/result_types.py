"""The keys of results, each declared once with its type. The attributes and the Parquet columns follow from this.

These classes only hold values, so the displays can take them. `results.explanation` adds the methods.
"""

import inspect
from collections.abc import Sequence
from operator import methodcaller
from typing import Any, Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from hf_contrastive.json_types import JsonValue

T = TypeVar("T")

ViewName: TypeAlias = Literal["target", "foil", "contrastive"]
SideName: TypeAlias = Literal["target", "foil"]
JsonObject: TypeAlias = dict[str, JsonValue]
DocumentList: TypeAlias = list[str | JsonObject]
JsonList: TypeAlias = list[JsonValue]
UnitScores: TypeAlias = list[float | None]  # `None` for a unit that the model did not read

SIDES: tuple[SideName, ...] = ("target", "foil")
CONFIRMED, UNCONFIRMED = "confirmed", "unconfirmed"
SOURCED, PARTLY, UNSOURCED = "sourced", "partly", "unsourced"
FAILED_RETRIEVAL, IGNORED, USED, UNCLEAR = "failed retrieval", "ignored", "used", "unclear"
HEAD, MLP, MIXER, NEURON = COMPONENT_KINDS = "head", "mlp", "mixer", "neuron"


class BySide(TypedDict, Generic[T]):
    """A value for the target, and one for the foil if there is a foil."""

    target: T
    foil: T | None


class ByView(TypedDict, Generic[T]):
    """A value for each view that was computed."""

    target: T | None
    foil: T | None
    contrastive: T | None


class ByFoilView(TypedDict, Generic[T]):
    """A value for each computed view that depends on the foil."""

    foil: T | None
    contrastive: T | None


class ChatMessage(TypedDict):
    """A message as it was passed, with any further keys that it had, such as `tool_calls`."""

    role: str
    content: NotRequired[JsonValue]


class FoilResult(TypedDict):
    """What depends on the foil, for one of the foils of `all_foils=True`."""

    foil: str
    logit: float
    probability: float | None
    scores: ByFoilView[UnitScores]
    token_scores: ByFoilView[list[float]]
    completeness_error: ByFoilView[float] | None
    tags: list[str] | None
    spans: list[int] | None


class AnswerPart(TypedDict):
    """One sentence of a whole answer, explained by itself. `focus` is its place in the target."""

    focus: list[int]
    logit: float
    log_probability: float
    scores: UnitScores


class RankedUnit(TypedDict):
    """A word or a larger unit with its score. `offsets` are characters of its segment."""

    text: str
    score: float
    segment: int
    offsets: list[int]


class Check(TypedDict):
    """What the model did without the units that most favour the target, and without as many others."""

    verdict: str  # "confirmed" or "unconfirmed"
    units: list[int]  # those that were deleted, as indices into `words`, the highest score first
    change: float  # how far the explained value fell without them
    control_change: float | None  # the mean of `control_changes`
    flips: bool  # the target led the foil, and without those units the foil leads
    control_changes: list[float]
    control_flips: int  # how many of the controls did that
    view: str  # the one that was checked


class Caution(TypedDict):
    """A reason why an explanation may be misread, with the cure."""

    kind: str  # "space", "unlikely", "offset" or "steps"; components have further kinds
    message: str


class Change(TypedDict):
    """One word of an edit. `offsets` are characters of its segment in the original, and `new` is "" for a deletion."""

    offsets: list[int]
    old: str
    new: str
    segment: int


class Counterfactual(TypedDict):
    """An edited input, and what the model gives for it. Its first keys are those of an input, or `None`."""

    text: str
    changes: list[Change]
    prediction: str | None
    probabilities: BySide[float | None]
    logits: BySide[float]
    text_pair: str | None
    choices: list[str] | None
    messages: JsonList | None
    documents: JsonList | None


class EditSearch(TypedDict):
    """How a search for counterfactuals went."""

    outcome: str  # "found", "not found", "already foil" or "nothing to change"
    must_lead: bool  # the foil must come first, and not only before the target
    nearest: Counterfactual | None  # if none was found, the edit that came closest
    max_changes: int
    tried: int  # edited inputs that the model judged


class Source(TypedDict):
    """A passage. `segment` counts the documents from 1, and `offsets` are characters of that document."""

    segment: int
    offsets: list[int]
    text: str
    score: float | None  # how far it raises the claim's log-probability; `None` if it was found by its words


def place_of(source: Source) -> tuple[int, ...]:
    return source["segment"], *source["offsets"]


class Claim(TypedDict):
    """A sentence of an answer, or a clause of a long one. All `offsets` are characters of the answer."""

    text: str
    offsets: list[int]
    verdict: str  # "sourced", "partly" or "unsourced"
    support: float  # from 0 to 1: the share of the model's surprise at the claim that its sources take away
    unsourced_words: list[str]  # of a partly sourced claim
    sources: list[Source]  # the strongest first
    unsourced_offsets: list[list[int]]


class ReferenceCheck(TypedDict):
    """Whether the documents hold the right answer, and whether the given answer used it."""

    text: str
    outcome: str  # "failed retrieval", "ignored", "used" or "unclear"
    sources: list[Source]
    missing_words: list[str]  # its key words, if the answer has none of them


class AttentionModule(TypedDict):
    module: str
    heads: int
    is_cross: bool  # it is in a decoder, and attends to the encoder's tokens


class Layer(TypedDict):
    """A block of the model, by its module's name, and what was found in it."""

    name: str
    is_decoder: bool  # of an encoder-decoder model
    attention: list[AttentionModule]  # their heads are numbered one after another
    mlps: int  # several count as one component
    mixers: int  # parts that read other tokens without heads, as Mamba's do; several count as one
    neurons: int
    has_side_input: bool  # it reads more of the text than the residual stream, such as an encoder's output


def count_in(layer: Layer, kind: str) -> int:
    """How many components of a kind the layer has."""
    heads = sum(attention["heads"] for attention in layer["attention"])
    return {HEAD: heads, MLP: min(layer["mlps"], 1), MIXER: min(layer["mixers"], 1), NEURON: layer["neurons"]}[kind]


class ScoredComponent(TypedDict):
    """A positive score favours the target. Each interval is at 95% over the prompts, or `None` for one prompt."""

    name: str  # such as "head 9.6", "mlp 0" or "neuron 10.1793"
    kind: str  # "head", "mlp", "mixer" or "neuron"
    layer: int
    index: int | None  # of a head or a neuron in its layer
    score: float
    interval: list[float] | None


class MeasuredComponent(ScoredComponent):
    """A component that was really changed, on a sample of the prompts."""

    estimate: float | None  # its score on that sample
    measured: float | None  # how far the gap then fell
    measured_interval: list[float] | None
    agrees: bool | None


class JointEffect(TypedDict):
    """The top components of one kind that widen the gap, all changed at once."""

    kind: str
    components: list[str]
    estimate: float
    measured: float
    measured_interval: list[float] | None
    share: float | None  # of the gap, or with a baseline of the difference between the two gaps
    chance: list[float]  # what was measured for sets of as many others
    verdict: str  # "confirmed" or "unconfirmed"
    reason: str | None  # why it is unconfirmed: "no gap", "small", "no others", "chance" or "sample"


class HeadAttention(TypedDict):
    query: str  # the token at which the head's score is largest
    position: int
    tokens: list[str]
    weights: list[float]


class FollowedComponent(MeasuredComponent):
    """A component, followed back to the words of the first prompt."""

    explanation: "ExplanationFields"  # of what flows through it
    attention: HeadAttention | None


class ComponentIntervals(TypedDict):
    """`[low, high]` in the place of each score, and of the gap."""

    heads: list[list[list[float] | None]]
    mlps: list[list[float] | None]
    mixers: list[list[float] | None]
    residual: list[list[list[float] | None]]
    gap: list[float] | None


class AttributeDict(dict[str, Any]):
    """A dict in which each key that a subclass annotates is also an attribute. A missing key reads as `None`."""

    def __init_subclass__(cls) -> None:
        for key in inspect.get_annotations(cls):
            if key not in vars(cls):  # one with a default is a plain attribute
                setattr(cls, key, _key_property(key))


def _key_property(key: str) -> property:
    return property(methodcaller("get", key), lambda result, value: result.update({key: value}))


class ExplanationFields(AttributeDict):
    """The keys of an `Explanation`, in their order. A new one goes last."""

    text: str
    method: str
    prediction: str
    target: str
    foil: str | None
    logits: BySide[float]
    probabilities: BySide[float | None]
    words: list[str]
    offsets: list[list[int]]
    scores: ByView[UnitScores]
    tokens: list[str]
    token_scores: ByView[list[float]]
    token_words: list[int | None]
    compared_tokens: BySide[str] | None
    text_pair: str | None
    segments: list[int]
    truncated: bool
    messages: list[ChatMessage] | None
    completeness_error: ByView[float] | None
    foils: list[FoilResult] | None
    chat_template_kwargs: JsonObject | None
    unit: str | None
    at: list[int] | None
    tags: BySide[list[str]] | None
    choices: list[str] | None
    spans: BySide[list[int] | None] | None
    answer: str | None
    focus: list[int] | None
    log_probabilities: BySide[float] | None
    documents: DocumentList | None
    cut_documents: list[int] | None
    parts: list[AnswerPart] | None
    extra: JsonObject | None
    answer_truncated: bool | None
    dropped: str | None
    signed: bool | None
    check: Check | None
    cautions: list[Caution] | None
    center: bool | None
    counterfactuals: list[Counterfactual] | None
    edit_search: EditSearch | None

    # The name that pages and figures show. It is no key, so results of one model under two names stay equal.
    model: str | None = None


class ContinuationFields(AttributeDict):
    """The keys of a `Continuation`."""

    text: str
    continuation: str
    steps: Sequence[ExplanationFields]


class EntitiesFields(AttributeDict):
    """`Entities`, which is a list, as a dict."""

    text: str
    entities: Sequence[ExplanationFields]
    model: str | None


class CitationsFields(AttributeDict):
    """The keys of `Citations`, in their order. A new one goes last."""

    text: str
    answer: str
    claims: list[Claim]
    documents: DocumentList
    unused_documents: list[int]
    own_answer: bool
    answer_truncated: bool | None
    messages: list[ChatMessage] | None
    method: str
    unit: str
    reference: ReferenceCheck | None

    model: str | None = None


class ComponentsFields(AttributeDict):
    """The keys of `Components`, in their order. A new one goes last."""

    text: str
    target: str
    foil: str | None
    baseline: str | None
    has_one_contrast: bool
    prompts: int
    measured_prompts: int
    method: str
    gap: float
    baseline_gap: float | None
    layers: list[Layer]
    heads: list[list[float]]
    mlps: list[float | None]
    mixers: list[float | None]
    residual: list[list[float]]
    residual_adds_up: list[bool | None]
    tokens: list[str | None]
    decoder_tokens: list[str | None] | None
    aligned_at: str | None
    intervals: ComponentIntervals
    neurons: list[ScoredComponent]
    top: list[MeasuredComponent]
    chance: list[MeasuredComponent]
    together: list[JointEffect]
    followed: list[FollowedComponent]
    cautions: list[Caution]

    model: str | None = None


Drawable: TypeAlias = ExplanationFields | ContinuationFields | EntitiesFields
