"""The tables of a diagnosis, as HTML."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from hf_contrastive.diagnosis.findings import counted, having, percent
from hf_contrastive.diagnosis.rates import Record, rate_keys
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.display import layout

MOST_LABELS = 30  # in a table; those with the most errors come first


def name(text: str) -> str:
    return f"<bdi>{escape(layout.label(text))}</bdi>"


def table(headings: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "") -> str:
    """Of HTML cells, where the first of each row is its heading."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr><th>{first}</th>{''.join(f'<td>{x}</td>' for x in rest)}</tr>" for first, *rest in rows)
    return f'<div class="wide"><table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def shown_labels(labels: Sequence[str], confusions: Sequence[Record]) -> list[str]:
    errors: Counter[str] = Counter()
    for record in confusions:
        errors.update(dict.fromkeys((record["label"], record["prediction"]), record["n"] * _is_error(record)))
    chosen = {label for label, _ in errors.most_common(MOST_LABELS)}
    return [label for label in dict.fromkeys([*labels, *errors]) if label in chosen]


def matrix(labels: Sequence[str], confusions: Sequence[Record], anchors: Mapping[tuple[str, str], str]) -> str:
    counts = {(record["label"], record["prediction"]): record["n"] for record in confusions}
    most = max((record["n"] for record in confusions if _is_error(record)), default=1)

    def cell(label: str, prediction: str) -> str:
        count = counts.get((label, prediction), 0)
        if anchor := anchors.get((label, prediction)):
            return f'<a href="#{anchor}" class="for" style="--a:{0.1 + 0.7 * count / most:.2f}">{count:,}</a>'
        return f"<span>{count:,}</span>" if count else "<span>·</span>"

    rows = ([name(label), *(cell(label, prediction) for prediction in labels)] for label in labels)
    return table(["<small>gold label ↓ prediction →</small>", *map(name, labels)], rows, "matrix")


def cue_table(cues: Sequence[Record], anchors: Mapping[int, str]) -> str:
    def row(cue: Record) -> list[str]:
        word, anchor = name(cue["word"]), anchors.get(cue["cue"])
        return [
            f'<a href="#{anchor}">{word}</a>' if anchor else word,
            name(cue["label"]),
            _verdict(cue),
            *(_share(cue, "predicted", cue["in_texts"]), _share(cue, "labelled")),
            *(_share(cue, "fixed", cue["in_errors"]), _share(cue, "fixed_by_random")),
            *(_share(cue, "changed", cue["added_to"]), _share(cue, "changed_by_random")),
        ]

    headings = ["cue", "pushes to", "verdict", "texts with it: predicted so", "labelled so"]
    headings += ["deleted: errors put right", "by a random word", "added: predictions changed", "by a random word"]
    return table(headings, map(row, cues), "cues")


def before_and_after(cues: Sequence[Record], models: Sequence[str]) -> str:
    def row(first: Record) -> list[str]:
        cells = [
            f"{_share(cue, 'changed')}<small>in {counted(cue['in_errors'], 'error')} · {_verdict(cue)}</small>"
            for cue in having(cues, cue=first["cue"])
        ]
        return [name(first["word"]), name(first["label"]), *cells]

    return table(["cue", "pushes to", *map(name, models)], map(row, having(cues, model=models[0])), "before-after")


def group_table(accuracy: Sequence[Record], cues: Sequence[Record], labels: Sequence[str]) -> str:
    found = {(record["group"], record["label"]): record for record in accuracy}

    def row(group: str) -> list[str]:
        records = [found.get((group, label)) for label in (None, *labels)]
        words = ", ".join(f"{name(cue['word'])} → {name(cue['label'])}" for cue in having(cues, group=group))
        return [name(group), *(_share(x, "", x["n"]) if x else "" for x in records), words]

    groups = [group for group, label in found if group is not None and label is None]
    return table(["group", "all", *map(name, labels), "cues, untested"], map(row, groups), "groups")


def difference_table(comparison: Sequence[Record], labels: Sequence[str]) -> str:
    def row(record: Record) -> list[str]:
        kind = "group" if record["group"] else "label" if record["label"] else None
        points = [f"{100 * record[key]:+.1f}" for key in ("estimate", "low", "high")]
        return [
            f"{kind} {name(record[kind])}" if kind else "all",
            f"{record['n']:,}",
            *(percent(record[key]) for key in ("before", "after")),
            "{}<small>{} to {}</small>".format(*points),
            *(f"{record[key]:,}" for key in ("fixed", "broken")),
        ]

    shown = [x for x in comparison if x["label"] is None or (x["group"] is None and x["label"] in labels)]
    names = [name(comparison[0][key]) for key in ("baseline", "model")]
    return table(["texts", "number", *names, "difference in points", "fixed", "broken"], map(row, shown), "differences")


def _share(record: Record, key: str, count: int | None = None) -> str:
    estimate, low, high = (record[field] for field in rate_keys(key))
    if estimate is None:
        return "no text"
    return f"{percent(estimate)}{'' if count is None else f' of {count:,}'}<small>{low:.0%} to {high:.0%}</small>"


def _verdict(cue: Record) -> str:
    return f"<strong>{SHORTCUT}</strong>" if cue["verdict"] == SHORTCUT else cue["verdict"]


def _is_error(record: Record) -> bool:
    return record["label"] != record["prediction"]
