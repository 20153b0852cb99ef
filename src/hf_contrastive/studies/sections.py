"""The report's sections: what each says, how its records are laid out, and what it needs."""

from dataclasses import dataclass, replace

from hf_contrastive.studies.records import AnalysisName, Dimension


@dataclass(frozen=True)
class Section:
    """In the table, each of `groups` + `rows` is a row and `series` are the columns. The plot has a panel per group."""

    title: str
    method: str
    needs: str
    rows: tuple[Dimension, ...]
    series: tuple[Dimension, ...]
    groups: tuple[Dimension, ...] = ()
    axis: str | None = None  # what the plot shows, if there is one

    def for_one_model(self) -> "Section":
        """Without its name on every row and panel."""

        def shorter(keys: tuple[Dimension, ...]) -> tuple[Dimension, ...]:
            return tuple(key for key in keys if key != "model") or keys

        return replace(self, rows=shorter(self.rows), series=shorter(self.series), groups=shorter(self.groups))


RATIONALES = "human rationales, in a `rationales`, `annotations` or `spans` column"
KAPPA = "Cohen's kappa"
MODES = (
    "The prediction is explained against the model's second best class. The gold label is explained against the foil "
    "that people were given, or else against the model's best other class."
)

SECTIONS: dict[AnalysisName, Section] = {
    "differences": Section(
        "Are contrastive explanations closer to human ones?",
        "A non-contrastive explanation says why the model gives a label, and a contrastive one why it gives that label "
        "rather than another, the foil. Cohen's kappa measures how well each agrees with the words that people marked, "
        "their rationales. This is the contrastive explanation's kappa minus the other's, on the same texts, so above "
        f"0 the contrast helps. {MODES}",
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
        "People mark words in two settings, contrastive and non-contrastive. Within a setting, kappa is the mean over "
        "texts and over all pairs of a text's annotators. On the paper's datasets it takes, as the paper does, the "
        "first three annotators of each text that has three. Between the settings, it compares their majority votes "
        "over all words. Only words that contain a letter and are not stop words count; stop words are English unless "
        "`--stop-words` lists others. The paper's Figure 4.",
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
        "How well each text's highest-scoring words, as many as people marked, agree with the annotators' majority "
        "vote. Kappa is taken over all words of all texts. The paper's Figure 5.",
        RATIONALES,
        rows=("label",),
        series=("human", "explanation"),
        groups=("set", "mode", "model", "method"),
        axis=KAPPA,
    ),
    "sources": Section(
        "Annotation, gaze and model against each other",
        "From each source, as many top words are taken as people marked in the non-contrastive setting. The model "
        "explains its own prediction. The paper's Figure 3.",
        RATIONALES,
        rows=("between",),
        series=("model", "method"),
        groups=("set",),
        axis=KAPPA,
    ),
    "methods": Section(
        "Which method to trust",
        "Faithfulness, on a random sample of the test texts. The deletion area is how much more the gap between the "
        "two best classes' logits shrinks when the highest-scoring words go first rather than last; higher is better. "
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
        "On the test texts. Similarity is the mean Spearman correlation between the contrastive and the "
        "non-contrastive token scores, the paper's Table 1. Entropy is over word scores, in nats. Confidence is the "
        "gap between the two best classes' probabilities, and its rows give Spearman's correlation over texts.",
        "test texts",
        rows=("measure",),
        series=("method",),
        groups=("model",),
    ),
    "gender": Section(
        "Gendered words",
        "The share of gendered words among each test text's five highest-scoring words, by gold label. The list is "
        "English, "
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
