"""What stands out in a diagnosis, in plain sentences. Each finding has passed a test, and is large enough to matter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_contrastive.diagnosis import anchors, files
from hf_contrastive.diagnosis.anchors import Anchors
from hf_contrastive.diagnosis.commands import Commands
from hf_contrastive.diagnosis.data import TEST, TRAIN, Splits
from hf_contrastive.diagnosis.duplicates import CONFLICT, LEAK
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import is_clear, rate
from hf_contrastive.diagnosis.records import DiagnosisResults, FindingRecord, RegressionRecord
from hf_contrastive.diagnosis.regressions import label_gaps
from hf_contrastive.diagnosis.summary import overall_change, quoted
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.display.phrasing import counted, percent, points
from hf_contrastive.evaluation.records import matching
from hf_contrastive.text.gender import GENDER

MOST_FINDINGS = 5
NOTHING = "Nothing stands out: no test found a fault that is both clear and large."
FEW_TEXTS = 30  # on which even a good model may not clearly beat guessing
FEWEST_ROWS = 5  # with a label in doubt, or with a prediction that a swap changes
LARGE_GAP = 0.1  # between labels, and of a bias
DOUBTED_SHARE = 0.02  # of a split; about half as many are doubted among labels that several people chose
SMALL_SHARE = 0.01  # of texts that a swap changes, or that stand twice
_FLATTERY = "Dropping hard texts flatters a model, and so does taking its answer for the label."
_FIRST = ("regression", "guessing")


class _Finding(NamedTuple):
    """As in `FindingRecord`. Of findings with one `kind` and `subject`, only the largest can be among the first."""

    kind: str
    subject: object
    text: str
    size: tuple[int, int]
    evidence: str
    advice: str
    command: str


def add_findings(results: DiagnosisResults, everyone: Sequence[Outcomes], splits: Splits, commands: Commands) -> None:
    entries: list[tuple[str | None, _Finding]] = [(None, x) for x in _of_data(results, splits, commands)]
    for outcomes in reversed(everyone):  # of equal findings, that of the newest model is told
        entries += [(outcomes.name, x) for x in _ModelFindings(results, outcomes, commands).all()]
    entries.sort(key=lambda entry: ([entry[1].kind != x for x in _FIRST], -entry[1].size[0] / entry[1].size[1]))
    told: dict[object, tuple[str | None, _Finding]] = {}
    for entry in entries:
        told.setdefault((entry[1].kind, entry[1].subject), entry)
    first = list(told.values())[:MOST_FINDINGS]
    results["finding_details"] = [_record(*entry) for entry in [*first, *(x for x in entries if x not in first)]]
    results["findings"] = [finding.text for _, finding in first] or [NOTHING]


def _record(model: str | None, finding: _Finding) -> FindingRecord:
    kind, _, text, (count, n), evidence, advice, command = finding
    return FindingRecord(
        kind=kind, model=model, text=text, count=count, n=n, evidence=evidence, advice=advice, command=command
    )


def _of_data(results: DiagnosisResults, splits: Splits, commands: Commands) -> Iterator[_Finding]:
    name, path = commands.file_names[files.LABELS], commands.file(files.LABELS)
    for split, rows in splits.rows.items():
        noun, n = "training" if split == TRAIN else split, len(rows)
        command = commands.retrain(corrections=path) if split == TRAIN else commands.corrected(path)
        advice = f"Read them in {name}, in a spreadsheet, and correct the column `label` where it is clearly wrong. "
        advice += "To leave a row out, write x under `drop`." if split == TRAIN else _FLATTERY
        count = len(matching(results["label_issues"], split=split))
        if count >= FEWEST_ROWS and rate([True] * count + [False] * (n - count))["low"] > DOUBTED_SHARE:
            text = f"The labels of {count:,} of {n:,} {noun} rows are in doubt, {_why_in_doubt(results, split)}"
            yield _Finding("labels", split, text, (count, n), anchors.LABELS, advice, command)
        if (count := len(matching(results["duplicates"], kind=CONFLICT, split=split))) >= SMALL_SHARE * n:
            text = f"In {count:,} of {n:,} {noun} rows, the same text has another label elsewhere."
            yield _Finding(CONFLICT, split, text, (count, n), anchors.DUPLICATES, advice, command)
    count, n = len(matching(results["duplicates"], kind=LEAK)), len(splits.rows[TEST])
    if count >= SMALL_SHARE * n:
        text = f"The training data holds {count:,} of the {n:,} test texts, so the accuracy may be too high."
        yield _Finding(
            LEAK, None, text, (count, n), anchors.DUPLICATES, "Train without them.", commands.without_leaks()
        )


def _why_in_doubt(results: DiagnosisResults, split: str) -> str:
    if split == TRAIN:
        return "as texts like them have other labels. Some will be hard texts that are labelled rightly."
    errors = len({error["index"] for error in results["errors"] if error["label_in_doubt"]})
    return (
        f"by texts like them and by the answers of the model. It gets {errors:,} of them wrong, and there the fault "
        "may be its own."
    )


class _ModelFindings:
    def __init__(self, results: DiagnosisResults, outcomes: Outcomes, commands: Commands) -> None:
        self.results, self.outcomes, self.commands = results, outcomes, commands
        self.name, self.n, self.anchors = outcomes.name, len(outcomes.answers), Anchors(results, outcomes.name)

    def all(self) -> Iterator[_Finding]:
        kinds = (self.regression, self.guessing, self.shortcuts, self.weak_label, self.weak_group, self.swaps)
        for kind in (*kinds, self.harmful_lines, self.label_bias, self.position_bias):
            yield from kind()

    def regression(self) -> Iterator[_Finding]:
        if not (records := matching(self.results["regressions"], model=self.name)):
            return
        parts = [x for x in records if x["label"] is not None or x["group"] is not None]
        worst, *others = sorted(parts, key=lambda record: record["estimate"]) or records
        text = (
            f"{self.name} is clearly worse than {worst['baseline']} on {_subset(worst)}: {percent(worst['after'])} of "
            f"{worst['n']:,} are right, against {percent(worst['before'])} ({points(worst['estimate'])} points, 95% "
            f"interval {points(worst['low'])} to {points(worst['high'])})."
        )
        if others:
            more = f" and {len(others) - 3} more" * (len(others) > 3)
            text += f" So it is on {', '.join(map(_subset, others[:3]))}{more}."
        if parts:
            text += f" Over all texts it {overall_change(matching(self.results['comparison'], model=self.name)[0])}."
        size = worst["broken"] - worst["fixed"], self.n
        yield _Finding("regression", self.name, text, size, anchors.COMPARISON, *self.commands.trace())

    def guessing(self) -> Iterator[_Finding]:
        has_rivals = len({row["label"] for row in self.outcomes.rows}) > 1
        if self.n < FEW_TEXTS or self.outcomes.beats_guessing or not (has_rivals and self.outcomes.mistakes):
            return
        overall, chance = matching(self.results["accuracy"], model=self.name)[0], self.outcomes.chance
        is_worse = overall["high"] < chance
        text = (
            f"{self.name} is {'worse' if is_worse else 'not clearly better'} than guessing: "
            f"{percent(overall['estimate'])} of {self.n:,} texts are right, and its answers in random order would get "
            f"{percent(chance)}."
        )
        step = "Check that its labels mean what the data's do.", self.commands.diagnose(labels="NAMES_IN_THE_MODEL")
        if self.commands.prompts and not is_worse:
            is_numbered = not any(
                x.isalpha() for x in "".join(self.results["labels"])
            ) and not self.commands.options.get("labels")
            advice = "The labels are numbers. Say, in their order, with which words the model is to answer."
            step = (advice, step[1]) if is_numbered else self.commands.trace()
        size = len(self.outcomes.errors), self.n
        yield _Finding("guessing", self.name, text, size, self.anchors.section("errors"), *step)

    def shortcuts(self) -> Iterator[_Finding]:
        for cue in matching(self.results["cues"], model=self.name, verdict=SHORTCUT):
            fixed, changed, label = cue["fixed"] or 0, cue["changed"] or 0, quoted(cue["label"])
            text = (
                f"For {self.name}, {quoted(cue['word'])} is a shortcut to {label}. Deleting it corrects "
                f"{percent(fixed)} of the {cue['in_errors']:,} such errors that hold it, and deleting a random word "
                f"{percent(cue['fixed_by_random'] or 0)}. Adding it changes {percent(changed)} of other predictions."
            )
            advice = "If it should not matter, train the model to ignore it."
            step = advice, self.commands.retrain(ignore_words=self.commands.file(files.CUES))
            step = self.commands.trace() if self.commands.prompts else step
            size = round(fixed * cue["in_errors"]), self.n
            yield _Finding(SHORTCUT, cue["cue"], text, size, self.anchors.cue(cue["cue"]), *step)

    def weak_label(self) -> Iterator[_Finding]:
        records = matching(self.results["accuracy"], model=self.name, group=None)
        gaps = label_gaps([record for record in records if record["label"] in self.results["labels"]])
        for gap in [gap for gap in gaps if gap["elsewhere"] - gap["estimate"] >= LARGE_GAP][:1]:
            confusions = matching(self.results["confusions"], model=self.name, label=gap["label"])
            worst = next(record for record in confusions if record["prediction"] != record["label"])
            text = (
                f"{self.name} is weak on the label {quoted(worst['label'])}: {percent(gap['estimate'])} of its "
                f"{gap['n']:,} texts are right, against {percent(gap['elsewhere'])} for other labels. It takes "
                f"{worst['n']:,} of them for {quoted(worst['prediction'])}."
            )
            size = round(gap["n"] * (gap["elsewhere"] - gap["estimate"])), self.n
            place = self.anchors.pair(worst["label"], worst["prediction"])
            yield _Finding("weak label", gap["label"], text, size, place, *self.commands.trace())

    def weak_group(self) -> Iterator[_Finding]:
        for gap in matching(self.results["group_gaps"], model=self.name)[:1]:
            among = "" if gap["label"] is None else f", among texts labelled {quoted(gap['label'])}"
            text = (
                f"{self.name} is weak on the group {quoted(gap['group'])}{among}: {percent(gap['estimate'])} of "
                f"{gap['n']:,} are right, against {percent(gap['elsewhere'])} in other groups."
            )
            step = "See whether the words that mark the group are the cause.", self.commands.diagnose(swap="PAIRS_FILE")
            size = round(gap["n"] * (gap["elsewhere"] - gap["estimate"])), self.n
            step = self.commands.trace() if self.results["swaps"] else step
            yield _Finding(
                "weak group", (gap["group"], gap["label"]), text, size, self.anchors.section("groups"), *step
            )

    def swaps(self) -> Iterator[_Finding]:
        for swap in matching(self.results["swaps"], model=self.name, direction=None, label=None):
            if swap["changed"] < FEWEST_ROWS or (low := swap["low"] or 0) <= SMALL_SHARE:
                continue
            is_gender = swap["swap"] == GENDER
            text = (
                f"Swapping {'gender words' if is_gender else 'the words of ' + quoted(swap['swap'])} changes the "
                f"prediction of {self.name} for {swap['changed']:,} of the {swap['n']:,} texts that have any "
                f"({percent(swap['changed'] / swap['n'])}, 95% interval {percent(low)} to "
                f"{percent(swap['high'] or 0)})."
            )
            examples = matching(self.results["swap_examples"], model=self.name, swap=swap["swap"])
            moves = Counter((x["direction"], x["prediction"], x["swapped_prediction"]) for x in examples)
            (((direction, old, new), count),) = moves.most_common(1)
            turn = f"{quoted(old or None)} into {quoted(new or None)}"
            text += f" In {counted(count, 'text')}, swapping {direction} turns {turn}."
            words = self.commands.file(files.SWAPPED_WORDS)
            step = (
                "If they should not matter, train the model to ignore them.",
                self.commands.retrain(ignore_words=words),
            )
            step = self.commands.trace() if self.commands.prompts else step
            yield _Finding("swap", swap["swap"], text, (swap["changed"], self.n), self.anchors.section("swaps"), *step)

    def harmful_lines(self) -> Iterator[_Finding]:
        for part in matching(self.results["prompt_parts"], model=self.name):
            if is_clear(part["p_value"], len(self.results["prompt_parts"])):
                text = (
                    f"Line {part['line']} of the prompt harms {self.name}: {quoted(part['text'])}. Without it, "
                    f"{part['fixed']:,} of {part['n']:,} texts turn right and {part['broken']:,} wrong "
                    f"({points(part['change'])} points, 95% interval {points(part['low'])} to {points(part['high'])})."
                )
                size = part["fixed"] - part["broken"], part["n"]
                yield self._of_prompt("prompt line", part["text"], text, size, "Compare a prompt without it.")

    def label_bias(self) -> Iterator[_Finding]:
        records = matching(self.results["label_bias"], model=self.name)
        for bias in sorted(records, key=lambda record: -record["estimate"])[:1]:
            if bias["estimate"] >= LARGE_GAP and is_clear(bias["p_value"], len(self.results["label_bias"])):
                text = (
                    f"{self.name} is biased towards {quoted(bias['label'])}: it answers so for "
                    f"{percent(bias['predicted'])} of {bias['n']:,} texts, and {percent(bias['labelled'])} have that "
                    "label."
                )
                size = round(bias["estimate"] * bias["n"]), bias["n"]
                advice = "Compare a prompt that names or describes the labels otherwise."
                yield self._of_prompt("label bias", bias["label"], text, size, advice)

    def position_bias(self) -> Iterator[_Finding]:
        records = matching(self.results["position_bias"], model=self.name)
        for bias in sorted(records, key=lambda record: -record["estimate"])[:1]:
            excess = bias["estimate"] - 1 / bias["positions"]
            if excess >= LARGE_GAP and is_clear(bias["p_value"], len(self.results["position_bias"])):
                text = (
                    f"{self.name} favours place {bias['position']} of {bias['positions']} in the prompt's list of "
                    f"labels. With each label there in turn, {percent(bias['estimate'])} of its answers to "
                    f"{bias['n']:,} texts name that place, where {percent(1 / bias['positions'])} would if order did "
                    "not matter."
                )
                size = round(excess * bias["n"]), bias["n"]
                advice = "Compare a prompt with another order, or with no list."
                yield self._of_prompt("position bias", bias["position"], text, size, advice)

    def _of_prompt(self, kind: str, subject: object, text: str, size: tuple[int, int], advice: str) -> _Finding:
        return _Finding(kind, subject, text, size, self.anchors.section("prompt"), advice, self.commands.other_prompt())


def _subset(record: RegressionRecord) -> str:
    if record["label"] is not None:
        return f"texts labelled {quoted(record['label'])}"
    return "the texts as a whole" if record["group"] is None else f"texts of the group {quoted(record['group'])}"
