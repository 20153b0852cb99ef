"""Telling the user of an input's keys that look meant for the model, and that nothing read."""

import difflib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from hf_contrastive.explainer.jobs import Job
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import CHAT_KEYS, checked_options
from hf_contrastive.text.examples import Input, UserInput

_ALWAYS_READ = frozenset(("text", "text_pair", "target", "foil", "words"))
_KEYS = (*sorted(_ALWAYS_READ), "messages", *CHAT_KEYS, "question", "context", "choices", "at", "focus")
_MEDIA = frozenset(("image", "images", "audio", "audios", "video", "videos", "pixel_values", "input_features"))
# Not `labels`, `seed` and the like, of which a dataset's own column may well hold a valid value.
_OPTIONS = frozenset(
    ("method", "views", "template", "hypothesis_template", "pooling", "unit", "all_foils", "answer", "max_new_tokens")
)


def warn_of_unread_keys(inputs: Sequence[UserInput], jobs: Sequence[Job]) -> None:
    """Any other key is taken for a dataset's own column, and passed over."""
    messages: dict[str, None] = {}
    for input_, job in zip(inputs, jobs, strict=True):
        # A head of the user's own may read any key.
        if isinstance(input_, Mapping) and type(job.head).__module__.startswith("hf_contrastive."):
            messages.update(dict.fromkeys(_complaints(input_, job)))
    for message in messages:
        warnings.warn(message, stacklevel=4)


def _complaints(input_: Input, job: Job) -> Iterator[str]:
    filled = [key for key, value in input_.items() if isinstance(key, str) and not _is_empty(value)]
    read = _ALWAYS_READ.union(job.head.keys, _chat_keys(job))
    for key in filled:
        if key in read:
            continue
        if key.lower() in _MEDIA:
            yield f"The input's {key!r} is not read, as only text is explained. The model does not get it. Remove it."
        elif key in CHAT_KEYS and job.head.generates:
            yield f"The input's {key!r} is not read, as it is for the chat template. Pass the text as `messages`."
        elif warning := job.head.unread_key_warning(key):
            yield warning
        elif key in _KEYS:
            reads = job.head.reads
            yield f"The input's {key!r} is not read, as this model reads {reads}. Remove it, or use another model."
        elif key in _OPTIONS and _is_other_option(key, input_[key], job):
            yield f"The input's {key!r} is not read, as it is an option. Pass it to the call, as {key}=..."
        elif (meant := _nearest_key(key)) and meant not in filled:
            yield f"The input's {key!r} is not read. Did you mean {meant!r}? If not, give it another name."
    for one, other in (("question", "text"), ("context", "text_pair")):
        if one in read and one in filled and other in filled and str(input_[one]) != str(input_[other]):
            yield f"This model takes {one!r} and {other!r} for the same thing, and reads only one. Remove the other."


def _chat_keys(job: Job) -> tuple[str, ...]:
    rendered = job.example.rendered
    return ("messages", *CHAT_KEYS) if rendered and rendered.is_chat else ()


def _is_empty(value: JsonValue) -> bool:
    return value is None or (isinstance(value, (str, list, tuple, dict)) and not value)


def _is_other_option(name: str, value: JsonValue, job: Job) -> bool:
    """Whether the value is one that the option takes, and not the one in effect."""
    try:
        return checked_options({name: value})[name] != getattr(job.options, name)
    except ValueError:
        return False


@lru_cache(maxsize=1024)
def _nearest_key(key: str) -> str | None:
    """The key of ours that this is a misspelling of. The cutoff keeps `content` from `context`."""
    spelled = re.sub(r"[\s-]+", "_", key.strip().lower())
    swapped = [x for x in _KEYS if x[0] == spelled[:1] and sorted(x) == sorted(spelled)]
    return next(iter(swapped or difflib.get_close_matches(spelled, _KEYS, n=1, cutoff=0.87)), None)
