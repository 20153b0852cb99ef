"""The results of explaining one text."""

from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice


class _Drawn(dict[str, Any]):
    def to_html(self) -> str:
        """The heat map as a self-contained page."""
        from hf_contrastive.display.html import page

        return page([self])

    def _repr_html_(self) -> str:
        from hf_contrastive.display.html import fragment

        return fragment(self)


class Explanation(_Drawn):
    """A dict of plain values that also draws itself. `Explanation(json.loads(line))` restores a stored one."""

    def against(self, foil: str) -> "Explanation":
        """From a result of `all_foils=True`, the explanation that this one foil would have given."""
        foils = {own["foil"]: own for own in self.get("foils") or ()}
        if not foils:
            raise InputError("This explanation has one foil only. Explain the text with all_foils=True.")
        check_choice("foil", foil, foils)
        own = foils[foil]
        return Explanation(
            self,
            foil=foil,
            logits={**self["logits"], "foil": own["logit"]},
            probabilities={**self["probabilities"], "foil": own["probability"]},
            **{
                key: self[key] and {**self[key], **own[key]} for key in ("scores", "token_scores", "completeness_error")
            },
            foils=None,
        )


class Continuation(_Drawn):
    """A prompt's `text`, its `continuation`, and in `steps` an `Explanation` for each token of that."""
