"""The result of asking where in the model the target is preferred to the foil."""

import inspect
import os
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.result_types import ComponentsFields
from hf_contrastive.results.explanation import Explanation


class Components(ComponentsFields):
    """Scores for a model's heads, MLPs, neurons and residual stream, and what really changing the top ones did.

    It is a dict of plain values whose keys are also typed attributes, and it draws itself in a notebook. The *gap* is
    the target's logit less the foil's. A *score* estimates how far the gap falls if the component gives what it gives
    for the baseline, or without one zero. Scores are means over the prompts. Layers count from 0, through an encoder
    and on through its decoder.

    Attributes:
        text: the first prompt.
        target: its target.
        foil: its foil.
        baseline: its baseline.
        has_one_contrast: whether all prompts have that target and foil.
        prompts: how many there were.
        measured_prompts: on how many of them components were really changed.
        method: the gradient that gave the scores.
        gap: the mean gap.
        baseline_gap: that for the baselines.
        layers: for each layer, its module's `name`, its `attention` modules, and how many `mlps`, `mixers` and
            `neurons` were found.
        heads: `[layers][heads]`. A layer without heads has an empty list.
        mlps: `[layers]`, with `None` where there is none. A mixture of experts is one MLP.
        mixers: the same for parts that read other tokens without heads, such as Mamba's.
        residual: `[layers][tokens]`, for what enters each layer. A decoder's layers have its own tokens.
        residual_adds_up: for each layer, whether those scores add up to the measured difference from the baseline,
            or `None` where that cannot be checked.
        tokens: the token at each position, or `None` where the prompts differ.
        decoder_tokens: the same for the decoder of an encoder-decoder model.
        aligned_at: for prompts of unequal length, whether positions are counted from their "start" or their "end".
        intervals: 95% intervals over the prompts, for `heads`, `mlps`, `mixers`, `residual` and `gap`.
        neurons: the strongest, each with its `name`, `kind`, `layer`, `index`, `score` and `interval`.
        top: the strongest components of each kind, in that form. Each also has the fall that was `measured` with its
            `measured_interval`, the `estimate` for the same prompts, and whether that `agrees`.
        chance: as many other components, drawn by chance and measured in the same way.
        together: for each kind, the top `components` that widen the gap, all changed at once: what was `measured`, its
            `share` of the gap, what sets from `chance` did, and the `verdict` with any `reason` against it.
        followed: components as in `top`, each with the `explanation` of what flows through it for the first prompt,
            and for a head its `attention`.
        cautions: reasons why the picture may be misread, each with its `kind` and `message`.
        model: the name that pages show. It is no key, and plays no part in equality.

    Example:
        >>> found = pipeline("contrastive-attribution").components("A dull film.", baseline="A fine film.")
        >>> len(found.heads) == len(found.mlps) == len(found.residual), found.top[0]["measured"] is None
        (True, False)
    """

    KEYS = tuple(key for key in inspect.get_annotations(ComponentsFields) if key != "model")

    def __init__(self, *args: Any, **keys: Any) -> None:
        super().__init__(*args, **keys)
        if self.followed:  # stored ones are plain dicts
            self.followed = [{**x, "explanation": Explanation(x["explanation"])} for x in self.followed]

    def through(self, name: str) -> Explanation:
        """Give the heat map of what flows through one of the components that were followed.

        Args:
            name: As in `followed`, such as "head 9.6".

        Returns:
            An `Explanation` of the first prompt, which draws and saves itself like any other.

        Raises:
            InputError: That component was not followed.

        Example:
            >>> found = pipeline("contrastive-attribution").components("A dull film.", follow=["head 1.0"])
            >>> found.through("head 1.0").words
            ['A', 'dull', 'film', '.']
        """
        for followed in self.followed:
            if followed["name"] in (name, f"head {name}"):
                explanation = Explanation(followed["explanation"])
                explanation.model = self.model
                return explanation
        known = [followed["name"] for followed in self.followed]
        raise InputError(
            f"{name!r:.60} was not followed, only {known}. Call components again, with follow=[{name!r:.60}]."
        )

    def to_html(self) -> str:
        """Draw a page that needs no network.

        Returns:
            A whole HTML document.

        Example:
            >>> pipeline("contrastive-attribution").components("A dull film.").to_html()[:15]
            '<!doctype html>'
        """
        from hf_contrastive.display.components import page

        return page(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, a figure or the result to a file. A file of that name is replaced.

        Args:
            path: ends in .html, .png, .svg, .pdf or .json.

        Raises:
            InputError: for another suffix.

        Example:
            >>> pipeline("contrastive-attribution").components("A dull film.").save("heads.png")
        """
        from hf_contrastive.display.saving import save

        save(self, path)

    def _repr_html_(self) -> str:
        from hf_contrastive.display.components import fragment

        return fragment(self)
