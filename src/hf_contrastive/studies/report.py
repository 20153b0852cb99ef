"""`report.html`: one page that needs no network."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from hf_contrastive.display import html
from hf_contrastive.display.excerpts import around_strongest, excerpt
from hf_contrastive.display.layout import plain
from hf_contrastive.options import method_properties
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.studies.data import Data
from hf_contrastive.studies.explaining import GOLD, Subject
from hf_contrastive.studies.models import TIPPING_WORDS, likeness
from hf_contrastive.studies.records import VIEWS, Record, has_estimate
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.tables import html_table

EXAMPLES = 3
PAIRS_WITH_EXAMPLES = 30  # per model
EXAMPLE_WORDS = 400  # that are shown of a longer text
NEGLIGIBLE = 0.02  # a difference in kappa
COINCIDE = "With two classes the settings coincide, as “why this label?” can only mean “why not the other?”."


def answer(
    differences: Sequence[Record], subjects: Sequence[Subject] = (), empty_rationales: Sequence[str] = ()
) -> str:
    """To the paper's question, from those paired differences that have an interval."""
    if empty_rationales and not has_estimate(differences):
        return " ".join(["This run cannot say.", *empty_rationales])
    if settings_coincide(differences, subjects):
        return COINCIDE
    judged = [record for record in differences if record["low"] is not None]
    if not judged:
        return "This run cannot say: that needs human rationales for two or more texts."
    closer, further = sum(r["low"] > 0 for r in judged), sum(r["high"] < 0 for r in judged)
    gains = [record["estimate"] for record in judged]
    spread = f"The differences in kappa run from {min(gains):+.3f} to {max(gains):+.3f}."
    if not closer and not further:
        return f"These data cannot tell. In all {len(judged)} comparisons, the 95% interval includes 0. {spread}"
    verdict = "No" if not closer else "Yes" if 2 * closer > len(judged) and not further else "Not in general"
    return (
        f"{verdict}. Of {len(judged)} comparisons, the contrastive explanation is clearly closer to people in {closer} "
        f"and clearly further in {further}. In the other {len(judged) - closer - further}, the 95% interval of the "
        f"difference includes 0. {spread}"
    )


def settings_coincide(differences: Sequence[Record], subjects: Sequence[Subject]) -> bool:
    """They do for models of two classes, unless the data clearly say otherwise.

    That can happen, as a language model's logit for one of two labels also holds all that speaks for both.
    """
    differ = any(max(x["low"], -x["high"]) > NEGLIGIBLE for x in differences if x["low"] is not None)
    return bool(differences) and {subject.classes for subject in subjects} == {2} and not differ


def remarks(subjects: Sequence[Subject]) -> list[str]:
    names = ", ".join(subject.name for subject in subjects if subject.classes == 2)
    why = (
        "with two classes the contrast adds little. Training only ever sets one logit against the other, so the foil's "
        "scores are close to the target's with their sign turned, and their difference ranks the words as the target "
        "does."
    )
    return [f"{names}: {why}"] if names else []


def report(results: Mapping[str, Any], plots: Mapping[str, str], data: Data, subjects: Sequence[Subject]) -> str:
    shown = [key for key in SECTIONS if has_estimate(results[key])]
    parts = {key: (SECTIONS[key].title, _section(key, results, plots)) for key in shown}
    method, pooling = (results["settings"][key] for key in ("shown_method", "pooling"))
    parts["examples"] = "Where the two settings differ most", "".join(_examples(data, subjects, method, pooling))
    parts["confusions"] = "What each model confuses, and why", "".join(_confusions(results, subjects, method))
    if results["left_out"]:
        parts["left_out"] = "Left out", f"<ul>{''.join(f'<li>{_prose(x)}</li>' for x in results['left_out'])}</ul>"
    question = SECTIONS["differences"].title
    evidence = parts.pop("differences", (question, ""))[1]
    notes = results["remarks"]
    if results["answer"] == COINCIDE:
        evidence, notes = f"<details><summary>The numbers</summary>{evidence}</details>", []
    sets = "".join(f", {len(rows):,} annotated texts of {title}" for title, rows in data.annotated.items())
    cut = "".join(
        f" {model['name']}: the length limit truncated {model['truncated']:,} of the texts."
        for model in results["models"]
        if model["truncated"]
    )
    about = (
        f"{', '.join(subject.name for subject in subjects)} on {results['dataset']}: "
        f"{len(data.test):,} test texts{sets}."
        f"{cut} Intervals are 95% bootstrap intervals over texts, not corrected for the number of comparisons."
    )
    noted = "".join(f"<p>{_text(remark)}</p>" for remark in notes)
    body = (
        f'<h1>{question}</h1><p id="answer">{_text(results["answer"])}</p>{noted}<p>{_text(about)}</p>{evidence}'
        + "<h2>Contents</h2><ul>"
        + "".join(f'<li><a href="#{key}">{title}</a></li>' for key, (title, _) in parts.items())
        + "</ul>"
        + "".join(f'<section id="{key}"><h2>{title}</h2>{content}</section>' for key, (title, content) in parts.items())
    )
    return html.document(question, body, styles=["report.css"])


def _section(key: str, results: Mapping[str, Any], plots: Mapping[str, str]) -> str:
    section = SECTIONS[key]
    table = html_table(section, results[key])
    if key in plots:
        encoded = base64.b64encode(plots[key].encode()).decode()
        image = f'<div class="wide"><img alt="{section.title}" src="data:image/svg+xml;base64,{encoded}"></div>'
        table = f"{image}<details><summary>The numbers</summary>{table}</details>"
    return f"<p>{_prose(section.method)}</p>{table}"


def _examples(data: Data, subjects: Sequence[Subject], method: str, pooling: str) -> Iterator[str]:
    marked = " Underlined words are those that people marked for the same question." if data.annotated else ""
    yield f"<p>The texts whose two explanations correlate least. The paper's Figures 1 and 2.{marked}</p>"
    if pooling == "max":
        yield "<p>As in the paper, a word takes the highest score of its tokens, which can hide evidence against.</p>"
    yield html.legend(signed=method_properties(method).signed)
    for subject in subjects:
        explained = next(own for own in subject.methods if own.method == method)
        sets = {title: (rows, explained.annotated[title, GOLD]) for title, rows in data.annotated.items()}
        for title, (rows, found) in (sets or {"test texts": (data.test, explained.test)}).items():
            yield f"<h3>{_text(f'{subject.name}, {title}')}</h3>"
            for index in np.argsort(likeness(found).per_text, kind="stable")[:EXAMPLES]:
                yield _card(found[index], rows[index]["masks"])


def _confusions(results: Mapping[str, Any], subjects: Sequence[Subject], method: str) -> Iterator[str]:
    yield (
        f"<p>Each mistake on a test text is explained by {method} as the prediction rather than the gold label. A word "
        f"counts when it is among that text's {TIPPING_WORDS} strongest for the prediction. "
        "Open a pair for examples.</p>"
    )
    for subject in subjects:
        yield f"<h3>{_text(subject.name)}</h3>{'' if subject.mistakes else '<p>It made no mistake.</p>'}"
        for place, record in enumerate(r for r in results["confusions"] if r["model"] == subject.name):
            pair = _text(f"{record['label']} taken for {record['prediction']}")
            words = _text(", ".join(f"{word} ({count})" for word, count in record["words"].items()))
            shown = record["texts"][: EXAMPLES if place < PAIRS_WITH_EXAMPLES else 0]
            cards = "".join(_card(subject.mistakes[index], {}) for index in shown)
            count = f"{record['n']} text{'s' * (record['n'] > 1)}"
            yield f"<details><summary><b>{pair}</b>, {count}: {words}</summary>{cards}</details>"


def _card(explanation: Explanation, masks: Mapping[str, Sequence[int]]) -> str:
    kept = around_strongest(explanation, EXAMPLE_WORDS)
    marks = {VIEWS[setting]: [mask[word] for word in kept] for setting, mask in masks.items()}
    return html.card(excerpt(explanation, kept), marks)


def _text(text: str) -> str:
    return escape(plain(text))


def _prose(text: str) -> str:
    """Our own words, with backticks around code."""
    return re.sub("`(.+?)`", r"<code>\1</code>", _text(text))
