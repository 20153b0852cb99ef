"""The result of explaining one text."""

from typing import Any


class Explanation(dict[str, Any]):
    """A dict of plain values that also draws itself. `Explanation(json.loads(line))` restores a stored one."""

    def to_html(self) -> str:
        """The heat map as a self-contained page."""
        from hf_contrastive.display.html import page

        return page([self])

    def _repr_html_(self) -> str:
        from hf_contrastive.display.html import fragment

        return fragment(self)
