"""The methods that run the model on many edits of one question.

Each takes `run(work, method=None, views=())`, which answers pairs of a question and a contrast in batches, and the
`plain` answer to the question as it stands.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hf_contrastive.attribution.contrast import Answer, Question, view_weights
from hf_contrastive.attribution.gradients import Gradients, gradient_x_input
from hf_contrastive.attribution.heads import Blend

Run = Callable[..., list[Answer]]
Perturbation = Callable[[Run, Question, Answer, Sequence[str], int], Answer]


def erasure(run: Run, question: Question, plain: Answer, views: Sequence[str], steps: int) -> Answer:
    """The explained quantity minus its value with one group of tokens deleted. Those tokens share that equally."""
    groups = list(dict.fromkeys(filter(None, question.groups)))
    answers = run([(question.without(group), plain.contrast) for group in groups])
    drops = {group: np.subtract(plain.logits, answer.logits) for group, answer in zip(groups, answers, strict=True)}
    scores, group_scores = {}, {}
    for view, weights in view_weights(views, len(plain.logits)).items():
        group_scores[view] = [float(drops[group] @ weights) if group else 0.0 for group in question.groups]
        tokens = np.zeros(len(question.row.ids))
        for group in groups:
            tokens[list(group)] += drops[group] @ weights / len(group)
        scores[view] = tokens.tolist()
    return replace(plain, scores=scores, group_scores=group_scores)


def integrated_gradients(run: Run, question: Question, plain: Answer, views: Sequence[str], steps: int) -> Answer:
    """Along the straight line from the blank token's embedding to each token's, by Gauss-Legendre quadrature."""
    positions = tuple(sorted({position for group in question.groups for position in group}))
    nodes, widths = np.polynomial.legendre.leggauss(steps)
    blends = [Blend(positions, question.blank, share) for share in (0.0, *((nodes + 1) / 2).tolist())]
    work = [(question.edited(partial(replace, blend=blend)), plain.contrast) for blend in blends]
    baseline, *along = run(work, Gradients(gradient_x_input), views)
    change = np.subtract(plain.logits, baseline.logits)
    scores, errors = {}, {}
    for view, weights in view_weights(views, len(plain.logits)).items():
        tokens = widths / 2 @ np.array([answer.scores[view] for answer in along])
        scores[view], errors[view] = tokens.tolist(), abs(float(tokens.sum() - change @ weights))
    return replace(plain, scores=scores, completeness_error=errors)
