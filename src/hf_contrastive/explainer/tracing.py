"""Tracing an answer's claims to passages, by running the model on prompts with some of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hf_contrastive.citing import search
from hf_contrastive.citing.claims import Bounds, claims_in, prefill_for, words_in
from hf_contrastive.citing.words import (
    are_long,
    is_specific,
    repeats,
    shares_only_the_subject,
    stem,
    stems_of,
    unsourced_words,
)
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.inputs.prepared import PreparedInput, contrast_among
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.options import Options
from hf_contrastive.result_types import PARTLY, SOURCED, UNSOURCED, Claim, Source
from hf_contrastive.text import phrases
from hf_contrastive.text.examples import Input
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import run_together

EVERY_PASSAGE = "erasure"  # as the method: no proposal, and each passage is tried
MOST_CLAIMS = 200
ONLY_PARTS = ("part",)  # as the views: no backward pass is spent on the answer as a whole


class Tracer:
    """One question and its documents, against which any answer is traced."""

    def __init__(self, explain: ExplainerSteps, input_: Input, job: Job) -> None:
        self._explain, self._input, self._options, self._example = explain, input_, job.options, job.example
        last = len(input_["documents"])
        self._spans = [unit for unit in job.example.units if 0 < unit.segment <= last]
        if not self._spans:
            raise InputError("The documents have no visible character, so there is nothing to cite.")
        self.passages = [
            Source(segment=span.segment, offsets=[span.start, span.end], text=job.example.slice(span), score=None)
            for span in self._spans
        ]
        alike: dict[str, list[int]] = {}
        for number, passage in enumerate(self.passages):
            alike.setdefault(passage["text"], []).append(number)
        sets = {text: frozenset(numbers) for text, numbers in alike.items()}
        self._copies = [sets[passage["text"]] for passage in self.passages]
        self._stems = [stems_of([passage["text"]]) for passage in self.passages]
        self.asked = stems_of(job.example.slice(unit) for unit in job.example.units if unit.segment == 0)

    def claims(self, answer: str, is_own: bool = False) -> list[Claim]:
        """Only the model's own answer may go on in the middle of a word."""
        spans = claims_in(answer, self._options.language)
        if not spans:
            raise InputError(f"The answer {answer!r:.60} makes no claim: it has no word, or only reasoning.")
        if len(spans) > MOST_CLAIMS:
            raise InputError(f"The answer has {len(spans):,} claims, and the limit is {MOST_CLAIMS}. Split it.")
        prompt, begun = self._example.rendered, self._example.is_turn_begun
        if prompt and prompt.is_chat and not begun and (prefill := prefill_for(answer, spans)):
            return list(self._traced(answer, spans, spans[0][0], prefill))
        claims, space = [], "" if is_own else self._space_before(answer)
        for span, claim in zip(spans, self._traced(answer, spans, 0, space), strict=True):
            # A model copies what the answer has said before from there, so such a claim is also tried by itself.
            if claim["verdict"] == UNSOURCED and repeats(claim["text"], answer[: span[0]]):
                (claim,) = self._traced(answer, [span], span[0], self._space_before(claim["text"]))
            claims.append(claim)
        return claims

    def _space_before(self, answer: str) -> str:
        """A log strips its answers, and a template may strip the begun turn from which they go on."""
        prompt = self._example.rendered
        begun = prompt.strings[0] if prompt and self._example.is_turn_begun else ""
        return " " * run_together(begun.rstrip(".,:;!?"), answer)

    def _traced(self, answer: str, spans: Sequence[Bounds], start: int, prefill: str = "") -> Iterator[Claim]:
        """The model reads `prefill`, and then the answer from `start` on."""
        read, shift = prefill + answer[start:], len(prefill) - start

        def shifted(bounds: Sequence[Bounds]) -> list[Bounds]:
            return [(low + shift, high + shift) for low, high in bounds]

        job = self._job(read, None)
        whole, rankings = self._proposals(job, shifted(spans))
        first_token = job.head.target_tokens(job.question, shifted(spans))[0].start
        batch = len(self._spans) if self._options.method == EVERY_PASSAGE else search.CANDIDATES
        for span, ranking in zip(spans, rankings, strict=True):
            words = words_in(answer, span)
            tokens = job.head.target_tokens(job.question, shifted(words))
            (stretch,) = shifted([(words[0][0], words[-1][1])])
            known = {frozenset(ranking): _by_word(whole, tokens, first_token)}
            measure = partial(self._measure, read, stretch, tokens, known)
            overlap = self._overlap([answer[low:high] for low, high in words])
            finding = search.find_sources(measure, ranking, batch, overlap)
            flagged = self._claim(answer, span, words, finding)["unsourced_offsets"]
            lacking = np.array([list(x) in flagged and is_specific(answer, x, self.is_common) for x in words])
            yield self._claim(answer, span, words, search.with_holders(measure, ranking, overlap, finding, lacking))

    def _overlap(self, words: Sequence[str]) -> search.Overlap:
        """The question's words say nothing of a source, unless the claim has no others, as after "high or low?"."""
        stems = list(map(stem, words))
        counted = set(stems) - self.asked or set(stems)
        held = [np.array([word in counted and word in passage for word in stems]) for passage in self._stems]
        return search.Overlap(held, are_long(words), self._copies)

    def _proposals(self, job: Job, spans: Sequence[Bounds]) -> tuple[ForwardResult, list[list[int]]]:
        """The pass with all passages, and for each claim the passages by their scores, from a backward pass each."""
        question, numbers = _pinned(job, spans), range(len(self._spans))
        if self._options.method == EVERY_PASSAGE or len(numbers) <= search.CANDIDATES:  # each is tried anyway
            (whole,) = self._explain.backend.measure(job.head, [question], self._options.batch_size)
            return whole, [list(numbers)] * len(spans)
        options = replace(job.options, views=("target",) if len(spans) == 1 else ONLY_PARTS)
        (job,) = self._explain._forward([replace(job, question=question, options=options)])
        assert job.probe is not None
        by_unit = [dict(zip(job.example.units, scores, strict=True)) for scores in job.unit_scores()]
        by_passage = [[-(scores[span] or 0) for span in self._spans] for scores in by_unit]
        return job.probe.answer, [np.argsort(scores, kind="stable").tolist() for scores in by_passage]

    def _measure(
        self,
        answer: str,
        stretch: Bounds,
        tokens: Sequence[range],
        known: dict[search.Kept, search.WordValues],
        edits: Sequence[search.Kept],
    ) -> list[search.WordValues]:
        if new := [kept for kept in dict.fromkeys(edits) if kept not in known]:
            jobs = [self._job(answer, kept) for kept in new]
            questions = [_pinned(job, [stretch]) for job in jobs]
            results = self._explain.backend.measure(jobs[0].head, questions, self._options.batch_size)
            known.update(zip(new, (_by_word(result, tokens, tokens[0].start) for result in results), strict=True))
        return [known[kept] for kept in edits]

    def _claim(self, answer: str, span: Bounds, words: Sequence[Bounds], finding: search.Finding) -> Claim:
        sources = [self.passages[number] | {"score": score} for number, score in finding.sources.items()]
        cited = self._cited(sources)
        lacking = unsourced_words(answer, words, finding, self.asked, cited, self.is_common) if sources else []
        if lacking and shares_only_the_subject(answer, words, finding, self.is_common):
            sources, lacking = [], []
        return Claim(
            text=answer[slice(*span)],
            offsets=list(span),
            verdict=UNSOURCED if not sources else PARTLY if lacking else SOURCED,
            support=finding.support,
            unsourced_words=[answer[start:end] for start, end in lacking],
            sources=sources,
            unsourced_offsets=list(map(list, lacking)),
        )

    def _job(self, answer: str, kept: search.Kept | None) -> Job:
        """The prompt is written anew, so a document of which nothing is kept leaves no title or separator behind."""
        documents = self._input["documents"]
        if kept is not None:
            deleted: dict[int, list[Span]] = {self._spans[number].segment: [] for number in sorted(kept)}
            for number, (segment, start, end) in enumerate(self._spans):
                if number not in kept and segment in deleted:
                    deleted[segment].append(Span(0, start, end))
            texts = {segment: phrases.without([self._example.texts[segment]], x)[0] for segment, x in deleted.items()}
            documents = [
                x if isinstance(old := documents[i - 1], str) else {**old, "text": x} for i, x in texts.items()
            ]
        return whole_job(self._explain, {**self._input, "documents": documents, "target": answer}, self._options)

    def _cited(self, sources: Sequence[Source]) -> set[str]:
        """The stems of the whole documents, as a passage may say "she" for a name beside it."""
        documents = [self._input["documents"][segment - 1] for segment in {source["segment"] for source in sources}]
        fields = [x for document in documents for x in ([document] if isinstance(document, str) else document.values())]
        return stems_of(map(str, fields))

    def is_common(self, word: str) -> bool:
        """A tokenizer has one token for a common word, and for few names in lower case."""
        head = self._explain.head(self._input, self._options)
        count, plain = self._explain.backend.count_tokens(head, [f"a {word}", "a a"], self._options)
        return count <= plain


def whole_job(explain: ExplainerSteps, input_: Input, options: Options) -> Job:
    (job,) = explain.jobs([input_], options)
    if isinstance(job, InputError):
        raise job
    if job.truncated:
        cure = "raise max_length" if options.max_length else "use a model with a longer window"
        raise InputError(
            f"The question and the documents do not fit in the model's window, which has room for {job.tokens:,} "
            "tokens beside the answer. A source may lie in what would be cut off. Pass fewer or shorter documents, or "
            f"{cure}."
        )
    return job


def _pinned(job: Job, spans: Sequence[Bounds]) -> PreparedInput:
    question = job.head.with_parts(job.question, spans)
    return job.head.pinned(question, contrast_among(question, [question.labels.target or ()]))


def _by_word(result: ForwardResult, tokens: Sequence[range], first_token: int) -> search.WordValues:
    return np.array([sum(result.token_values[word.start - first_token : word.stop - first_token]) for word in tokens])
