"""Finding texts in a prompt, by laying over it the same prompt with a numbered mark in place of each."""

import json
import re
from collections.abc import Iterator

from hf_contrastive.errors import InputError
from hf_contrastive.text.prompts import Place, Prompt

MARK = "\ue000{}\ue001"  # from Unicode's private use area, so that no template holds it
_ANY_MARK = re.compile(MARK.format(r"(\d+)"))


class RewrittenError(InputError):
    """A template changed a text, so its words are not in the prompt as they were given."""


class Outline:
    """This finds each text, also one that repeats words of the template."""

    def __init__(self) -> None:
        self.texts: list[tuple[str, int]] = []
        self._required: set[int] = set()

    def mark(self, text: str, segment: int, is_optional: bool = False) -> str:
        """An optional text is one that templates often leave out, such as an earlier turn's reasoning."""
        if not is_optional:
            self._required.add(len(self.texts))
        self.texts.append((text, segment))
        return MARK.format(len(self.texts) - 1)

    def filled(self, frame: str) -> str:
        return _ANY_MARK.sub(lambda mark: self.texts[int(mark[1])][0], frame)

    def lacks_required(self, frame: str) -> bool:
        return not self._required.issubset(map(int, _ANY_MARK.findall(frame)))

    def left_out(self, frame: str) -> list[str]:
        """The optional texts that the frame does not hold. One that was given under two keys counts once."""
        shown = {self.texts[int(index)][0] for index in _ANY_MARK.findall(frame)}
        optional = (text for index, (text, _) in enumerate(self.texts) if index not in self._required)
        return list(dict.fromkeys(text for text in optional if text not in shown))

    def prompt(self, frame: str, string: str, is_chat: bool) -> Prompt:
        """`frame` has the marks where `string` has the texts."""
        parts = _ANY_MARK.split(frame)
        places, cursor = [], len(parts[0])
        for index, after in zip(parts[1::2], parts[2::2], strict=True):
            forms = _forms(*self.texts[int(index)], cursor)
            place = next((place for form, place in forms if string.startswith(form + after, cursor)), None)
            if place is None:
                break
            places.append(place)
            cursor = place.end + len(after)
        if len(parts) == 1:
            raise InputError(
                "The chat template writes none of the messages into the prompt. A multimodal model's may need each "
                'content as a list of parts, such as [{"type": "text", "text": "Hello"}].'
            )
        if cursor != len(string) or len(places) < len(parts) // 2:
            raise RewrittenError(
                "The chat template rewrites a message, so its words cannot be found in the prompt. Render the prompt "
                "with tokenizer.apply_chat_template, and pass that as a text with its `words`."
            )
        return Prompt((string,), tuple(places), is_chat)


def _forms(text: str, segment: int, start: int) -> Iterator[tuple[str, Place]]:
    """Many templates trim, and some write a document or a tool's result as a JSON string."""
    blank = len(text) - len(text.lstrip())
    for form, lost in ((text, 0), (text.rstrip(), 0), (text.lstrip(), blank), (text.strip(), blank)):
        yield form, Place(0, start, start + len(form), segment, start - lost)
    form = json.dumps(text, ensure_ascii=False)[1:-1]
    escapes = (range(start + match.start() + 1, start + match.end()) for match in re.finditer(r"\\(u....|.)", form))
    yield form, Place(0, start, start + len(form), segment, start, tuple(i for extra in escapes for i in extra))
