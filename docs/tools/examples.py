"""A Griffe extension that has a docstring's `Example:` shown as code, which Griffe does only for `Examples:`."""

import re

import griffe


class ExamplesAsCode(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_context: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", obj.docstring.value, flags=re.MULTILINE)
