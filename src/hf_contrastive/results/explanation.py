"""The results of explaining one text."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice


class _Drawn:
    def as_mapping(self) -> Mapping[str, Any]:
        """What the displays take."""
        return self  # type: ignore[return-value]

    def to_html(self) -> str:
        """The heat map as a self-contained page."""
        from hf_contrastive.display.html import page

        return page([self.as_mapping()])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the heat map as .png, .svg, .pdf, .tex or .html, or the result as .json. A file there is replaced."""
        from hf_contrastive.display.saving import save

        save(self, self.as_mapping(), path)

    def _repr_html_(self) -> str:
        from hf_contrastive.display.html import fragment

        return fragment(self.as_mapping())


class Explanation(_Drawn, dict[str, Any]):
    """A dict of plain values that also draws itself. `Explanation(json.loads(line))` restores a stored one."""

    # The name that pages and figures show. It is no key, so results of one model under two names stay equal.
    model: str | None = None

    def against(self, foil: str) -> "Explanation":
        """From a result of `all_foils=True`, the explanation that this one foil would have given."""
        from hf_contrastive.display.layout import against

        foils = {entry["foil"]: entry for entry in self.get("foils") or ()}
        if not foils:
            raise InputError("This explanation has one foil only. Explain the text with all_foils=True.")
        check_choice("foil", foil, foils)
        explanation = Explanation(against(self, foils[foil]))
        explanation.model = self.model
        return explanation

    def top(self, k: int = 5, view: str | None = None) -> list[dict[str, Any]]:
        """The `k` units that most favour the target, each with its `text`, `score`, `segment` and `offsets`.

        Args:
            view: by default the contrastive one, if it was computed.
        """
        from hf_contrastive.display.layout import main_view, ranked

        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number of 1 or more, not {k!r}.")
        if view is not None:
            check_choice("computed view", view, [name for name, scores in self["scores"].items() if scores is not None])
        return ranked(self, self["scores"][view or main_view(self)])[:k]


class Continuation(_Drawn, dict[str, Any]):
    """A prompt's `text`, its `continuation`, and in `steps` an `Explanation` for each token of that."""


class Entities(_Drawn, list[Explanation]):
    """An `Explanation` for each entity of `text`, in order."""

    model: str | None = None  # the name that pages and figures show, also if there is no entity

    def __init__(self, text: str, explanations: Iterable[Explanation] = ()) -> None:
        super().__init__(explanations)
        self.text = text

    def as_mapping(self) -> Mapping[str, Any]:
        return {"text": self.text, "entities": list(self), "model": self.model}
