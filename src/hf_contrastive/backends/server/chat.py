"""A chat API, which gives only the likeliest first tokens of an answer. That is enough for labels of one token."""

import json
import math
import warnings
from collections.abc import Mapping, Sequence

from scipy.special import logsumexp

from hf_contrastive.backends.server.backend import ServerBackend
from hf_contrastive.backends.server.chat_head import ChatHead, ChatInput, label_of
from hf_contrastive.backends.server.client import Client
from hf_contrastive.backends.server.dialects import LOWEST, IgnoredError
from hf_contrastive.backends.server.replies import Completion, ModelCard, Step
from hf_contrastive.errors import InputError, ServerError
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, best_first, sides_among
from hf_contrastive.interfaces.backend import ForwardResult, Scoring
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import JsonObject
from hf_contrastive.text.labels import Label

REDRAWS = 10
# How versions of llama.cpp fail when the token that was drawn is a byte from inside a character.
_UNPARSED = ("Failed to parse input", "does not match the expected")
# A token that is both shorter and less likely may well begin another word than a label.
SHORTEST_START, LIKELY_START = 3, 0.01


class ChatBackend(ServerBackend):
    unsupported_options = (
        *ServerBackend.unsupported_options,
        "max_length",
        "tools",
        "chat_template_kwargs",
        "chat_date",
    )

    def __init__(self, client: Client, card: ModelCard, alternatives: int, version: str | None) -> None:
        super().__init__(card, version)
        self.client, self.alternatives, self.heads = client, alternatives, [ChatHead()]

    def first_step(self, messages: Sequence[Mapping[str, JsonValue]]) -> Step:
        # At this temperature it is all one whether a server reports its numbers before sampling or after.
        sampling = {"max_tokens": 1, "temperature": 1, "logprobs": True, "top_logprobs": self.alternatives}
        body: JsonObject = {"model": self.card.id, "messages": messages, **sampling}
        # Nothing is reported if the token that was drawn ends the answer, or is part of a character.
        for seed in (None, *range(REDRAWS)):
            draw = {} if seed is None else {"seed": seed}
            try:
                steps = self.client.post("/chat/completions", body | draw, Completion).logprobs.content
            except ServerError as error:
                if seed == REDRAWS - 1 or not any(words in str(error) for words in _UNPARSED):
                    raise
                continue
            if steps and len(steps[0].top_logprobs) > 1:
                return steps[0]
        raise IgnoredError(
            f"The server at {self.client.url} gives no log-probabilities for {self.card.id}, and nothing can be "
            "explained without them. Use a model and a server that give them, such as vLLM or llama.cpp."
        )

    def likeliest(self, messages: Sequence[Mapping[str, JsonValue]]) -> dict[Label, float]:
        """Log-probabilities. Tokens that differ only in the spaces around them count as one."""
        by_label: dict[Label, list[float]] = {}
        # A token that is part of a character has no text by which to know it again.
        for alternative in (x for x in self.first_step(messages).top_logprobs if x.token and "\ufffd" not in x.token):
            by_label.setdefault(label_of(alternative.token), []).append(max(alternative.logprob, LOWEST))
        if len(by_label) < 2:
            raise InputError(
                "The model's likeliest first tokens are parts of characters. Have it answer with a letter."
            )
        return {label: float(logsumexp(scores)) for label, scores in by_label.items()}

    def predict(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        chats = [json.dumps(input_.messages) for input_ in inputs if isinstance(input_, ChatInput)]
        found = self.client.map(lambda chat: self.likeliest(json.loads(chat)), chats)
        return [
            _result(input_ if input_.contrast else head.pinned(input_, _contrast(input_, likeliest)), likeliest)
            for input_, likeliest in zip(inputs, found, strict=True)
        ]

    def requests(self, head: BaseHead, input_: PreparedInput) -> int:
        return 1


def _contrast(question: PreparedInput, likeliest: Mapping[Label, float]) -> Contrast:
    names, ranking = question.labels.names, best_first(likeliest)
    listed = [_text(label) for label in ranking]
    telling = [_text(x) for x in ranking if len(_text(x)) >= SHORTEST_START or likeliest[x] >= math.log(LIKELY_START)]
    for label in (label for label in names if label not in likeliest):
        if start := next((x for x in telling if _text(label).startswith(x)), None):
            raise InputError(
                f"{names[label]!r} seems to be several tokens, as the model offers {start!r}. This server scores one "
                f"token only. Pass {start!r} as the label, or have the model answer with a letter."
            )
    if names and likeliest.keys().isdisjoint(question.labels.candidates or names) and len(names) > 1:
        raise InputError(
            f"None of {list(names.values())} is among the model's likeliest first tokens, {listed[:5]}. This server "
            "scores no others. Ask for the label alone in the prompt, and spell it as the model does."
        )
    if candidates := question.labels.candidates:
        ranking = best_first({label: likeliest.get(label, -math.inf) for label in candidates})
    sides = sides_among(question, ranking)
    prediction, *named = (names.get(label, _text(label)) for label in (ranking[0], *sides))
    return Contrast(prediction, sides, tuple(named))


def _result(question: PreparedInput, likeliest: Mapping[Label, float]) -> ForwardResult:
    bound = min(likeliest.values())
    if not all(side in likeliest for side in question.sides):
        warnings.warn(
            "For some texts the target or the foil is not among the likeliest tokens, which are all that this server "
            "gives. It counts as likely as the last of those, so such scores are only bounds.",
            stacklevel=1,
        )
    sides = [likeliest.get(side, bound) for side in question.sides]
    total = (
        logsumexp([likeliest.get(x, bound) for x in question.labels.candidates]) if question.labels.candidates else 0
    )
    return ForwardResult(question, sides, sides, [math.exp(side - total) for side in sides])


def _text(label: Label) -> str:
    return bytes(label).decode()
