"""What a diagnosis measured, in plain sentences, whether it stands out or not."""

from collections.abc import Iterator, Sequence

from hf_contrastive.diagnosis.data import TRAIN, Splits
from hf_contrastive.diagnosis.duplicates import CONFLICT, LEAK
from hf_contrastive.diagnosis.label_issues import FEWEST_TEXTS, can_assess
from hf_contrastive.diagnosis.rates import LEVEL, more_often
from hf_contrastive.diagnosis.records import ComparisonRecord, DiagnosisResults
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.display import layout
from hf_contrastive.display.phrasing import counted, percent, points
from hf_contrastive.evaluation.records import matching

NAMED = 3  # of a list, such as the first model's shortcuts


def summary(results: DiagnosisResults, splits: Splits, corrected: Sequence[str]) -> list[str]:
    """The first entries are on the models, in their order."""
    names = [model["name"] for model in results["models"]]
    return [
        *(" ".join(_of_model(results, name)) for name in names),
        *(" ".join(_comparison(results, name)) for name in names[1:]),
        " ".join([*corrected, *_of_data(results, splits)]),
    ]


def quoted(name: str | None) -> str:
    return f"“{layout.label(name)}”"


def overall_change(record: ComparisonRecord) -> str:
    fixed, broken = record["fixed"], record["broken"]
    is_clear = more_often(max(fixed, broken), min(fixed, broken)) <= LEVEL / 2
    verdict = "not clearly better or worse" if not is_clear else "better" if fixed > broken else "worse"
    interval = f"95% interval {points(record['low'])} to {points(record['high'])}"
    return f"is {verdict} than {record['baseline']} ({points(record['estimate'])} points, {interval})"


def _of_model(results: DiagnosisResults, name: str) -> Iterator[str]:
    overall = matching(results["accuracy"], model=name)[0]
    yield (
        f"{name} is right on {percent(overall['estimate'])} of {counted(overall['n'], 'text')} "
        f"(95% interval {percent(overall['low'])} to {percent(overall['high'])})."
    )
    if (cues := matching(results["cues"], model=name)) and not matching(cues, verdict=SHORTCUT):
        yield f"No shortcut was found, among {counted(len(cues), 'tested cue')}."
    for swap in matching(results["swaps"], model=name, direction=None, label=None):
        effect = f"changes {swap['changed']:,} of {counted(swap['n'], 'prediction')}"
        yield f"The swap {quoted(swap['swap'])} {effect if swap['n'] else 'alters no text, so it shows nothing'}."


def _comparison(results: DiagnosisResults, name: str) -> Iterator[str]:
    overall = matching(results["comparison"], model=name)[0]
    baseline = overall["baseline"]
    fixed, broken = counted(overall["fixed"], "text"), overall["broken"]
    yield f"{name} {overall_change(overall)}: it fixes {fixed} and breaks {broken:,}."
    if not matching(results["regressions"], model=name):
        yield "It is not clearly worse on any label or group."
    for before in matching(results["cues"], model=baseline, verdict=SHORTCUT)[:NAMED]:
        (after,) = matching(results["cues"], model=name, cue=before["cue"])
        yield (
            f"Adding {quoted(before['word'])} changes {percent(before['changed'] or 0)} of the predictions of "
            f"{baseline}, and {percent(after['changed'] or 0)} of those of {name}."
        )


def _of_data(results: DiagnosisResults, splits: Splits) -> Iterator[str]:
    rows = sum(map(len, splits.rows.values()))
    if can_assess(splits):
        yield f"Labels in doubt: {len(results['label_issues']):,} of {rows:,}."
    else:
        yield f"No label was judged, as that takes {FEWEST_TEXTS} texts each of two labels."
    yield f"Rows whose text has another label elsewhere: {len(matching(results['duplicates'], kind=CONFLICT)):,}."
    if TRAIN in splits.rows:
        yield f"Test texts in the training data: {len(matching(results['duplicates'], kind=LEAK)):,}."
    if renamed := [(own, name) for name, own in splits.training_names.items() if own.casefold() != name.casefold()]:
        pairs = ", ".join(f"{quoted(own)} as {quoted(name)}" for own, name in renamed[:NAMED])
        yield f"The training labels are read by the model's names: {pairs}{' and so on' * (len(renamed) > NAMED)}."
