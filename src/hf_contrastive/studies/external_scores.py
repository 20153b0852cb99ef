"""Another tool's scores, laid over the study's own words so that they are one more method."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from hf_contrastive.data.roles import warn_of_unread_columns
from hf_contrastive.data.sources import DataSource, open_table
from hf_contrastive.data.table import DataRow, Fields, Reading
from hf_contrastive.errors import InputError
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.scoring.values import Values, read_values
from hf_contrastive.storage import digest
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import folded, locate_words, split_words

_LISTS = ("words", "scores", "contrastive_scores", "offsets", "spans", "segments")
ScoresByCharacter = dict[str, list[Values]]  # by view, for each text a score for each character


class ExternalScores:
    def __init__(self, name: str, source: DataSource, encoding: str | None = None) -> None:
        table = open_table(source, Reading(encoding=encoding))
        fields = Fields(table, Reading(), _LISTS)
        self.name = name
        self.rows: dict[tuple[str, str | None], tuple[DataRow, ScoresByCharacter]] = {}
        warn_of_unread_columns(fields, inputs=False)
        repeats = []
        for number, cells in enumerate(table.rows(), 1):
            try:
                row = fields(cells)
                if row["text"] in (None, ""):
                    raise InputError("It has no text. Give it the one that its scores are for.")
                texts = str(row["text"]), row.get("text_pair")
                # A dataset may hold a text twice, and then equal rows are to be expected.
                repeats += [(number, texts[0])] if texts in self.rows and self.rows[texts][0] != row else []
                self.rows[texts] = row, _by_character(row)
            except InputError as error:
                raise InputError(f"Row {number} of {table.name}: {error}") from None
        if repeats:
            warnings.warn(
                f"{len(repeats)} rows of {table.name} score a text again, in another way, such as row {repeats[0][0]}: "
                f"{repeats[0][1]!r:.60}. The last row of each text counts. Keep one row for each text.",
                stacklevel=2,
            )
        self.identity = digest(row for row, _ in self.rows.values())[:12]

    def over(
        self, explanations: Sequence[Explanation], use: str, names: Mapping[str, str], classes: Sequence[str] = ()
    ) -> list[Explanation]:
        """The explanations with these scores in place of their own.

        `names` has the model's names for the data's labels, and `classes` all of the model's, by their ids.
        """
        if missing := [e["text"] for e in explanations if (e["text"], e["text_pair"]) not in self.rows]:
            raise InputError(
                f"The scores of {self.name} lack {len(missing)} of the {len(explanations)} {use}, such as "
                f"{missing[0]!r:.80}. Add rows with exactly those texts."
            )
        spelled = {folded(label): folded(name) for label, name in names.items()}
        rescored = []
        for explanation in explanations:
            row, scored = self.rows[explanation["text"], explanation["text_pair"]]
            for side in ("target", "foil"):
                said = folded(str(row[side])) if side in row else None
                if isinstance(row.get(side), int) and said not in spelled:  # a class id of the model's
                    said = folded(classes[row[side]]) if row[side] in range(len(classes)) else said
                if said and spelled.get(said, said) != folded(explanation[side]):
                    raise InputError(
                        f"{self.name} has the {side} {row[side]!r} for {row['text']!r:.60}, where the model's is "
                        f"{explanation[side]!r}. Score the model's best class against its second best."
                    )
            places = list(zip(explanation["segments"], explanation["offsets"], strict=True))
            scores = {view: [float(x[i][start:end].sum()) for i, (start, end) in places] for view, x in scored.items()}
            rescored.append(Explanation(explanation, method=self.name, scores={"foil": None, **scores}))
        return rescored


def _by_character(row: DataRow) -> ScoresByCharacter:
    """A span's score is shared equally by its characters that are not blank."""
    texts = [str(row[key]) for key in ("text", "text_pair") if key in row]
    scores = row.get("scores")
    spans = row.get("offsets") or row.get("spans")
    if scores is None and spans and all(isinstance(span, list) and len(span) == 3 for span in spans):
        scores = [span[2] for span in spans]
    views = (
        dict(scores)
        if isinstance(scores, Mapping)
        else {"target": scores, "contrastive": row.get("contrastive_scores")}
    )
    first, second = views.get("target"), views.get("contrastive")
    if not (first or second):
        raise InputError("It has no `scores`. Give a number for each word, or `spans` as [start, end, score].")
    scored = {}
    for view, listed in {"target": first or second, "contrastive": second or first}.items():
        values = np.nan_to_num(read_values(listed, "`scores`"))
        characters = [np.zeros(len(text)) for text in texts]
        for (segment, start, end), value in zip(_places(row, texts, len(values)), values, strict=True):
            visible = np.array([not character.isspace() for character in texts[segment][start:end]], bool)
            characters[segment][start:end] += value * visible / max(visible.sum(), 1)
        scored[view] = characters
    return scored


def _places(row: DataRow, texts: Sequence[str], count: int) -> Sequence[Span]:
    places: Sequence[Span]
    if spans := row.get("offsets") or row.get("spans"):
        segments = row.get("segments") or [0] * len(spans)
        if not all(map(partial(_is_inside, texts), segments, spans)) or len(segments) != len(spans):
            raise InputError("A span must be [start, end] in the characters of its text, and one is not.")
        places = [Span(segment, *span[:2]) for segment, span in zip(segments, spans, strict=True)]
    else:
        spaced = [word for text in texts for word in text.split()]
        words = row.get("words") or (spaced if len(spaced) == count else None)
        places = locate_words(texts, words) if words else split_words(texts)
    if len(places) != count:
        raise InputError(f"It has {count} scores for {len(places)} words. List them in `words`, or give `offsets`.")
    return places


def _is_inside(texts: Sequence[str], segment: int, span: Sequence[int]) -> bool:
    is_pair = isinstance(span, (list, tuple)) and len(span) > 1 and all(isinstance(end, int) for end in span[:2])
    return is_pair and segment in range(len(texts)) and 0 <= span[0] <= span[1] <= len(texts[segment])
