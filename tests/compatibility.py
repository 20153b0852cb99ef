"""What the tests of each release share: its interface as plain data, and comparing what it stored with today's."""

import argparse
import contextlib
import importlib
import inspect
import json
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest

import hf_contrastive
from hf_contrastive import cli, errors, scoring


def describe(cited_names, methods):
    """The top-level names, `scoring`, `errors`, the cited names, these methods of classes, and the flags."""
    public = {name: getattr(hf_contrastive, name) for name in hf_contrastive.__all__}
    public |= {f"scoring.{name}": getattr(scoring, name) for name in scoring.__all__}
    public |= {f"errors.{name}": value for name, value in vars(errors).items() if inspect.isclass(value)}
    public |= {path: cited(path) for path in cited_names}
    for owner, names in methods.items():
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


def assert_names_kept(released, now):
    for name, old in released["parameters"].items():
        new = now["parameters"][name]
        by_position = [line for line in old if "POSITIONAL" in line]
        assert new[: len(by_position)] == by_position, name
        assert set(old) <= set(new), name
        assert all(" = " in line or " VAR_" in line for line in set(new) - set(old)), name
    for name, bases in released["bases"].items():
        assert set(bases) <= set(now["bases"][name])
    assert released["short_names"].items() <= now["short_names"].items()
    assert issubclass(hf_contrastive.Explanation, dict)


def assert_flags_kept(released, now):
    for flag, old in released.items():
        assert now[flag]["form"] == old["form"], flag
        assert not now[flag]["choices"] or set(old["choices"] or [None]) <= set(now[flag]["choices"]), flag
    required = {flag for flag, old in released.items() if old["required"]}
    commands = {flag.split()[0] for flag in released}
    assert {flag for flag, new in now.items() if new["required"] and flag.split()[0] in commands} <= required


@contextlib.contextmanager
def killed(owner, name, calls):
    """Stops the block once that function has returned so many times."""
    original, done = getattr(owner, name), []

    def counted(*arguments, **keywords):
        original(*arguments, **keywords)
        done.append(name)
        if len(done) == calls:
            raise KeyboardInterrupt

    with mock.patch.object(owner, name, counted), contextlib.suppress(KeyboardInterrupt):
        yield


def read(path):
    return json.loads(Path(path).read_text())


def raw_rows(name):
    """Read with none of our code."""
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def assert_holds(new, old, where="", ignored=()):
    """Every key of the old is in the new, with the same value. The new may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where}/{key} is gone"
            if key not in ignored:
                assert_holds(new[key], old[key], f"{where}/{key}", ignored)
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}/{index}", ignored)
    else:
        assert new == (pytest.approx(old, abs=1e-4) if isinstance(old, float) else old), where


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: (calls.append(name), original(*a, **k))[1])
    return calls
