"""One input on its way through the pipeline, and the `Explanation` that it ends as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.attribution.contrast import Answer, Label, Question, shared_start
from hf_contrastive.options import VIEWS, Options
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.encoding import Encoding
from hf_contrastive.text.examples import Example
from hf_contrastive.text.labels import Labels, Vocabulary
from hf_contrastive.text.pooling import pool


@dataclass(frozen=True)
class Job:
    example: Example
    encoding: Encoding
    labels: Labels
    question: Question
    options: Options
    answer: Answer | None = None


def explanation_of(job: Job, tokenizer: Any, vocabulary: Vocabulary | None, is_causal: bool) -> Explanation:
    example, encoding, answer = job.example, job.encoding, job.answer
    assert answer is not None
    contrast = answer.contrast
    first, *others = rows = job.question.rows(contrast)
    ids = [*first.ids, *(first.start if is_causal else ())]
    ids += [token for row in others for token in row.ids[shared_start(rows) :]]
    token_words = _padded(encoding.token_words, len(ids), range(0))
    token_scores = {view: _padded(values, len(ids), 0.0) for view, values in answer.scores.items()}
    scores = {
        view: pool(values, token_words, len(example.words), encoding.unseen, job.options.pooling)
        for view, values in token_scores.items()
    }
    for view, values in (answer.group_scores or {}).items():
        scores[view] = [None if word in encoding.unseen else value for word, value in enumerate(values)]

    def name(label: Label) -> str:
        return job.labels.names[label] if label in job.labels.names or not vocabulary else vocabulary.name(label[0])

    def per_view(views: Sequence[str], side: int = 1) -> dict[str, Any]:
        parts: dict[str, Mapping[str, Any] | None] = {
            "scores": scores,
            "token_scores": token_scores,
            "completeness_error": answer.completeness_error,
        }
        suffix = f":{side}" if side > 1 else ""
        return {key: own and {view: own.get(view + suffix) for view in views} for key, own in parts.items()}

    names, shown = list(map(name, contrast.sides)), per_view(VIEWS)
    foils = [
        {
            "foil": names[i],
            "logit": answer.logits[i],
            "probability": contrast.probabilities[i],
            **per_view(VIEWS[1:], i),
        }
        for i in range(1, len(names) if job.options.all_foils else 0)
    ]
    return Explanation(
        text=example.texts[0],
        method=job.options.method,
        prediction=name(contrast.prediction),
        **_sides(names),
        logits=_sides(answer.logits),
        probabilities=_sides(contrast.probabilities),
        words=[example.texts[word.segment][word.start : word.end] for word in example.words],
        offsets=[[word.start, word.end] for word in example.words],
        scores=shown["scores"],
        tokens=tokenizer.convert_ids_to_tokens(ids),
        token_scores=shown["token_scores"],
        token_words=[words[0] if words else None for words in token_words],
        compared_tokens=vocabulary and _sides([vocabulary.name(token) for token in contrast.columns]),
        text_pair=example.texts[1] if len(example.texts) > 1 else None,
        segments=[word.segment for word in example.words],
        truncated=encoding.truncated,
        messages=example.messages,
        completeness_error=shown["completeness_error"],
        foils=foils or None,
        chat_template_kwargs=example.chat_template_kwargs,
    )


def _padded(values: list[Any], size: int, filler: Any) -> list[Any]:
    """What follows the text, such as a hypothesis or the start of a label, belongs to no word."""
    return values[:size] + [filler] * (size - len(values))


def _sides(values: Sequence[Any]) -> dict[str, Any]:
    return {"target": values[0], "foil": values[1] if len(values) > 1 else None}
