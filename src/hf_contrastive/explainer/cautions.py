"""Reasons why an explanation may be misread: which of them apply, and telling the user."""

import warnings
from collections.abc import Iterable, Sequence

from hf_contrastive.errors import MisleadingWarning
from hf_contrastive.inputs.views import View
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.options import Options
from hf_contrastive.probes.probe import Scores
from hf_contrastive.result_types import Caution, ExplanationFields

TOLERANCE = 0.05  # of an integral, as a share of its value; Sundararajan et al. (2017) advise this much


def cautions_of(result: ForwardResult, scores: Scores, views: Sequence[View], options: Options) -> list[Caution]:
    if not result.cautions and scores.completeness_error is None:
        return []
    shows_a_side = any(view.name != "contrastive" for view in views)
    cautions = [caution for caution in result.cautions if shows_a_side or caution["kind"] != "offset"]
    if scores.completeness_error is not None and scores.tokens is not None:
        # Scores for and against may cancel, and then the strongest one says what a reader would notice.
        sizes = scores.tokens.sum(0).abs().maximum(scores.tokens.abs().amax(0)).clamp_min(1e-4)
        if (scores.completeness_error > TOLERANCE * sizes).any():
            message = (
                f"The integral has not converged in {options.steps} steps, so the scores do not add up to the change "
                f"in the logit. Pass steps={4 * options.steps} (--steps {4 * options.steps}), or choose another method."
            )
            cautions.append(Caution(kind="steps", message=message))
    return cautions


def warn_of_cautions(explanations: Iterable[ExplanationFields]) -> None:
    """One warning for each kind. The others of that kind stand in their results."""
    by_kind: dict[str, list[str]] = {}
    for explanation in explanations:
        for caution in explanation.cautions or ():
            by_kind.setdefault(caution["kind"], []).append(caution["message"])
    for first, *others in by_kind.values():
        more = f" The results' `cautions` hold {len(others):,} more of this kind." if others else ""
        warnings.warn(first + more, MisleadingWarning, stacklevel=4)
