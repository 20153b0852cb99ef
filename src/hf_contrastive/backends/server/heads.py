"""The heads of a language model whose tokens a server scores. A side is a log-probability."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import exp

import torch
from scipy.special import softmax
from transformers import PreTrainedTokenizerBase

from hf_contrastive.backends.server.dialects import Dialect, Sequel
from hf_contrastive.heads.answers import Answering, AnswerPreparer, answer_steps
from hf_contrastive.heads.cautions import respaced, spacing_cautions, typed_sides, unlikely_cautions
from hf_contrastive.heads.next_tokens import NextToken, NextTokenPreparer, compared_tokens
from hf_contrastive.heads.prompting import PromptPreparer
from hf_contrastive.inputs.prepared import PreparedInput, best_first
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.interfaces.head import Q
from hf_contrastive.result_types import Caution
from hf_contrastive.text.labels import Label, Vocabulary


class ServerHead(PromptPreparer[Q]):
    """Each method takes many inputs, so that their requests are sent side by side."""

    continues = True

    def __init__(self, dialect: Dialect, tokenizer: PreTrainedTokenizerBase, window: int | None) -> None:
        # The server also needs room for an answer's last token, and for one that it writes.
        super().__init__(tokenizer, window and window - 2)
        self.dialect, self.vocabulary = dialect, Vocabulary(tokenizer, None, continues=True)

    @abstractmethod
    def sequels(self, question: Q) -> list[Sequel]:
        """What is scored to give the sides."""

    @abstractmethod
    def values(self, question: Q, scores: Sequence[Sequence[float]]) -> list[float]:
        """Each side and part, from the log-probabilities of the tokens of each sequel."""

    @abstractmethod
    def predict(self, questions: Sequence[Q]) -> list[ForwardResult]: ...

    def requests(self, question: Q) -> int:
        """To measure it once."""
        return 2

    def measure(self, questions: Sequence[Q]) -> list[ForwardResult]:
        results = []
        for question, scores in zip(questions, self._scores(map(self.sequels, questions)), strict=True):
            values = self.values(question, scores)
            results.append(ForwardResult(question, values, values, (), token_values=scores[0]))
        return results

    def vocabulary_size(self) -> int:
        return len(self.tokenizer)

    def generate(self, row: Row, count: int) -> Label:
        text, reported, has_ended = self.dialect.generate(row.ids, count)
        # A model may spell a word with other tokens than its tokenizer would, so its own come first.
        tokens = next((x for x in (reported, reported[:-1]) if self.vocabulary.decode(x) == text), None)
        tokens = self.vocabulary.encode(text) if tokens is None else tokens
        return (*tokens, *self.end_tokens()[-1:]) if has_ended or not tokens else tokens

    def _scores(self, wanted: Iterable[Sequence[Sequel]]) -> list[list[list[float]]]:
        """For each input, for each of its sequels, the log-probability of each token."""
        wanted = list(wanted)
        scored = self.dialect.client.map(self.dialect.score, [sequel for sequels in wanted for sequel in sequels])
        scores = ([token.log_probability for token in tokens] for tokens in scored)
        return [list(islice(scores, len(sequels))) for sequels in wanted]

    def _totals(self, wanted: Iterable[Sequence[Sequel]]) -> list[list[float]]:
        return [list(map(sum, scores)) for scores in self._scores(wanted)]

    def _cautions(self, questions: Sequence[Q], likeliest: Sequence[Mapping[int, float]]) -> list[list[Caution]]:
        """They are those of a local model, from the few logits that they read."""
        tokens = [self._first_tokens(question) for question in questions]
        wanted = ([Sequel(q.rows[0].ids, (x,)) for x in firsts] for q, firsts in zip(questions, tokens, strict=True))
        cautions = []
        for question, firsts, totals, best in zip(questions, tokens, self._totals(wanted), likeliest, strict=True):
            known = {**best, **dict(zip(firsts, totals, strict=True))}
            logits = torch.full([max(known, default=0) + 1], -torch.inf)
            logits[list(known)] = torch.tensor(list(known.values()))
            spacing = spacing_cautions(question, question.labels.names, logits, self.vocabulary) if firsts else []
            cautions.append(spacing or (unlikely_cautions(question, logits) if best else []))
        return cautions

    def _first_tokens(self, question: Q) -> list[int]:
        """Those of the sides, as they are and spaced otherwise."""
        others = (self.vocabulary.first_token(respaced(x)) for *_, x in typed_sides(question, question.labels.names))
        return [*(side[0] for side in question.sides[:2]), *(token for token in others if token is not None)]


class ServerAnswers(ServerHead[Answering], AnswerPreparer):
    def sequels(self, question: Answering) -> list[Sequel]:
        return list(map(_sequel, self.rows(question)))

    def values(self, question: Answering, scores: Sequence[Sequence[float]]) -> list[float]:
        terms = [[scores[row][step] for row, step in steps] for steps in answer_steps(question, self.rows(question), 0)]
        return [sum(x) / (max(len(x), 1) if question.is_mean else 1) for x in terms]

    def predict(self, questions: Sequence[Answering]) -> list[ForwardResult]:
        rankings = self._totals(list(map(_sequel, self.trials(x) or self.rows(x))) for x in questions)
        pinned = [
            question if question.contrast else self.pinned(question, self.contrast(question, totals))
            for question, totals in zip(questions, rankings, strict=True)
        ]
        cautions = self._cautions(pinned, [{}] * len(pinned))
        return [
            replace(result, probabilities=_probabilities(result.question, totals), cautions=found)
            for result, totals, found in zip(self.measure(pinned), rankings, cautions, strict=True)
        ]

    def requests(self, question: Answering) -> int:
        return sum(self.dialect.requests(row.steps) for row in self.trials(question)[:2] or self.rows(question))

    def _first_tokens(self, question: Answering) -> list[int]:
        """The space before an answer does not bear on a later part of it."""
        return [] if question.is_own or (question.focus and question.focus[0]) else super()._first_tokens(question)


class ServerNextToken(ServerHead[NextToken], NextTokenPreparer):
    def sequels(self, question: NextToken) -> list[Sequel]:
        (row,) = self.rows(question)
        return [Sequel(row.ids, (token,)) for token in compared_tokens(question)]

    def values(self, question: NextToken, scores: Sequence[Sequence[float]]) -> list[float]:
        return [score for (score,) in scores]

    def predict(self, questions: Sequence[NextToken]) -> list[ForwardResult]:
        likeliest = self._likeliest(questions)
        totals = self._totals(_whole_labels(question, question.labels.candidates or ()) for question in questions)
        pinned = []
        for question, tokens, scores in zip(questions, likeliest, totals, strict=True):
            by_label = {(token,): score for token, score in tokens.items()}
            ranking = best_first(by_label | dict(zip(question.labels.candidates or (), scores, strict=True)))
            pinned.append(question if question.contrast else self.pinned(question, self.contrast(question, ranking)))
        totals = self._totals(_whole_labels(x, x.labels.candidates or x.sides) for x in pinned)
        return [
            replace(result, probabilities=_probabilities(result.question, scores), cautions=found)
            for result, scores, found in zip(
                self.measure(pinned), totals, self._cautions(pinned, likeliest), strict=True
            )
        ]

    def _likeliest(self, questions: Sequence[NextToken]) -> list[dict[int, float]]:
        """None for an input that has candidates."""
        prompts = [question.rows[0].ids for question in questions if not question.labels.candidates]
        found = iter(self.dialect.client.map(self.dialect.likeliest, prompts))
        return [{} if question.labels.candidates else self._by_id(next(found)) for question in questions]

    def _by_id(self, scores: Mapping[int | str, float]) -> dict[int, float]:
        ids = {token: self.vocabulary.first_token(token) if isinstance(token, str) else token for token in scores}
        return {id_: scores[token] for token, id_ in ids.items() if id_ is not None}


def _sequel(row: Row) -> Sequel:
    """A row ends before its answer's last token."""
    return Sequel(row.ids[: len(row.ids) - row.steps + 1], row.answer)


def _whole_labels(question: NextToken, labels: Sequence[Label]) -> list[Sequel]:
    return [Sequel(question.rows[0].ids, label) for label in labels]


def _probabilities(question: PreparedInput, totals: Sequence[float]) -> list[float]:
    """From the log-probabilities of the candidates, among which they are then taken, or else of the sides."""
    if candidates := question.labels.candidates:
        return softmax(totals)[[candidates.index(side) for side in question.sides]].tolist()
    return list(map(exp, totals))
