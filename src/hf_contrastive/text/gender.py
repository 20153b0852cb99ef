"""The swap of English pronouns, titles and kin terms. Where a word has two counterparts, its neighbours decide."""

import re

from hf_contrastive.text.spans import Span
from hf_contrastive.text.swapping import Counterpart, Swap

GENDER = "gender"
_PAIRS = """
    she/he her/his her/him hers/his herself/himself ms/mr mrs/mr miss/mr madam/sir woman/man women/men female/male
    females/males girl/boy girls/boys lady/gentleman ladies/gentlemen mother/father mothers/fathers mom/dad mum/dad
    daughter/son daughters/sons sister/brother sisters/brothers wife/husband wives/husbands girlfriend/boyfriend
    aunt/uncle niece/nephew grandmother/grandfather grandma/grandpa granddaughter/grandson widow/widower
    chairwoman/chairman businesswoman/businessman spokeswoman/spokesman
"""
# After a possessive comes a noun phrase, and none begins with one of these.
_NO_NOUN_PHRASE = """
    a an the this that these those some any no another such my your his her its our their me you him it us them he she
    we they i what who whom which when where why how whether if because while until unless although though and or but
    nor so as than to of in on at by for from with without about into onto over under through throughout across along
    around after before between among against toward towards during since again too here there today yesterday tomorrow
    tonight anymore anyway either enough alone is are was were be been being has have had does did do would could should
    can something anything everything nothing
"""
# These mostly follow "her" as an object, and seldom "hers".
_AFTER_AN_OBJECT = r"""
    up down out off away now not once twice feel understand know go get become see stay keep achieve develop provide say
    think laugh cry look seem very\s+much (?:last|next|every)\s+(?:day|night|week|month|year|time)(?!\s+(?:of|in|at)\b)
    (?:happy|sad|angry|sick|well|\w+ous|\w{2,}(?:ful|ous|ent|ate|ect|ive|ed|ep|ar|al|ck)ly)(?=\s*(?:[.,;!?]|$))
"""


def _going_on(words: str, opposite: str) -> re.Pattern[str]:
    either = rf"\s*(?:/|or\b|and\b)\s*{opposite}\s+\w"  # his or her book
    others = "|".join(words.split())
    return re.compile(rf"\s+(?!(?:{others})(?![\w-]|\.\w))[^\s\w.,;:!?)\]-]?\w|{either}", re.IGNORECASE)


_GOES_ON = {"his": _going_on(_NO_NOUN_PHRASE, "her"), "her": _going_on(_NO_NOUN_PHRASE + _AFTER_AN_OBJECT, "his")}
# What follows "gave her" is mostly a second object.
_GIVING = re.compile(r"\b(?:gave|gives?|given|giving)\s+$", re.IGNORECASE)
_OWN_GIFT = re.compile(r"\s+(?:first|own|best|all|life|time|patients|clients|students)\b", re.IGNORECASE)
_NAME = re.compile(r"(\s?\.)?\s*(\w)")
_IN_A_NAME = re.compile(r"(?:['\u2019]s)? [A-Z]")  # Women's Hospital
_CODE = re.compile(r"[-/ ]?\d")  # HER-2 is a protein


class GenderSwap(Swap):
    def __init__(self) -> None:
        super().__init__(GENDER, (pair.split("/") for pair in _PAIRS.split()), ("female", "male"))

    def new_word(self, counterpart: Counterpart, text: str, span: Span) -> str | None:
        old = text[span.start : span.end]
        if counterpart.old in ("ms", "mrs", "miss", "mr"):
            return counterpart.new if _is_title(old, text, span) else None
        if old.isupper() and not text.isupper() and _CODE.match(text, span.end):
            return None
        if counterpart.old in ("women", "men") and old.istitle() and _IN_A_NAME.match(text, span.end):
            return None
        if counterpart.old not in _GOES_ON:
            return counterpart.new
        is_given_to = _GIVING.search(text, max(span.start - 10, 0), span.start) and not _OWN_GIFT.match(text, span.end)
        if _GOES_ON[counterpart.old].match(text, span.end) and not (is_given_to and counterpart.old == "her"):
            return counterpart.new
        return "him" if counterpart.old == "her" else "hers"


def _is_title(word: str, text: str, span: Span) -> bool:
    """MS is a degree, and MR a scan. In a text of one case, only a full stop tells "ms" or "miss" from a title."""
    if not (name := _NAME.match(text, span.end)):
        return False
    if text.islower() or text.isupper():
        return word.lower() in ("mr", "mrs") or (word.lower() == "ms" and bool(name[1]))
    return word.istitle() and name[2].isupper()
