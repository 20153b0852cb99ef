"""The public interface as plain data, so that one release's can be compared with another's."""

import argparse
import contextlib
import importlib
import inspect
from unittest import mock

import hf_contrastive
from hf_contrastive import cli, errors, scoring

# What the manual and the public docstrings cite, beside the top-level names, `scoring` and `errors`.
CITED = [
    "pipeline.AttributionPipeline",
    "options.Options",
    "corpus.table.Reading",
    "loading.Loading",
    "training.settings.Settings",
    "studies.settings.StudySettings",
]
METHODS = {
    "AttributionPipeline": [
        *("__call__", "continuation", "save_pretrained", "options", "label_names", "count_tokens"),
        *("preprocess", "explain_jobs", "postprocess", "judge"),
    ],
    "Explanation": ["against", "to_html", "_repr_html_"],
    "Continuation": ["to_html", "_repr_html_"],
}


def describe():
    public = {name: getattr(hf_contrastive, name) for name in hf_contrastive.__all__}
    public |= {f"scoring.{name}": getattr(scoring, name) for name in scoring.__all__}
    public |= {f"errors.{name}": value for name, value in vars(errors).items() if inspect.isclass(value)}
    public |= {path: cited(path) for path in CITED}
    for owner, names in METHODS.items():
        public |= {f"{owner}.{name}": getattr(public[owner], name) for name in names}
    return {
        "parameters": {name: _parameters(value) for name, value in public.items()},
        "bases": {name: [b.__name__ for b in value.__mro__] for name, value in public.items() if _is_error(value)},
        "flags": _flags(),
        "short_names": cited("training.settings.SHORT_NAMES"),
    }


def cited(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"hf_contrastive.{module}"), name)


def _is_error(value):
    return inspect.isclass(value) and issubclass(value, BaseException)


def _parameters(value):
    """A line each: its name, how it is passed, and any default."""
    if inspect.isclass(value) and issubclass(value, (BaseException, dict)):
        return []
    return [
        f"{parameter.name} {parameter.kind.name}"
        + ("" if parameter.default is parameter.empty else f" = {parameter.default!r}")
        for parameter in inspect.signature(value).parameters.values()
    ]


def _flags():
    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse,
        contextlib.suppress(SystemExit),
    ):
        cli.main([])
    (commands,) = (action.choices for action in parse.call_args.args[0]._actions if action.choices)
    return {
        f"{command} {flag}": {
            "form": f"{type(action).__name__} nargs={action.nargs} default={action.default!r}",
            "required": action.required,
            "choices": list(action.choices or ()),
        }
        for command, parser in commands.items()
        for action in parser._actions
        for flag in action.option_strings or [action.dest]
    }
