"""Finding tool definitions and tool calls in a prompt, whatever format its template writes them in."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.text.outline import MARK
from hf_contrastive.text.prompts import Place

Message = dict[str, Any]
_STRUCTURE = ("type", "id")  # templates act on these


def tool_places(
    render: Callable[..., str],
    prompt: str,
    messages: Sequence[Message],
    tools: Sequence[JsonValue],
    taken: Sequence[Place],
) -> list[Place]:
    """Each is the stretch of the prompt that changes when all its names and values do."""
    places = list(taken)
    for name, other_messages, other_tools in _variants(messages, tools):
        other = None
        with suppress(InputError):
            other = render(other_messages, **({"tools": other_tools} if other_tools else {}))
        if other == prompt:
            warnings.warn(f"The chat template ignores `{name}`, so the model does not read them.", stacklevel=2)
            continue
        start = shared_length(prompt, other or "")
        end = len(prompt) - shared_length(prompt[start:][::-1], (other or "")[start:][::-1])
        if other is None or start >= end or any(place.start < end and start < place.end for place in places):
            warnings.warn(f"One of the `{name}` has no one place in the prompt, so it is not scored.", stacklevel=2)
        else:
            places.append(Place(0, start, end, 0, 0))
    return places[len(taken) :]


def shared_length(one: Sequence[str | int], other: Sequence[str | int]) -> int:
    """How many characters or tokens both begin with."""
    return bisect_left(range(len(one)), True, key=lambda size: other[: size + 1] != one[: size + 1])


def _variants(
    messages: Sequence[Message], tools: Sequence[JsonValue]
) -> Iterator[tuple[str, Sequence[Message], list[JsonValue]]]:
    for index in range(len(tools)):
        yield "tools", messages, _with_one_changed(tools, index)
    for at, message in enumerate(messages):
        for index in range(len(calls := message.get("tool_calls") or ())):
            changed = {**message, "tool_calls": _with_one_changed(calls, index)}
            yield "tool_calls", [*messages[:at], changed, *messages[at + 1 :]], list(tools)


def _with_one_changed(items: Sequence[JsonValue], index: int) -> list[JsonValue]:
    return [*items[:index], _changed(items[index]), *items[index + 1 :]]


def _changed(value: JsonValue, key: str = "") -> JsonValue:
    if isinstance(value, Mapping):
        rename = key == "properties"  # whose keys are the names of parameters
        return {MARK.format(name) if rename else name: _changed(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_changed(item, key) for item in value]
    return value if key in _STRUCTURE or value is None else MARK.format("")
