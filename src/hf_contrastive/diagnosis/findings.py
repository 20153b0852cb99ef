"""What a diagnosis found, in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hf_contrastive.diagnosis.rates import Record
from hf_contrastive.diagnosis.trials import SHORTCUT, SWAYS
from hf_contrastive.display.layout import label as short

NAMED = 3  # shortcuts of a model


def having(records: Sequence[Record], **wanted: Any) -> list[Record]:
    return [record for record in records if wanted.items() <= record.items()]


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def findings(results: Mapping[str, Any]) -> list[str]:
    names = [model["name"] for model in results["models"]]
    found = [sentence for name in names[1:] for sentence in _compared(results, name)]
    for name in names:
        own = {key: having(results[key], model=name) for key in ("accuracy", "confusions", "errors", "cues")}
        found += [*_accuracy(name, own), *_cues(name, own), *_groups(name, own["accuracy"])]
    if doubted := len({error["index"] for error in having(results["errors"], label_in_doubt=True)}):
        found.append(f"In {counted(doubted, 'confident error')}, it may be the label that is wrong.")
    return found


def _accuracy(name: str, own: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    whole = own["accuracy"][0]
    sentence = f"{name} is right on {percent(whole['estimate'])} of {counted(whole['n'], 'text')} {_interval(whole)}."
    if worst := next((x for x in own["confusions"] if x["label"] != x["prediction"]), None):
        mistake = f"{short(worst['label'])} for {short(worst['prediction'])}"
        sentence += f" Its commonest error is to take {mistake}: {worst['n']:,} of {len(own['errors']):,}."
    yield sentence


def _cues(name: str, own: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    shortcuts = having(own["cues"], verdict=SHORTCUT)
    for cue in shortcuts[:NAMED]:
        yield (
            f"For {name}, {_quoted(cue)} is a shortcut to {short(cue['label'])}. Deleting it puts right "
            f"{percent(cue['fixed'])} of the {cue['in_errors']:,} such errors that hold it, and adding it to other "
            f"texts changes {percent(cue['changed'])} of their predictions. A random word does so for "
            f"{percent(cue['fixed_by_random'])} and {percent(cue['changed_by_random'])}."
        )
    if shortcuts[NAMED:]:
        yield f"Further shortcuts of {name}: {', '.join(map(_quoted, shortcuts[NAMED:]))}."
    if own["cues"] and not shortcuts:
        yield f"No cue passed the test for a shortcut of {name}, out of {len(own['cues'])}."
    if own["errors"] and not own["cues"]:
        yield f"No word recurs in the errors of {name} more than in its correct texts."
    if swaying := having(own["cues"], verdict=SWAYS):
        yield (
            f"{name} is swayed by {', '.join(map(_quoted, swaying[:5]))}. These data do not show that this "
            "misleads it, so it may be fair evidence."
        )


def _groups(name: str, accuracy: Sequence[Record]) -> Iterator[str]:
    grouped = [record for record in accuracy if record["group"] is not None]
    if len(wholes := having(grouped, label=None)) > 1:
        low, high = (pick(wholes, key=lambda record: record["estimate"]) for pick in (min, max))
        sentence = f"By group, {name} is right on {_of_group(low)} and on {_of_group(high)}"
        yield sentence + ("." if low["high"] < high["low"] else ", which may be chance.")
    by_label: dict[str, list[Record]] = {}
    for record in grouped:
        by_label.setdefault(record["label"], []).append(record)
    gaps = [(min(x, key=lambda r: r["high"]), max(x, key=lambda r: r["low"])) for key, x in by_label.items() if key]
    if clear := [(low, high) for low, high in gaps if low["high"] < high["low"]]:
        low, high = max(clear, key=lambda pair: pair[1]["estimate"] - pair[0]["estimate"])
        yield f"Of the texts labelled {short(low['label'])}, {name} finds {_of_group(low)}, but {_of_group(high)}."


def _compared(results: Mapping[str, Any], name: str) -> Iterator[str]:
    whole = having(results["comparison"], model=name)[0]
    verdict = "more often than" if whole["low"] > 0 else "less often than" if whole["high"] < 0 else "about as often as"
    points = [f"{100 * whole[key]:+.1f}" for key in ("estimate", "low", "high")]
    yield (
        f"{name} is right {verdict} {whole['baseline']}: {points[0]} points (95% interval {points[1]} to {points[2]}). "
        f"It fixes {counted(whole['fixed'], 'text')} and breaks {whole['broken']:,}."
    )
    for before in having(results["cues"], model=whole["baseline"], verdict=SHORTCUT)[:NAMED]:
        (after,) = having(results["cues"], model=name, cue=before["cue"])
        yield (
            f"Adding {_quoted(before)} changes {percent(before['changed'])} of the predictions of {whole['baseline']}, "
            f"and {percent(after['changed'])} of those of {name}."
        )


def _of_group(record: Record) -> str:
    return f"{percent(record['estimate'])} of “{short(record['group'])}” ({counted(record['n'], 'text')})"


def _interval(record: Record) -> str:
    return f"(95% interval {percent(record['low'])} to {percent(record['high'])})"


def _quoted(cue: Record) -> str:
    return f"“{short(cue['word'])}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
