"""`Explainer.cite`: an answer's claims, each with the passages that the model draws on for it."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

from hf_contrastive.citing.claims import claims_in
from hf_contrastive.citing.references import reference_check
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.keys import warn_of_unread_keys
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.explainer.tracing import EVERY_PASSAGE, Tracer, whole_job
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import CITING_OPTIONS, PASSAGE_UNITS, Options, check_choice, method_properties
from hf_contrastive.results.citations import Citations
from hf_contrastive.text.chat import is_chat
from hf_contrastive.text.documents import read_documents
from hf_contrastive.text.examples import Input, checked_text, value_of


def options_for(explain: ExplainerSteps, given: Mapping[str, JsonValue]) -> Options:
    """Of the explainer's own defaults, those that are about explaining play no part."""
    for name in given:
        check_choice("option of cite", name, CITING_OPTIONS)
    plain = explain.options()
    if "focus" not in (head := explain.head({"documents": []}, replace(plain, answer=None))).keys:
        raise InputError(
            f"cite needs a language model that scores whole answers, and this model reads {head.reads}. Use one such "
            "as HuggingFaceTB/SmolLM2-135M-Instruct: locally, or in vLLM or llama.cpp with its tokenizer."
        )
    unit = given.get("unit") or (plain.unit if plain.unit in PASSAGE_UNITS else PASSAGE_UNITS[0])
    check_choice("unit of cite", str(unit), PASSAGE_UNITS)
    options = explain.options(**{**given, "unit": unit, "answer": "whole", "views": ["target"]})
    if not method_properties(options.method).needs_gradients:
        if given.get("method") not in (None, EVERY_PASSAGE):
            raise InputError(f'cite takes a method with gradients, or "{EVERY_PASSAGE}", and not {options.method!r}.')
        options = replace(options, method=EVERY_PASSAGE)
    options = replace(options, foil=None, labels=None, focus=None, check=None, counterfactuals=None, pooling="sum")
    return replace(options, truncation=True)  # a cut input is refused by `whole_job`, with a cure that fits


def checked_input(input_: Input, options: Options) -> Input:
    for key in ("foil", "focus", "words"):
        if input_.get(key) is not None:
            raise InputError(f"cite has no use for `{key}`. Leave it out.")
    if not (documents := read_documents(input_, options)[0]):
        others = "" if "documents" in input_ or len(input_) == 1 else f" This input has {list(input_)}."
        raise InputError(f"There are no documents, so there is nothing to cite. Pass some under `documents`.{others}")
    target = value_of("target", input_, options)
    return {**input_, "documents": documents, "target": None if target is None else _text("answer", target)}


def requests(job: Job, per_answer: int) -> float:
    """About how many a server gets, as each claim is scored with each passage. An input that is cut is refused."""
    labels, passages = job.question.labels, sum(unit.segment > 0 for unit in job.example.units)
    claims = len(claims_in(labels.names[labels.target or ()], job.options.language))
    has_reference = (job.input or {}).get("reference") is not None
    return 0 if job.truncated else (passages + 4) * max(per_answer, claims) * (1 + has_reference / max(claims, 1))


def cited(explain: ExplainerSteps, input_: Input, options: Options) -> Citations:
    given, references = checked_input(input_, options), _references(input_)
    with explain._running(), explain.backend.prompt_scope():
        job = whole_job(explain, given, options)
        warn_of_unread_keys([given], [job])
        if given["target"] is None:
            _warn_of_unread_answer(given)
        labels, example = job.question.labels, job.example
        answer = given["target"] or _text("model's own answer", labels.names[labels.target or ()])
        tracer = Tracer(explain, given, job)
        claims = tracer.claims(answer, is_own=given["target"] is None)
        reference = reference_check(references, answer, claims, tracer) if references else None
    used = {source["segment"] - 1 for claim in claims for source in claim["sources"]}
    result = Citations(
        text=_question(given),
        answer=answer,
        claims=claims,
        documents=example.documents,
        unused_documents=[index for index in range(len(given["documents"])) if index not in used],
        own_answer=given["target"] is None,
        answer_truncated=job.head.details(job.question).get("answer_truncated"),
        messages=example.messages,
        method=options.method,
        unit=options.unit,
        reference=reference,
    )
    result.model = explain.backend.name
    return result


def _text(what: str, value: JsonValue) -> str:
    """A table gives a year as a number, which must not be taken for a token's id."""
    return checked_text(what, str(value) if isinstance(value, Real) else value)


def _references(input_: Input) -> list[str]:
    listed = input_.get("reference")
    listed = [] if listed is None else listed if isinstance(listed, (list, tuple)) else [listed]
    return [_text("reference answer", x) for x in listed if x is not None and str(x).strip()]


def _question(input_: Input) -> str:
    if not is_chat(input_):
        return input_["text"]
    content = next((x["content"] for x in reversed(input_["messages"]) if x["role"] == "user" and x.get("content")), "")
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def _warn_of_unread_answer(input_: Input) -> None:
    for key in ("answer", "response"):
        if input_.get(key) is not None:
            message = f"The input's {key!r} is not read, so the model's own answer is traced. Pass it as `target`."
            warnings.warn(message, stacklevel=4)
