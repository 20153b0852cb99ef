"""Pages from Jinja templates. Each package keeps its templates, styles and scripts in its `templates` folder.

Every value that a template prints is escaped. Only `asset` marks text as safe, and it reads only our own files.
"""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.ext import Extension
from markupsafe import Markup

from hf_contrastive.display import layout, phrasing

_PACKAGE = "hf_contrastive"


class _JoinedTags(Extension):
    """Drops a line break and its indent between two tags, where it would show in a heat map and swell the page."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"(?<=[>}])\n\s*(?=[<{])", r"{#\g<0>#}", source)  # as a comment, so errors keep their lines


@cache
def asset(*paths: str) -> Markup:
    """Our own CSS or JavaScript files, one after another."""
    return Markup("".join(files(_PACKAGE).joinpath(path).read_text(encoding="utf-8") for path in paths))


def _sha256(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _split_at_code(text: str) -> list[str]:
    """Plain text and what stands between backticks, in turns."""
    return re.split("`(.+?)`", text)


_ENVIRONMENT = Environment(
    loader=PackageLoader(_PACKAGE, "."),
    autoescape=True,
    undefined=StrictUndefined,
    extensions=[_JoinedTags],
    keep_trailing_newline=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(asset=asset)
_ENVIRONMENT.filters.update(plain=layout.plain, label=layout.label, sha256=_sha256, split_at_code=_split_at_code)
_ENVIRONMENT.filters.update(
    thousands=phrasing.thousands, counted=phrasing.counted, percent=phrasing.percent, points=phrasing.points
)
_ENVIRONMENT.filters.update(probability=phrasing.probability)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {}  # `tojson` would sort keys


def render(template: str, **variables: Any) -> str:
    """A whole page. `template` is a path in the package, such as `display/templates/cards.html`."""
    return _ENVIRONMENT.get_template(template).render(variables)


def macro(template: str, name: str) -> Callable[..., Markup]:
    """A template's macro as a function. It gives a part of a page, which another template prints as it is."""
    return getattr(_ENVIRONMENT.get_template(template).module, name)
