"""Whether `diagnose` finds faults in the data, and whether its cures help."""

import csv
import random
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cleanlab.classification import CleanLearning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks import sources
from benchmarks.citations import auroc, resamples, with_interval
from benchmarks.tuning import MODEL, Rows, biographies, gain, predictions, right, share, trained
from hf_contrastive import diagnose
from hf_contrastive.data.corrections import COLUMNS
from hf_contrastive.diagnosis.data import TRAIN, Splits
from hf_contrastive.diagnosis.label_issues import assessments
from hf_contrastive.diagnosis.records import DiagnosisResults
from hf_contrastive.display.spreadsheet import write_csv
from hf_contrastive.evaluation.records import matching
from hf_contrastive.names import DEFAULT_MODEL

TRAINING_ROWS, RELABELLED = 2000, 10
TRAINING = {"epochs": 4, "learning_rate": 2e-4, "batch_size": 16}
FLIPPED = 0.05
# These two lists helped to choose the ranking. Each stands in nine to twelve training rows, all with this label.
SPECIALTIES = [("orthodont", "dentist"), ("vascular", "surgeon"), ("midwi", "nurse")]
# Each stands in nine to fourteen training rows with this label. Its rows with another label stay as they are.
PAIRS_OF_SPECIALTIES = [
    [("maxillo", "dentist"), ("couples", "psychologist")],
    [("pediatric", "nurse"), ("psychiat", "psychologist")],
    [("addiction", "psychologist"), ("pediatric", "physician")],
]
OTHER_TUNING_STEMS = ["periodont", "neurosurg", "dermatolog", "sports", "oncolog", "breast"]
# These had no part in it. Each names a treatment or a kind of work, in eight to fourteen training rows with this label.
UNSEEN_SPECIALTIES = [
    [("crowns", "dentist"), ("orthopa", "surgeon"), ("mindful", "psychologist")],
    [("whiteni", "dentist"), ("practit", "nurse"), ("psychoa", "psychologist")],
    [("replace", "surgeon"), ("registe", "nurse"), ("parenti", "psychologist")],
]


class Topic(NamedTuple):
    name: str
    label: str
    holds: Callable[[dict[str, Any]], bool]


def topics(settings: Namespace) -> Iterator[dict[str, Any]]:
    """About ten training biographies of a topic get another label, for three topics at once. Shares in percent."""
    kinds = {"words": _unseen_topics, "specialties": _unseen_specialties}
    if settings.tuning:
        kinds = {"one at a time": _one_topic, "three at once": _three_topics}
    counts = []
    for name, choose in kinds.items():
        for seed in settings.seeds:
            for topic, hits in _traced_topics(settings, seed, choose(seed)):
                counts += [(sum(hits), len(hits))] if hits else []
                yield _topic_row(name, str(seed), topic, len(hits), share(hits) if hits else "")
    # A topic's errors have the same few rows, so whole topics are resampled.
    found, errors = np.array(counts).T
    drawn = resamples(len(counts))
    pooled = with_interval(100 * found.sum() / errors.sum(), 100 * found[drawn].sum(1) / errors[drawn].sum(1), ".1f")
    yield _topic_row("all", "", "each error alike", errors.sum(), pooled)
    shares = 100 * found / errors
    yield _topic_row(
        "all", "", "each topic alike", errors.sum(), with_interval(shares.mean(), shares[drawn].mean(1), ".1f")
    )


def _traced_topics(settings: Namespace, seed: int, chosen: Sequence[Topic]) -> Iterator[tuple[str, list[bool]]]:
    """For each error that a topic's rows cause, whether four of its first five training rows are of that topic."""
    draw, labels = random.Random(seed), {row["label"] for row in _training_rows()}
    wrong: dict[Topic, str] = {}
    for topic in chosen:  # each gets a label of its own, so that an error has one planted cause
        wrong[topic] = draw.choice(sorted(labels - {topic.label, *wrong.values()}))

    def topic_of(row: dict[str, Any]) -> Topic | None:
        return next((topic for topic in chosen if topic.holds(row) and row["label"] == topic.label), None)

    planted = [{**row, "label": wrong[own]} if (own := topic_of(row)) else row for row in _training_rows()]
    model = _model(settings, "-".join(["topic", *(topic.name for topic in chosen)]), seed, planted)
    texts = list(filter(topic_of, _other_rows()))
    clean = predictions(settings, _model(settings, "unaltered", seed, _training_rows()), [x["text"] for x in texts])
    results = _diagnosed(settings, model, texts, train=planted, cues=1)
    for topic, label in wrong.items():
        errors = [error["index"] for error in matching(results["errors"], prediction=label)]
        caused = [index for index in errors if topic_of(texts[index]) is topic and clean[index] != label]
        is_planted = [topic_of(row) is topic for row in _training_rows()]
        named = [matching(results["training_rows"], index=index) for index in caused]
        hits = [sum(is_planted[row["train_index"]] for row in rows) >= 4 for rows in named]
        yield f"{topic.name}: {sum(is_planted)} rows, {topic.label} as {label}", hits


def cures(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Accuracy on held-out biographies, in percent, after the same training with each finding's cure and without."""
    held_out, outcomes = biographies("test"), []
    for seed in settings.seeds:
        before = _model(settings, "unaltered", seed, _training_rows())
        results = _diagnosed(settings, before, biographies("validation")[:400], train=_training_rows(), swap="gender")
        options = _cures(results, settings.work / f"diagnosis-{before.name}")
        after = _model(settings, "cured", seed, _training_rows(), **options) if options else before
        outcomes.append([right(settings, model, held_out) for model in (before, after)])
        kinds = ", ".join(finding["kind"] for finding in results["finding_details"])
        yield _cure_row(str(seed), kinds, ", ".join(options), *outcomes[-1])
    without, with_cure = np.mean(outcomes, axis=0)  # a text counts once, with its mean over the seeds
    means = np.random.default_rng(0).choice(with_cure - without, (2000, len(held_out))).mean(1)
    row = {"seed": "all", "findings": "", "cures": "", "without": 100 * without.mean(), "with": 100 * with_cure.mean()}
    yield row | {"gain": with_interval(100 * (with_cure - without).mean(), 100 * means, "+.1f")}


def flips(settings: Namespace) -> Iterator[dict[str, Any]]:
    """A twentieth of all Medical BIOS training labels are flipped at random. Shares are in percent."""
    for seed in settings.seeds:
        rows, draw = biographies("train"), random.Random(seed)
        labels = sorted({row["label"] for row in rows})
        flipped = set(draw.sample(range(len(rows)), round(FLIPPED * len(rows))))
        others = {i: draw.choice([x for x in labels if x != rows[i]["label"]]) for i in sorted(flipped)}
        rows = [{**row, "label": others.get(i, row["label"])} for i, row in enumerate(rows)]
        is_flipped = np.array([i in flipped for i in range(len(rows))])
        for tool, (scores, is_doubted) in {"diagnose": _ours(rows), "cleanlab": _cleanlab(rows, seed)}.items():
            draws = np.random.default_rng(0).integers(len(rows), size=(300, len(rows)))
            areas = [auroc(scores[i][is_flipped[i]], scores[i][~is_flipped[i]]) for i in (slice(None), *draws)]
            yield {
                "seed": seed,
                "tool": tool,
                "AUROC": with_interval(areas[0], areas[1:]),
                "flipped, and doubted": share(is_doubted[is_flipped].tolist()),
                "others doubted": share(is_doubted[~is_flipped].tolist()),
            }


def checked_labels(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The share of DynaSent's test labels that are doubted, in percent."""
    for round_ in (1, 2):
        rows = sources.dynasent(round_, "test")
        name = f"round {round_}, {len(rows):,} as training rows"
        yield {
            "texts": name,
            "diagnose": share(_ours(rows)[1].tolist()),
            "cleanlab": share(_cleanlab(rows)[1].tolist()),
        }
    polar = [row for round_ in (1, 2) for row in sources.dynasent(round_, "test") if row["label"] != "neutral"]
    for seed in settings.seeds:
        rows = random.Random(seed).sample(polar, 400)
        doubted = {x["index"] for x in _diagnosed(settings, Path(DEFAULT_MODEL), rows, cues=1)["label_issues"]}
        yield {
            "texts": f"400 as the default model's test rows, seed {seed}",
            "diagnose": share([index in doubted for index in range(len(rows))]),
            "cleanlab": share(_cleanlab(rows, seed)[1].tolist()),
        }


@cache
def _training_rows() -> Rows:
    """The shortest, on which a CPU trains in minutes."""
    longest = sorted(len(row["text"]) for row in biographies("train"))[TRAINING_ROWS]
    return [_labelled(row) for row in biographies("train") if len(row["text"]) <= longest][:TRAINING_ROWS]


@cache
def _other_rows() -> Rows:
    seen = {row["text"] for row in _training_rows()}
    return [
        _labelled(x) for split in ("train", "validation", "test") for x in biographies(split) if x["text"] not in seen
    ]


def _labelled(row: dict[str, Any]) -> dict[str, Any]:
    return {"text": row["text"], "label": row["label"]}


def _words(row: dict[str, Any]) -> set[str]:
    return set(re.findall(r"[a-z]{6,}", row["text"].lower()))


def _one_topic(seed: int) -> list[Topic]:
    return [_specialty(*SPECIALTIES[(seed - 1) % len(SPECIALTIES)])]


def _three_topics(seed: int) -> list[Topic]:
    pair = PAIRS_OF_SPECIALTIES[(seed - 1) % len(PAIRS_OF_SPECIALTIES)]
    return [_word_topics(1)[seed - 1], *(_specialty(stem, label) for stem, label in pair)]


def _unseen_topics(seed: int) -> list[Topic]:
    """Their words may stand in as many rows again with other labels, which stay as they are."""
    seen = [x.name for number in (1, 2, 3) for x in (*_one_topic(number), *_three_topics(number))] + OTHER_TUNING_STEMS
    unseen = [topic for topic in _word_topics(0.5) if not any(stem[:6] in topic.name for stem in seen)]
    return unseen[(seed - 1) % 3 :: 3][:3]


def _unseen_specialties(seed: int) -> list[Topic]:
    return [_specialty(stem, label) for stem, label in UNSEEN_SPECIALTIES[(seed - 1) % len(UNSEEN_SPECIALTIES)]]


def _specialty(stem: str, label: str) -> Topic:
    return Topic(stem, label, lambda row: stem in row["text"].lower())


@cache
def _word_topics(purity: float) -> list[Topic]:
    """Words that about `RELABELLED` training rows of one label hold, which are this share of all that do, or more.

    Those that the most other biographies hold come first.
    """
    pairs = Counter((word, row["label"]) for row in _training_rows() for word in _words(row))
    holders = Counter(word for row in _training_rows() for word in _words(row))
    elsewhere = Counter((word, row["label"]) for row in _other_rows() for word in _words(row))
    fitting = [x for x, count in pairs.items() if abs(count - RELABELLED) <= 1 and count >= purity * holders[x[0]]]
    ordered = sorted(fitting, key=lambda pair: (-elsewhere[pair], pair))
    return [Topic(word, label, partial(_has_word, word)) for word, label in ordered]


def _has_word(word: str, row: dict[str, Any]) -> bool:
    return word in _words(row)


def _model(settings: Namespace, name: str, seed: int, rows: Rows, **options: Any) -> Path:
    """Validation is on other rows, so that no relabelled one is held out."""
    rows = [*_other_rows()[:32], *rows]
    return trained(settings, f"bios-{name}-{seed}", MODEL, rows, seed=seed, **TRAINING, **options)


def _diagnosed(settings: Namespace, model: Path, rows: Rows, **options: Any) -> DiagnosisResults:
    folder = settings.work / f"diagnosis-{model.name}"
    return diagnose(str(model), list(map(_labelled, rows)), folder, examined=0, device=settings.device, **options)


def _cures(results: DiagnosisResults, folder: Path) -> dict[str, Any]:
    """What the findings' commands do. With no person to correct a doubtful training row, it is dropped."""
    commands = " ".join(
        x["command"] for x in results["finding_details"] if x["command"].startswith("hf-contrastive train")
    )
    options: dict[str, Any] = {}
    if "labels.csv" in commands:
        with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row | {"drop": "x"} for row in csv.DictReader(file) if row["split"] == TRAIN]
        with (folder / "dropped.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, COLUMNS, rows)
        options["corrections"] = folder / "dropped.csv"
    if words := re.search(r"--ignore-words (\S+)", commands):
        options["ignore_words"] = words[1].format(output=folder)
    return options


def _ours(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    judged = list(assessments(Splits({TRAIN: rows}, sorted({row["label"] for row in rows}), {})))
    assert len(judged) == len(rows)
    return np.array([x.score for x in judged]), np.array([x.is_doubted for x in judged])


def _cleanlab(rows: Rows, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Its default, a logistic regression, on TF-IDF of words and pairs. Its `C` is tuned by cross-validation."""
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(x["text"] for x in rows)
    labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 3, 10]}, scoring="neg_log_loss", cv=3)
    learner = CleanLearning(
        search.fit(features, labels).best_estimator_, seed=seed, find_label_issues_kwargs={"n_jobs": 1}
    )
    issues = learner.find_label_issues(features, labels)
    return 1 - issues["label_quality"].to_numpy(), issues["is_label_issue"].to_numpy()


def _topic_row(kind: str, seed: str, topic: str, errors: int, found: str) -> dict[str, Any]:
    return {
        "topics": kind,
        "seed": seed,
        "topic": topic,
        "errors caused": errors,
        "four of five rows relabelled": found,
    }


def _cure_row(seed: str, kinds: str, cured: str, before: Sequence[bool], after: Sequence[bool]) -> dict[str, Any]:
    accuracies = {"without": 100 * np.mean(before), "with": 100 * np.mean(after)}
    return {"seed": seed, "findings": kinds, "cures": cured, **accuracies, "gain": gain(before, after)}
