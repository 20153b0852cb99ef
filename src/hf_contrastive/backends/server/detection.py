"""Finding out by trial what a server can do, and whether a tokenizer is its own."""

import warnings
from collections.abc import Callable
from contextlib import suppress

from transformers import PreTrainedTokenizerBase

from hf_contrastive.backends.server.backend import ScoringBackend, ServerBackend
from hf_contrastive.backends.server.chat import ChatBackend
from hf_contrastive.backends.server.client import Client, NotOfferedError, RefusedError
from hf_contrastive.backends.server.dialects import Dialect, Echo, IgnoredError, Sequel, Stepwise
from hf_contrastive.backends.server.replies import Completion, ModelCard, ModelList
from hf_contrastive.errors import InputError
from hf_contrastive.result_types import JsonObject
from hf_contrastive.text.labels import Vocabulary

# No model finds this sequel likely, and its tokens lie all over a vocabulary.
_PROMPT, _SEQUEL = "The capital of France is", " of Zebra 1987 unhappily"
_ALTERNATIVES = (20, 5)  # the most that OpenAI's API gives, and what some others stop at
_NOT_LIKELY = -1.0


def model_card(client: Client, model: str | None) -> ModelCard:
    """A server with one model may call it by its file's name, so any name will do for that."""
    try:
        cards = client.get("/models", ModelList).data
    except NotOfferedError:
        if model is None:
            raise
        cards = []
    if card := next((card for card in cards if model in (card.id, card.root)), None) if model else None:
        return card
    if len(cards) == 1:
        if model and not cards[0].meta:  # llama.cpp, which has `meta`, answers to every name
            warnings.warn(
                f"The server has no model {model!r}, so its only one, {cards[0].id!r}, is used.", stacklevel=3
            )
        return cards[0]
    if model and not cards:
        return ModelCard(id=model)
    names = [card.id for card in cards[:20]]
    raise InputError(f"The server at {client.url} has the models {names}. Pass one of them as model= (--model).")


def scores_tokens(client: Client, card: ModelCard) -> bool:
    """Whether its completions have log-probabilities at all."""
    body: JsonObject = {"model": card.id, "prompt": _PROMPT, "max_tokens": 1, "temperature": 0, "logprobs": 1}
    with suppress(NotOfferedError, RefusedError):
        found = client.post("/completions", body, Completion).logprobs
        return bool(found.content or found.token_logprobs)
    return False


def backend_for(
    client: Client, card: ModelCard, load_tokenizer: Callable[[], PreTrainedTokenizerBase] | None, version: str | None
) -> ServerBackend:
    """The tokenizer is loaded only for a server that has a use for it."""
    if load_tokenizer and scores_tokens(client, card):
        tokenizer = load_tokenizer()
        if dialect := _dialect(client, card, tokenizer):
            return ScoringBackend(dialect, card, tokenizer, version)
    *earlier, last = (ChatBackend(client, card, count, version) for count in _ALTERNATIVES)
    trial = [{"role": "user", "content": _PROMPT}]
    for backend in earlier:
        with suppress(RefusedError):
            backend.first_step(trial)
            return backend
    try:
        last.first_step(trial)
    except RefusedError as error:
        raise IgnoredError(f"{error} Nothing can be explained without log-probabilities.") from None
    return last


def _dialect(client: Client, card: ModelCard, tokenizer: PreTrainedTokenizerBase) -> Dialect | None:
    vocabulary = Vocabulary(tokenizer, None, continues=True)
    sequel = Sequel(tuple(tokenizer.encode(_PROMPT)), vocabulary.encode(_SEQUEL))
    mismatch = InputError(
        f"The tokenizer {tokenizer.name_or_path!r} is not that of the server's model, {card.id!r}, so the server would "
        "read other words than you wrote. Pass that model's Hub name or folder as tokenizer= (--tokenizer)."
    )
    size = (card.meta or {}).get("n_vocab")
    if isinstance(size, int) and max(sequel.prompt + sequel.tokens) >= size:
        raise mismatch
    for dialect in (Echo(client, card.id), Stepwise(client, card.id, vocabulary)):
        try:
            scored = dialect.score(sequel)
        except IgnoredError:
            continue
        except RefusedError as error:
            if "vocab" in str(error).lower():
                raise mismatch from None
            continue
        if scored[0].log_probability > _NOT_LIKELY:  # it reports the biased probability
            continue
        if [_bare(token.text) for token in scored] != [_bare(vocabulary.decode([token])) for token in sequel.tokens]:
            raise mismatch
        return dialect
    return None


def _bare(token: str) -> str:
    """Servers differ in whether and how they write a token's leading space."""
    return token.strip().lstrip("\u0120\u2581")
