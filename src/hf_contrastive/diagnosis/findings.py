"""What a diagnosis found, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hf_contrastive.diagnosis.rates import chance_accuracy
from hf_contrastive.diagnosis.records import AccuracyRecord, ConfusionRecord, CueRecord, DiagnosisResults
from hf_contrastive.diagnosis.trials import SHORTCUT, SWAYS
from hf_contrastive.display import layout
from hf_contrastive.display.phrasing import counted, percent, points
from hf_contrastive.evaluation.records import matching

NAMED = 3  # shortcuts of a model


def findings(results: DiagnosisResults) -> list[str]:
    names = [model["name"] for model in results["models"]]
    sentences = [sentence for name in names[1:] for sentence in _comparison(results, name)]
    for name in names:
        sentences += [
            _accuracy(results, name),
            *_guessing(results, name),
            *_cues(results, name),
            *_groups(results, name),
        ]
    if doubted := len({error["index"] for error in matching(results["errors"], label_in_doubt=True)}):
        sentences.append(f"In {counted(doubted, 'confident error')}, it may be the gold label that is wrong.")
    return sentences


def _accuracy(results: DiagnosisResults, name: str) -> str:
    overall = matching(results["accuracy"], model=name)[0]
    sentence = (
        f"{name} is right on {percent(overall['estimate'])} of {counted(overall['n'], 'text')} "
        f"(95% interval {percent(overall['low'])} to {percent(overall['high'])})."
    )
    confusions = [x for x in matching(results["confusions"], model=name) if x["label"] != x["prediction"]]
    if not confusions:
        return sentence
    commonest = confusions[0]
    errors = counted(sum(record["n"] for record in confusions), "error")
    if len(confusions) == 1 and commonest["n"] == 1:
        return f"{sentence} Its one error is a text labelled {_confusion(commonest)}."
    subject = "is a text" if commonest["n"] == 1 else "are texts"
    pair = _confusion(commonest)
    return f"{sentence} Of its {errors}, {commonest['n']:,} {subject} labelled {pair}, the most common confusion."


def _confusion(record: ConfusionRecord) -> str:
    return f"{layout.label(record['label'])} and predicted as {layout.label(record['prediction'])}"


def _guessing(results: DiagnosisResults, name: str) -> Iterator[str]:
    if (chance := chance_accuracy(matching(results["confusions"], model=name))) is None:
        return
    if matching(results["accuracy"], model=name)[0]["high"] < chance:
        yield f"That is worse than guessing, which gets {percent(chance)}. Check the order of the labels of {name}."
    else:
        yield f"That is not clearly better than guessing, which gets {percent(chance)}, so single words explain little."


def _cues(results: DiagnosisResults, name: str) -> Iterator[str]:
    cues = matching(results["cues"], model=name)
    shortcuts = matching(cues, verdict=SHORTCUT)
    for cue in shortcuts[:NAMED]:
        label = layout.label(cue["label"])
        yield (
            f"For {name}, {_quoted(cue)} is a shortcut to {label}. Deleting it corrects {_share(cue['fixed'])} of the "
            f"{cue['in_errors']:,} texts that contain it and are wrongly predicted as {label}; deleting a random word "
            f"corrects {_share(cue['fixed_by_random'])}. Adding it to other texts changes {_share(cue['changed'])} of "
            f"their predictions; adding a random word changes {_share(cue['changed_by_random'])}."
        )
    if shortcuts[NAMED:]:
        yield f"Further shortcuts of {name}: {_listed(shortcuts[NAMED:])}."
    if cues and not shortcuts:
        yield f"No shortcut was found for {name}, among {counted(len(cues), 'tested cue')}."
    if not cues and matching(results["errors"], model=name):
        yield f"No word recurs in the errors of {name} more than in its correct texts."
    if swaying := matching(cues, verdict=SWAYS):
        yield (
            f"{name} is swayed by {_listed(swaying[:5])}. The tests cannot say whether that is a shortcut or valid "
            "evidence."
        )


def _groups(results: DiagnosisResults, name: str) -> Iterator[str]:
    grouped = [record for record in matching(results["accuracy"], model=name) if record["group"] is not None]
    if len(overall := matching(grouped, label=None)) > 1:
        worst = min(overall, key=lambda record: record["estimate"])
        best = max(overall, key=lambda record: record["estimate"])
        sentence = f"By group, {name} is right on {_of_group(worst)} and on {_of_group(best)}"
        yield sentence + ("." if worst["high"] < best["low"] else ", a gap that may be chance.")
    by_label = defaultdict(list)
    for record in grouped:
        if record["label"]:
            by_label[record["label"]].append(record)
    gaps = [(min(x, key=lambda r: r["high"]), max(x, key=lambda r: r["low"])) for x in by_label.values()]
    if clear_gaps := [(worst, best) for worst, best in gaps if worst["high"] < best["low"]]:
        worst, best = max(clear_gaps, key=lambda pair: pair[1]["estimate"] - pair[0]["estimate"])
        yield (
            f"Among the texts labelled {layout.label(worst['label'])}, {name} is right on {_of_group(worst)}, but on "
            f"{_of_group(best)}."
        )


def _comparison(results: DiagnosisResults, name: str) -> Iterator[str]:
    overall = matching(results["comparison"], model=name)[0]
    baseline, low, high = overall["baseline"], overall["low"], overall["high"]
    verdict = "more often than" if low > 0 else "less often than" if high < 0 else "about as often as"
    yield (
        f"{name} is right {verdict} {baseline}: {points(overall['estimate'])} percentage points (95% interval "
        f"{points(low)} to {points(high)}). It fixes {counted(overall['fixed'], 'text')} and breaks "
        f"{overall['broken']:,}."
    )
    for before in matching(results["cues"], model=baseline, verdict=SHORTCUT)[:NAMED]:
        (after,) = matching(results["cues"], model=name, cue=before["cue"])
        yield (
            f"Adding {_quoted(before)} changes {_share(before['changed'])} of the predictions of {baseline}, "
            f"and {_share(after['changed'])} of those of {name}."
        )


def _share(share: float | None) -> str:
    return "an unknown share" if share is None else percent(share)


def _of_group(record: AccuracyRecord) -> str:
    return f"{percent(record['estimate'])} of “{layout.label(record['group'])}” ({counted(record['n'], 'text')})"


def _quoted(cue: CueRecord) -> str:
    return f"“{layout.label(cue['word'])}”"


def _listed(cues: Sequence[CueRecord]) -> str:
    return ", ".join(map(_quoted, cues))
