"""An assistant's reasoning, which chat templates keep, move or drop by rules of their own."""

from collections.abc import Callable

from hf_contrastive.text.chat_template import TAG

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")  # of a message; transformers knows the same three


def between_tags(text: str, template: str, write: Callable[[str], str], write_reasoning: Callable[[str], str]) -> str:
    """The text with each stretch between the tags that the template knows, such as `</think>`, rewritten by itself.

    The tags and the blank space round them stay, so the template cuts the result where it cuts the text. `write` gets
    the last stretch, and `write_reasoning` the others.
    """
    known = template.replace("/", "")
    tags = [tag for tag in TAG.finditer(text) if tag[0].replace("/", "") in known]
    if not tags:
        return write(text)
    pieces, start = [], 0
    for tag in tags:
        pieces += [_inside_space(text[start : tag.start()], write_reasoning), tag[0]]
        start = tag.end()
    return "".join([*pieces, _inside_space(text[start:], write)])


def _inside_space(text: str, write: Callable[[str], str]) -> str:
    return text.replace(text.strip(), write(text.strip()), 1) if text.strip() else text
