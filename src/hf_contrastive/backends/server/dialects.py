"""The two ways in which servers score given tokens. Each reply is checked, as a server may ignore any parameter."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from hf_contrastive.backends.server.client import Client
from hf_contrastive.backends.server.replies import Completion, Step
from hf_contrastive.errors import ServerError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import JsonObject
from hf_contrastive.text.labels import Label, Vocabulary

LOWEST = -104.0  # the logarithm of float32's smallest number. Servers send -9999 or less for a probability of 0
LIKELIEST = 3  # tokens: enough to choose a target and a foil
FORCING = 100  # the largest `logit_bias` that OpenAI's protocol allows
_TOKEN_ID = re.compile(r"token_id:(\d+)")


class Sequel(NamedTuple):
    """Tokens to be scored, and those before them."""

    prompt: Label
    tokens: Label


class Scored(NamedTuple):
    text: str  # of the token, as the server spells it
    log_probability: float


class Generated(NamedTuple):
    text: str
    tokens: Label  # those that the server reported, which may be none or not all
    has_ended: bool


class IgnoredError(ServerError):
    """A reply shows that the server did not do what the request asked."""


class Dialect(ABC):
    """Prompts are sent as token ids, so that the server reads just what the result shows."""

    def __init__(self, client: Client, model: str) -> None:
        self.client, self.model = client, model

    @abstractmethod
    def score(self, sequel: Sequel) -> list[Scored]:
        """One for each of its tokens."""

    @abstractmethod
    def likeliest(self, prompt: Label) -> Mapping[int | str, float]:
        """The log-probabilities of the likeliest next tokens, by their ids where the server gives those."""

    @abstractmethod
    def requests(self, tokens: int) -> int:
        """How many it takes to score a sequel of that length."""

    def generate(self, prompt: Label, count: int) -> Generated:
        """The greedy continuation. No penalty of the server's own may steer it."""
        plain = {"repetition_penalty": 1, "repeat_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}
        reply = self._complete(prompt, max_tokens=count, logprobs=1, return_token_ids=True, **plain)
        (choice,), steps = reply.choices, reply.logprobs.content or ()
        tokens = choice.token_ids or [step.id for step in steps if step.id is not None]
        return Generated(choice.text, tuple(tokens), choice.finish_reason != "length")

    def _complete(self, prompt: Label, **parameters: JsonValue) -> Completion:
        body: JsonObject = {"model": self.model, "prompt": prompt, "max_tokens": 1, "temperature": 0, **parameters}
        reply = self.client.post("/completions", body, Completion)
        if reply.usage and reply.usage.prompt_tokens not in (None, len(prompt)):
            raise IgnoredError(
                f"The server at {self.client.url} was sent {len(prompt)} tokens, and read {reply.usage.prompt_tokens}. "
                "If it cuts long prompts, give it a longer context."
            )
        return reply

    def _ignored(self, parameter: str) -> IgnoredError:
        return IgnoredError(f"The server at {self.client.url} ignored `{parameter}`, so its numbers cannot be used.")


class Echo(Dialect):
    """vLLM gives the log-probabilities of a prompt's own tokens, so one request scores a whole text."""

    def score(self, sequel: Sequel) -> list[Scored]:
        ids = sequel.prompt + sequel.tokens
        echoed = self._complete(ids, echo=True, logprobs=0, return_tokens_as_token_ids=False).logprobs
        pairs = list(zip(echoed.tokens, echoed.token_logprobs, strict=False))
        scored = [Scored(text, max(x, LOWEST)) for text, x in pairs[len(sequel.prompt) : len(ids)] if x is not None]
        if len(pairs) > len(ids) + 1 or len(scored) != len(sequel.tokens):
            raise self._ignored("echo")
        return scored

    def likeliest(self, prompt: Label) -> Mapping[int | str, float]:
        steps = self._complete(prompt, logprobs=LIKELIEST, return_tokens_as_token_ids=True).logprobs.top_logprobs
        if not steps or not steps[0]:
            raise self._ignored("logprobs")
        return {int(match[1]) if (match := _TOKEN_ID.fullmatch(text)) else text: x for text, x in steps[0].items()}

    def requests(self, tokens: int) -> int:
        return 1


class Stepwise(Dialect):
    """llama.cpp ignores `echo`. It is made to write each token in turn, and reports the unbiased log-probability."""

    def __init__(self, client: Client, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(client, model)
        self._vocabulary, self._plain_token = vocabulary, vocabulary.encode("a")[0]

    def score(self, sequel: Sequel) -> list[Scored]:
        """In order, so that the server finds all but the last token in its cache."""
        return [self._token(sequel.prompt + sequel.tokens[:step], token) for step, token in enumerate(sequel.tokens)]

    def likeliest(self, prompt: Label) -> Mapping[int | str, float]:
        return self._alternatives(prompt, LIKELIEST)

    def requests(self, tokens: int) -> int:
        return tokens

    def _token(self, prompt: Label, token: int) -> Scored:
        if "\ufffd" not in self._vocabulary.decode([token]):
            step = self._forced(prompt, token, 1)
            return Scored(step.token, max(step.logprob, LOWEST))
        # It cannot write a token that is part of a character, but lists it among the alternatives to another.
        for count in (1000, len(self._vocabulary.tokenizer)):
            if (found := self._alternatives(prompt, count).get(token)) is not None:
                return Scored("\ufffd", found)
        raise self._ignored("logprobs")

    def _alternatives(self, prompt: Label, count: int) -> Mapping[int | str, float]:
        step = self._forced(prompt, self._plain_token, count)
        return {x.token if x.id is None else x.id: max(x.logprob, LOWEST) for x in step.top_logprobs}

    def _forced(self, prompt: Label, token: int, alternatives: int) -> Step:
        steps = self._complete(prompt, logprobs=alternatives, logit_bias={str(token): FORCING}).logprobs.content
        if not steps or not steps[0].top_logprobs:
            raise self._ignored("logprobs")
        if steps[0].id != token:
            raise self._ignored("logit_bias")
        return steps[0]
