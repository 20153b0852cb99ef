"""The report's sections: what each says, how its records are laid out, and what it needs."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Section:
    """In the table, each of `groups` + `rows` is a row and `series` are the columns. The plot has a panel per group."""

    title: str
    method: str
    needs: str
    rows: tuple[str, ...]
    series: tuple[str, ...]
    groups: tuple[str, ...] = ()
    axis: str | None = None  # what the plot shows, if there is one

    def for_one_model(self) -> "Section":
        """Without its name on every row and panel."""
        parts = {name: getattr(self, name) for name in ("rows", "series", "groups")}
        shorter: Any = {name: tuple(key for key in own if key != "model") or own for name, own in parts.items()}
        return replace(self, **shorter)


RATIONALES = "human rationales, in a `rationales`, `annotations` or `spans` column"
KAPPA = "Cohen's kappa"
MODES = (
    "The mode `predicted` explains the model's best class against its second best. `gold` explains the gold label "
    "against the foil that people were given, or else the model's best other class."
)

SECTIONS = {
    "differences": Section(
        "Are contrastive explanations closer to human ones?",
        "Kappa of the contrastive explanation minus that of the non-contrastive one, against the same people on the "
        f"same texts. Right of 0, contrast helps. {MODES}",
        RATIONALES,
        rows=("model", "method"),
        series=("human",),
        groups=("set", "mode"),
        axis="gain in kappa from contrast",
    ),
    "classification": Section(
        "How well the models classify",
        "On the test texts. The paper's Table 2, and the lower half of its Figure 4.",
        "labels",
        rows=("measure", "label"),
        series=("model",),
        axis="F1",
    ),
    "human_agreement": Section(
        "How well people agree",
        "Over words that hold a letter and are not stop words, which are English unless `--stop-words` lists others. "
        "Within a setting: the mean over texts and all pairs of their annotators; on the paper's datasets, as there, "
        "over the first three of texts that have three. Between the settings: their majorities, pooled. The paper's "
        "Figure 4.",
        "two or more annotators of a text, or both `rationales` and `contrastive_rationales`",
        rows=("label",),
        series=("between",),
        groups=("set",),
        axis=KAPPA,
    ),
    "annotators": Section(
        "Each annotator against the rest",
        "Their marks against those of each other annotator of the same text, pooled over all words. One who is far "
        "below the others may have been careless: `--without-annotator NAME` leaves them out.",
        "two or more annotators of a text, named in an `annotator` column",
        rows=("annotator",),
        series=("human",),
        groups=("set",),
        axis=KAPPA,
    ),
    "human_rationales": Section(
        "How much people mark",
        "Words in a text's rationale, and its entropy in nats. p is from Student's t-test between the settings. The "
        "size of a majority's rationale depends on the number of voters, so where that number varies, the settings are "
        "compared on the mean of each annotator's own marks. The paper's datasets keep the paper's majority.",
        RATIONALES,
        rows=("set", "marks", "measure"),
        series=("human",),
    ),
    "agreement": Section(
        "Models against people",
        "Each text's highest-scoring words, as many as people marked, against their majority, pooled over all words. "
        "The paper's Figure 5.",
        RATIONALES,
        rows=("label",),
        series=("human", "explanation"),
        groups=("set", "mode", "model", "method"),
        axis=KAPPA,
    ),
    "sources": Section(
        "Annotation, gaze and model against each other",
        "Each is cut to as many words as people marked in the non-contrastive setting. The model explains its own "
        "prediction. The paper's Figure 3.",
        RATIONALES,
        rows=("between",),
        series=("model", "method"),
        groups=("set",),
        axis=KAPPA,
    ),
    "methods": Section(
        "Which method to trust",
        "Faithfulness, on a draw of the test texts. The deletion area is how much more the gap between the two best "
        "classes' logits shrinks when the highest-scoring words go first rather than last; higher is better. "
        "Comprehensiveness (higher is better) and sufficiency (lower is better) are ERASER's, on the target's "
        "probability. Kappa is that of the contrastive explanation of the prediction against non-contrastive human "
        "rationales. Seconds are as timed when the explanations were made.",
        "test texts",
        rows=("method",),
        series=("measure",),
        groups=("model",),
    ),
    "contrast": Section(
        "How much contrast changes an explanation",
        "On the test texts. `spearman` is the mean rank correlation between the contrastive and the non-contrastive "
        "token scores, the paper's Table 1. Entropy is over word scores, in nats. Confidence is the gap between the "
        "two best classes' probabilities, and its rows give Spearman's correlation over texts.",
        "test texts",
        rows=("measure",),
        series=("method",),
        groups=("model",),
    ),
    "gender": Section(
        "Gendered words",
        "Their share of each test text's five highest-scoring words, by gold label. The list of them is English, "
        "unless `--gender-lexicon` gives another. The paper's Figure 6.",
        "test texts",
        rows=("label",),
        series=("gender", "explanation"),
        groups=("model", "method"),
        axis="share of the top five words",
    ),
    "parts_of_speech": Section(
        "Parts of speech",
        "Each tag's share of the marked words, by spaCy's English tagger. A model marks as many words as people did.",
        RATIONALES,
        rows=("source", "setting"),
        series=("tag",),
        groups=("set",),
    ),
}
