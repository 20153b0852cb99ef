"""Which kinds of word the explanations pick: gendered words (the paper's Figure 6), and parts of speech."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
import regex

from hf_contrastive.scoring.estimates import Statistic
from hf_contrastive.scoring.masks import top_k
from hf_contrastive.scoring.values import Values
from hf_contrastive.studies.agreement import cut
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.explaining import PREDICTED, MethodExplanations
from hf_contrastive.studies.records import VIEWS, StudyRecord, annotated_in, by_label, measured, number
from hf_contrastive.text.words import folded

TOP_WORDS = 5
TAGS = ("NOUN", "PROPN", "ADJ", "VERB", "ADV", "PRON", "PUNCT")
SPACY_MODEL = "en_core_web_sm"
_OUTER_PUNCTUATION = regex.compile(r"^[\p{P}\p{S}]+|(?<![\p{P}\p{S}])[\p{P}\p{S}]+$")


class MissingTaggerError(Exception):
    """Its message names what is not installed, and how to get it."""


def gendered(data: StudyData, explained: MethodExplanations, genders: Mapping[str, str]) -> Iterator[StudyRecord]:
    for setting, view in VIEWS.items():
        tops = [compress(e["words"], top_k(e["scores"][view], TOP_WORDS)) for e in explained.test]
        top_genders = [[genders.get(folded(_OUTER_PUNCTUATION.sub("", word))) for word in top] for top in tops]
        for gender in sorted(set(genders.values())):
            statistic = Statistic(
                np.array([[top.count(gender), len(top)] for top in top_genders], dtype=float), np.divide
            )
            for label, of_label in by_label(statistic, data.rows, data.labels):
                yield {**explained.keys, "explanation": setting, "gender": gender, "label": label, **measured(of_label)}


def parts_of_speech(data: StudyData, everything: Sequence[MethodExplanations]) -> Iterator[StudyRecord]:
    """Each tag's share of the marked words. A model marks as many as people did in the same setting."""
    if not data.annotated:
        return
    tagger = _tagger()
    for title, rows in data.annotated.items():
        tags = [tagger(row["words"]) for row in rows]
        yield from _shares({"set": title, "source": "all words", "setting": None}, tags)
        for setting, view in VIEWS.items():
            masks = {index: rows[index]["masks"][setting] for index in annotated_in(rows, setting)}
            marked: dict[str, Mapping[int, Values]] = {"people": masks}
            for explained in everything:
                explanations = explained.annotated[title, PREDICTED]
                top_words = {index: cut(explanations[index]["scores"][view], mask) for index, mask in masks.items()}
                marked[f"{explained.model}, {explained.method}"] = top_words
            for source, picks in marked.items():
                picked = [compress(tags[index], mask) for index, mask in picks.items()]
                yield from _shares({"set": title, "source": source, "setting": setting}, picked)


def _shares(keys: StudyRecord, texts: Sequence[Iterable[str]]) -> Iterator[StudyRecord]:
    counts = Counter(tag if tag in TAGS else "other" for tags in texts for tag in tags)
    for tag in (*TAGS, "other") if counts else ():
        yield {**keys, "tag": tag, "n": len(texts), "estimate": number(counts[tag] / counts.total())}


def _tagger() -> Callable[[list[str]], list[str]]:
    download = f"`python -m spacy download {SPACY_MODEL}`"
    try:
        import spacy
    except ImportError as error:
        raise MissingTaggerError(f'spaCy: `pip install "hf-contrastive[pos]"`, then {download}') from error
    try:
        english = spacy.load(SPACY_MODEL, exclude=["parser", "ner", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise MissingTaggerError(f"spaCy's English model: {download}") from error
    return lambda words: [token.pos_ for token in english(spacy.tokens.Doc(english.vocab, words))]
