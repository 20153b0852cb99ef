"""Training labels that are numbers are read in the model's order of labels. The model can tell if that is wrong."""

from hf_contrastive.data.labelled import drawn, texts_of
from hf_contrastive.diagnosis.data import TRAIN, Splits
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import rate
from hf_contrastive.display.phrasing import percent
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.model import CachedModel

ROWS_TRIED = 100
MARGIN = 0.05  # between the two intervals of accuracy, as training labels are often the noisier


def check_numbered_labels(splits: Splits, model: CachedModel, outcomes: Outcomes) -> None:
    """A model is hardly ever much worse on its training rows than on its test rows."""
    numbered = {own: name for name, own in splits.training_names.items() if own.isdigit() and own != name}
    if not (numbered and outcomes.answers):
        return
    rows = drawn(splits.rows[TRAIN], ROWS_TRIED)
    answers = zip(outcomes.ask(model, [texts_of(row) for row in rows]), rows, strict=True)
    is_right = [outcomes.sides(x) == outcomes.sides(row["label"]) for x, row in answers if x is not None]
    if not is_right:
        return
    trained, tested = rate(is_right), outcomes.accuracy()
    if trained["high"] + MARGIN < tested["low"]:
        raise InputError(
            f"The training labels are numbers, and seem to be in another order than those of {model.name}. Read as "
            f"{dict(sorted(numbered.items()))!r:.300}, {percent(trained['estimate'])} of {len(is_right):,} training "
            f"rows get their label from it, against {percent(tested['estimate'])} of the test rows. Write the labels' "
            "names in the training data."
        )
