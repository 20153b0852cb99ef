"""A text's words as features. They are hashed, so memory does not grow with the vocabulary."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.text.phrases import compared
from hf_contrastive.text.words import split_words

COLUMNS = 2**22
STEM = 6  # characters; so "orthopedic" meets "orthopaedics", in any language that inflects at the end


def words_of(row: DataRow) -> list[str]:
    """Each as `compared` gives it."""
    texts = list(map(compared, texts_of(row)))
    return [texts[segment][start:end] for segment, start, end in split_words(texts).table.tolist()]


def stems(words: Sequence[str]) -> list[str]:
    return [word[:STEM] for word in words]


def stems_and_words(words: Sequence[str]) -> list[str]:
    return [*stems(words), *map(whole, words)]


def whole(word: str) -> str:
    """Never a stem."""
    return f"{word} "


def stems_and_pairs(words: Sequence[str]) -> list[str]:
    return [*stems(words), *map(" ".join, pairwise(words))]


def counts(rows: Iterable[DataRow], terms: Callable[[Sequence[str]], Sequence[str]]) -> sparse.csr_matrix:
    """[rows, `COLUMNS`]."""
    return hashed(terms(words_of(row)) for row in rows)


def hashed(term_lists: Iterable[Sequence[str]]) -> sparse.csr_matrix:
    return FeatureHasher(COLUMNS, input_type="string", dtype="float32", alternate_sign=False).transform(term_lists)
