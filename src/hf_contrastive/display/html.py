"""Heat maps as HTML: a fragment for notebooks, or a self-contained page."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from hf_contrastive.display import layout
from hf_contrastive.display.cards import card_of
from hf_contrastive.display.gold import GoldLabels
from hf_contrastive.display.templating import macro, render
from hf_contrastive.display.verdicts import share_confirmed
from hf_contrastive.errors import InputError
from hf_contrastive.options import VIEWS
from hf_contrastive.result_types import CONFIRMED, Drawable, ExplanationFields

MAX_TEXTS = 5_000
MAX_WORDS = 500_000  # about 80 MB with three views
MAX_CHARACTERS = 20_000_000
MENUS = ("outcome", "prediction", "contrast", "check")  # by which the page of a corpus is filtered


def fragment(result: Drawable) -> str:
    return render("display/templates/fragment.html", result=card_of(result))


def page(
    explanations: Iterable[Mapping[str, Any]], model: str | None = None, labels: Sequence[str] | None = None
) -> str:
    """One file that needs no network. With several explanations, it can be searched and filtered.

    The page of a corpus names its `model`, and shows each text once. Explanations with a `gold` label are judged
    against it, for which the model's `labels` help.
    """
    card_content = macro("display/templates/heatmap.html", "card_content")
    cards: list[tuple[dict[str, str], Markup]] = []  # what each is filtered by, and its content
    gold = GoldLabels(labels)
    signed = False
    words = characters = 0
    for mapping in explanations:
        result = mapping if isinstance(mapping, Drawable) else ExplanationFields(mapping)
        for _, explanation in layout.panes(result):
            copies = math.ceil((1 + len(explanation.parts or ())) / len(VIEWS))
            words += copies * len(explanation.words)
            characters += copies * sum(map(len, explanation.words))
        check_page_size(len(cards) + 1, words, characters)
        card = card_of(result, folded=model is not None)
        cards.append((card.filters, card_content(card)))  # at once, as a card takes far more memory than its HTML
        gold.add(result)
        signed |= any(pane.signed for pane in card.panes)
    for (filters, _), outcome in zip(cards, gold.outcomes(), strict=True):
        if outcome:
            filters["outcome"] = outcome
    is_single = len(cards) == 1
    verdicts = Counter(filters["check"] for filters, _ in cards if "check" in filters)
    return render(
        "display/templates/cards.html",
        title=layout.title(result) if is_single else f"{len(cards):,} explanations",
        model=model or (layout.model_name(result) if is_single else None),
        errors=gold.summary(),
        checks=share_confirmed(verdicts[CONFIRMED], verdicts.total()) if verdicts and not is_single else None,
        menus={name: Counter(filters[name] for filters, _ in cards if name in filters).most_common() for name in MENUS},
        has_words=words > 0,
        signed=signed,
        cards=cards,
    )


def check_page_size(texts: int, words: int, characters: int = 0) -> None:
    sizes = {"texts": (texts, MAX_TEXTS), "words": (words, MAX_WORDS), "characters": (characters, MAX_CHARACTERS)}
    for unit, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"An HTML page holds at most {limit:,} {unit}, and this is more. {_cure(unit, texts)}")


def _cure(unit: str, texts: int) -> str:
    repeats = "" if unit == "texts" else "A text counts again for each foil, step or entity that it is drawn for. "
    if texts == 1:
        return f"{repeats}Write .jsonl instead, or draw one foil, step or entity, as with `result.against(foil)`."
    return f"{repeats}Write .jsonl or .parquet instead, or explain fewer rows."
