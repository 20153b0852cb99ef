"""`report.html`: one page that needs no network and no script. Its size does not grow with the number of texts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import zip_longest
from typing import Any

from hf_contrastive.diagnosis import tables
from hf_contrastive.diagnosis.cards import error_card, words_shown
from hf_contrastive.diagnosis.cues import Cues
from hf_contrastive.diagnosis.findings import counted, having
from hf_contrastive.diagnosis.tables import name as named
from hf_contrastive.diagnosis.trials import Places
from hf_contrastive.display import html
from hf_contrastive.display.layout import plain
from hf_contrastive.text.spans import Span

CHANGES_SHOWN = 20  # of the fixed texts, and of the broken ones
DOUBTS_SHOWN = 20
EXAMPLES = 5  # of a cue
MOST_ERRORS, MOST_WORDS = 1500, 120_000  # behind the confusion matrices, of all models together
MOST_PAIRS = 300  # of labels; each shows at least one error, and that many cards fit in `MOST_WORDS`


@dataclass
class Evidence:
    """Where one model's heat maps come from."""

    cues: Cues
    changed: dict[tuple[int, str], Any] = field(default_factory=dict)  # by text and wrong label
    holding: list[Places] = field(default_factory=list)  # for each tested cue, the errors that hold it


def report(results: Mapping[str, Any], evidence: Mapping[str, Evidence]) -> str:
    names = list(evidence)
    parts = {"comparison": ("What changed", _comparison(results, evidence))} if len(names) > 1 else {}
    for number, name in enumerate(names):
        own = _Model(results, evidence[name], f"m{number}", len(names))
        of = f" of {named(name)}" * (len(names) > 1)
        sections = {
            "cues": (f"Cues{of}", own.cues()),
            "errors": (f"Errors{of}", own.confusions()),
            "labels": (f"Labels in doubt, among the errors{of}" if of else "Labels in doubt", own.doubts()),
            "groups": (f"Groups, in the results{of}" if of else "Groups", own.groups()),
        }
        parts |= {f"{own.key}-{key}": section for key, section in sections.items()}
    bodies = {key: (title, body) for key, (title, pieces) in parts.items() if (body := "".join(pieces))}
    notes = [f"{x['name']}: {x['truncated']:,} texts were truncated." for x in results["models"] if x["truncated"]]
    notes += [*results["left_out"], "Intervals are at 95%, and not corrected for the number of comparisons."]
    title = f"What {' and '.join(names)} {'lean' if len(names) > 1 else 'leans'} on"
    body = (
        f'<h1>{_text(title)}</h1><ul id="findings">{"".join(f"<li>{_text(x)}</li>" for x in results["findings"])}</ul>'
        f"<p><small>{_text(' '.join(['Data: ' + results['dataset'] + '.', *notes]))}</small></p>"
        f"""<p>{" · ".join(f'<a href="#{key}">{heading}</a>' for key, (heading, _) in bodies.items())}</p>"""
        + "".join(f'<section id="{key}"><h2>{heading}</h2>{x}</section>' for key, (heading, x) in bodies.items())
    )
    return html.document(plain(title), body, styles=["report.css", "diagnosis.css"])


class _Model:
    def __init__(self, results: Mapping[str, Any], evidence: Evidence, key: str, models: int) -> None:
        self.evidence, self.key, self.outcomes = evidence, key, evidence.cues.outcomes
        kinds = ("cues", "errors", "confusions", "accuracy", "group_cues")
        self.records = {kind: having(results[kind], model=self.outcomes.name) for kind in kinds}
        self.labels = tables.shown_labels(results["labels"], self.records["confusions"])
        self.has_all_labels = len(self.labels) >= len({record["label"] for record in self.records["confusions"]})
        self.pairs: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for error in self.records["errors"]:
            self.pairs[error["label"], error["prediction"]].append(error["index"])
        self.largest = sorted(self.pairs, key=lambda pair: -len(self.pairs[pair]))[: MOST_PAIRS // models]
        self.shown = self._in_turns(MOST_ERRORS // models, MOST_WORDS // models)
        self.doubted = [error["index"] for error in self.records["errors"] if error["label_in_doubt"]]
        examples = [text for places in evidence.holding for text in list(places)[:EXAMPLES]]
        wanted = {*self.shown, *self.doubted[:DOUBTS_SHOWN], *examples}
        self.explanations = dict(self.outcomes.explanations(wanted))

    def _in_turns(self, count: int, words: int) -> set[int]:
        """Each pair's most confident error, then each one's second, and so on while there is room."""
        chosen: set[int] = set()
        for turn, texts in enumerate(zip_longest(*(self.pairs[pair] for pair in self.largest))):
            for text in (text for text in texts if text is not None):
                words -= words_shown(self.outcomes.rows[text])
                if turn and (words < 0 or len(chosen) >= count):
                    return chosen
                chosen.add(text)
        return chosen

    def cues(self) -> Iterator[str]:
        cues = sorted(self.records["cues"], key=lambda cue: -(cue["blame"] or 0))  # another model's have none
        anchors = {cue["cue"]: f"{self.key}-cue-{cue['cue']}" for cue in cues if self.evidence.holding[cue["cue"]]}
        if cues:
            yield (
                "<p>These words push toward wrong labels more than their role in correct texts explains. Each was put "
                "to the model: deleted from the texts that hold it, and added to others. A cue <b>sways</b> the model "
                "if adding it changes clearly more predictions than a random word. It is a <b>shortcut</b> if it "
                "also counts far more than the labels bear out, and deleting it puts errors right. Click one for "
                "examples. <code>cues.txt</code> lists them for <code>train --ignore-words</code>.</p>"
            )
            if borrowed := [named(cue["word"]) for cue in cues if cue["blame"] is None]:
                yield f"<p>Here only as cues of another model: {', '.join(borrowed)}.</p>"
            yield tables.cue_table(cues, anchors)
        for cue in (cue for cue in cues if cue["cue"] in anchors):
            places = self.evidence.holding[cue["cue"]]
            cards = [self._card(text, places[text]) for text in list(places)[:EXAMPLES]]
            heading = f"Errors with “{named(cue['word'])}”"
            yield _pane(anchors[cue["cue"]], heading, cards, len(places), f"{self.key}-cues")

    def confusions(self) -> Iterator[str]:
        anchors = {pair: f"{self.key}-pair-{number}" for number, pair in enumerate(self.largest)}
        yield "<p>Click a cell for its errors, each explained as the prediction rather than the gold label.</p>"
        yield tables.matrix(self.labels, self.records["confusions"], anchors)
        headings = {pair: f"{named(pair[0])} taken for {named(pair[1])}" for pair in anchors}
        if not self.has_all_labels:
            links = (f'<a href="#{anchors[x]}">{headings[x]}</a> ({len(self.pairs[x]):,})' for x in self.largest)
            yield f"<details><summary>The table has the {len(self.labels)} labels with most errors. The commonest "
            yield f"errors among all labels</summary><p>{' · '.join(links)}</p></details>"
        for pair, anchor in anchors.items():
            cards = [self._card(text) for text in self.pairs[pair] if text in self.shown]
            yield _pane(anchor, headings[pair], cards, len(self.pairs[pair]), f"{self.key}-errors")

    def doubts(self) -> Iterator[str]:
        if self.doubted:
            yield (
                "<p>In these errors the model is at least as sure as it is on average when it is right, and no "
                "shortcut explains them. Check their labels.</p>"
            )
            cards = "".join(map(self._card, self.doubted[:DOUBTS_SHOWN]))
            yield _folded(_extent(min(len(self.doubted), DOUBTS_SHOWN), len(self.doubted)), cards)

    def groups(self) -> Iterator[str]:
        if any(record["group"] is not None for record in self.records["accuracy"]):
            yield "<p>The share of each group's texts that the model gets right, in all and by gold label.</p>"
            yield tables.group_table(self.records["accuracy"], self.records["group_cues"], self.labels)

    def _card(self, text: int, marked: Sequence[Span] = ()) -> str:
        return error_card(self.explanations[text], self.outcomes.rows[text], marked=marked)


def _comparison(results: Mapping[str, Any], evidence: Mapping[str, Evidence]) -> Iterator[str]:
    first, *others = evidence
    rows, labels = evidence[first].cues.outcomes.rows, tables.shown_labels(results["labels"], results["confusions"])
    for other in others:
        yield f"<h3>{named(other)} against {named(first)}</h3><p>The share of the same texts that each gets right.</p>"
        yield tables.difference_table(having(results["comparison"], model=other), labels)
        for change in ("fixed", "broken"):
            records, pairs = having(results["changes"], model=other, change=change), []
            for record in records[:CHANGES_SHOWN]:
                asked = record["index"], record["error"]
                found = {name: evidence[name].changed.get(asked) for name in (first, other)}
                cards = (error_card(x, rows[record["index"]], name) for name, x in found.items() if x)
                pairs.append(f'<div class="both">{"".join(cards)}</div>')
            if records:
                yield _folded(f"{change.title()}. {_extent(len(pairs), len(records))}", "".join(pairs), change)
    if results["cues"]:
        yield "<h3>Each cue before and after</h3><p>The share of predictions that change when the cue is added.</p>"
        yield tables.before_and_after(results["cues"], list(evidence))


def _pane(anchor: str, heading: str, cards: Sequence[str], total: int, back: str) -> str:
    """It shows while the address ends in its anchor, so a closed one costs the browser no layout."""
    top = f'<h3>{heading}</h3><p>{_extent(len(cards), total)}. <a href="#{back}">Back to the table</a></p>'
    return f'<div class="pane" id="{anchor}">{top}{html.legend(signed=True)}{"".join(cards)}</div>'


def _folded(summary: str, cards: str, kind: str = "") -> str:
    return f'<details class="{kind}"><summary>{summary}</summary>{html.legend(signed=True)}{cards}</details>'


def _extent(shown: int, total: int) -> str:
    if shown == total:
        return counted(total, "text")
    return f"The {shown:,} most confident of {total:,} texts, which results.json lists"


def _text(text: str) -> str:
    return escape(plain(text))
