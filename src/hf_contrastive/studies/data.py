"""The texts of a study."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from hf_contrastive.data.labelled import Rows, drawn
from hf_contrastive.data.rationales import read_rationales
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.data.votes import without_annotators
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.data import EvaluationData, left_out_of
from hf_contrastive.options import check_choice
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.text.words import folded

# The configs that hold the annotated texts of our own datasets.
ANNOTATED = {
    "medical_bios": {"Medical BIOS": "rationales"},
    "sentiment_rationales": {"SST-2": "sst2_gaze", "DynaSent": "dynasent"},
}


@dataclass(frozen=True, kw_only=True)
class StudyData(EvaluationData):
    """Its `rows` are the test texts."""

    annotated: dict[str, Rows]  # by the name of each set
    training_support: dict[str, int]

    def with_labels(self, labels: Collection[str], model: str) -> "StudyData":
        """Without the rows whose label or foil is not one of these."""
        lacking = [label for label in self.labels if label not in labels]
        if not lacking:
            return self

        def kept(rows: Rows) -> Rows:
            return [row for row in rows if row["label"] not in lacking and row.get("foil") not in lacking]

        test = kept(self.rows)
        if not test:
            raise InputError(f"{model} has none of the test texts' labels, such as {lacking[0]!r}. Use another model.")
        annotated = {title: rows for title, everything in self.annotated.items() if (rows := kept(everything))}
        lost = sum(map(len, self.annotated.values())) - sum(map(len, annotated.values()))
        counts = f"{len(self.rows) - len(test):,} test texts" + f" and {lost:,} annotated texts" * bool(lost)
        note = f"{counts} are left out, as {model} has no label {' or '.join(map(repr, lacking))}."
        rest = [label for label in self.labels if label in labels]
        return replace(self, labels=rest, rows=test, annotated=annotated, left_out=[*self.left_out, note])


def read_data(dataset: DataSource, reading: Reading, settings: StudySettings) -> StudyData:
    name = name_of(dataset)
    sets = {} if reading.config else ANNOTATED.get(name, {})
    parts = {
        title: read_rationales(dataset, Reading(config=config, data_dir=reading.data_dir))
        for title, config in sets.items()
    }
    annotated = {title: part.splits["test"] for title, part in parts.items()}
    main = read_rationales(dataset, reading, settings.label)
    everything = [row for part in (main, *parts.values()) for rows in part.splits.values() for row in rows]
    voters = sorted({name for row in everything for names in row["voters"].values() for name in names if name})
    spellings = {folded(voter): voter for voter in voters}
    unwanted_names = [spellings.get(folded(str(unwanted)), unwanted) for unwanted in settings.without_annotators]
    for unwanted in unwanted_names:
        check_choice("annotator", unwanted, voters)
    if unwanted_names:
        main = replace(main, splits={key: without_annotators(x, unwanted_names) for key, x in main.splits.items()})
    test = main.judged(name)
    if name == "sentiment_rationales" and sets:
        test = [row for rows in annotated.values() for row in rows]
    if not sets and (rows := [row for split in main.splits.values() for row in split if row["masks"]]):
        annotated = {Path(name).name: rows}
    support = Counter(row["label"] for row in main.splits.get("train", []))
    notes = [f"The marks of {', '.join(unwanted_names)} are left out."] if unwanted_names else []
    return StudyData(
        main.labels,
        drawn(test, settings.limit),
        [*notes, *left_out_of(main)],
        annotated=annotated,
        training_support=dict(support),
    )
