"""Pairing each prompt with its baseline, which must have as many tokens."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import repeat, zip_longest
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.text.chat import as_input, is_chat, is_one
from hf_contrastive.text.examples import Input, UserInput

Inputs = UserInput | Iterable[UserInput]
SHOWN_DIFFERENCES, SHOWN_TOKENS = 3, 8
_MISSING = object()


def paired(inputs: Inputs, baseline: Inputs | None) -> Iterator[tuple[Input, Input | None]]:
    """One baseline serves every prompt. A prompt may also bring its own, under the key `baseline`."""
    prompts = [inputs] if is_one(inputs) else inputs
    pairs: Iterable[tuple[Any, Any]]
    if baseline is None or is_one(baseline):
        pairs = zip(prompts, repeat(baseline))
    else:
        pairs = zip_longest(prompts, baseline, fillvalue=_MISSING)
    for index, (prompt, other) in enumerate(pairs):
        if prompt is _MISSING or other is _MISSING:
            fewer, more = ("prompts", "baselines") if prompt is _MISSING else ("baselines", "prompts")
            raise InputError(
                f"There are {index:,} {fewer} and more {more}. Pass one baseline for each, or one for all."
            )
        prompt = dict(as_input(prompt))
        if (own := prompt.pop("baseline", None)) is not None and other is not None:
            raise InputError("An input has the key `baseline`, and the call has one too. Leave one of them out.")
        other = own if other is None else other
        if other is None:
            warn_of_corrupted(prompt)
        elif isinstance(other, str) and is_chat(prompt):
            other = _with_last_message(prompt, other)
        yield prompt, None if other is None else _like(prompt, as_input(other))


def warn_of_corrupted(keys: Iterable[object]) -> None:
    """That is what much of the field calls a baseline."""
    for key in (key for key in keys if str(key).strip().lower().startswith("corrupt")):
        message = f"{key!r} is not read, so components are ablated. If it is the baseline, name it `baseline`."
        warnings.warn(message, stacklevel=2)


def _with_last_message(chat: Input, text: str) -> Input:
    messages = list(chat["messages"])
    users = [place for place, x in enumerate(messages) if isinstance(x, Mapping) and x.get("role") == "user"]
    for place in users[-1:]:
        messages[place] = {**messages[place], "content": text}
    return {"messages": messages} if users else {"text": text}


def _like(prompt: Input, baseline: Input) -> Input:
    """It keeps what it does not replace, such as the second text of a pair. The contrast is the prompt's."""
    merged = {**prompt, **baseline, "target": None, "foil": None, "words": baseline.get("words")}
    for replaced in {"text", "messages", "question"} - baseline.keys():
        if baseline.keys() & {"text", "messages", "question"}:
            merged.pop(replaced, None)
    return merged


def _listed(tokens: Sequence[str]) -> str:
    return f"{[*tokens[:SHOWN_TOKENS], *'…' * (len(tokens) > SHOWN_TOKENS)]}"


def unequal_lengths(prompt: Sequence[str], baseline: Sequence[str]) -> InputError:
    """For the tokens of each."""
    places = [
        f"at token {start}, {_listed(prompt[start:end])} against {_listed(baseline[low:high])}"
        for _, start, end, low, high in SequenceMatcher(None, prompt, baseline).get_opcodes()
        if end - start != high - low
    ]
    return InputError(
        f"The prompt has {len(prompt):,} tokens and its baseline {len(baseline):,}, so they cannot be compared token "
        f"for token. They differ in length {'; '.join(places[:SHOWN_DIFFERENCES])}. Choose words with as many tokens."
    )
