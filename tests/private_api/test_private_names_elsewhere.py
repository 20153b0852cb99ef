"""No code outside `private_api` uses a private name of another library."""

import ast
import importlib
import inspect
import re
import sys
from pathlib import Path

import pytest

from hf_contrastive.private_api.transformers import PIPELINE_PARTS, TRAINER_OVERRIDES

ROOT = Path(__file__).parents[2]
PACKAGES = {
    "src/hf_contrastive": "hf_contrastive",
    "metrics": "hf_contrastive.metrics",
    "dataset_scripts": "hf_contrastive.dataset_scripts",
}
# Public in spite of their underscore: the methods of a named tuple, and the types that only a type checker imports.
DOCUMENTED = {"_asdict", "_fields", "_make", "_replace", "_typeshed"}
# By library, the private methods that its documentation tells a subclass to override.
DOCUMENTED_OVERRIDES = {
    "transformers": {"_forward", "_sanitize_parameters"},
    "datasets": {"_generate_examples", "_info", "_split_generators"},
    "evaluate": {"_compute", "_download_and_prepare", "_info"},
}
SET_BY_METACLASSES = {"_abc_impl", "_backward_cls"}
TAKE_A_NAME = {"attrgetter", "delattr", "getattr", "hasattr", "methodcaller", "setattr", "wrap_function_wrapper"}


def parsed_modules():
    for folder, package in PACKAGES.items():
        for path in sorted((ROOT / folder).rglob("*.py")):
            name = ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts])
            yield name.removesuffix(".__init__"), ast.parse(path.read_bytes())


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name)) and name not in DOCUMENTED


def defined_names(tree):
    """Functions, classes, variables, keys of dicts, and the attributes that a method sets on its own object."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                yield name
            case ast.Dict(keys=keys):
                yield from (key.value for key in keys if isinstance(key, ast.Constant))


def is_namespace(node):
    match node:
        case ast.Call(func=ast.Name(id="vars")) | ast.Attribute(attr="__dict__"):
            return True
    return False


def used_names(node):
    """The attributes and modules that one node reaches for, also by a string."""
    match node:
        case ast.Attribute(attr=name):
            return [name]
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=str(module), names=aliases):
            return [module, *(alias.name for alias in aliases)]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=args) if name in TAKE_A_NAME:
            return [arg.value for arg in args if isinstance(arg, ast.Constant) and isinstance(arg.value, str)]
        case (
            ast.Subscript(value=namespace, slice=ast.Constant(value=str(key)))
            | ast.Call(func=ast.Attribute(value=namespace), args=[ast.Constant(value=str(key)), *_])
            | ast.Compare(left=ast.Constant(value=str(key)), comparators=[namespace])
        ) if is_namespace(namespace):
            return [key]
    return []


def foreign_names(tree, ours):
    """Each private name that the code uses and that is not among `ours`, with its line."""
    return sorted(
        (node.lineno, name)
        for node in ast.walk(tree)
        for dotted in used_names(node)
        for name in dotted.split(".")
        if is_private(name) and name not in ours
    )


def private_overrides(cls):
    """The private names of a class that a base from another library has too, each with that library."""
    return {
        (base.__module__.partition(".")[0], name)
        for base in cls.__mro__[1:]
        for name in vars(base).keys() & vars(cls).keys()
        if is_private(name) and name not in SET_BY_METACLASSES and not is_ours_or_pythons(base)
    }


def is_ours_or_pythons(cls):
    return cls.__module__.partition(".")[0] in {"hf_contrastive", *sys.stdlib_module_names}


MODULES = {name: tree for name, tree in parsed_modules() if not name.startswith("hf_contrastive.private_api")}


def test_private_names_of_other_libraries_are_used_only_in_private_api():
    ours = {name for tree in MODULES.values() for name in defined_names(tree)}
    assert len(MODULES) > 100
    uses = [f"{module}:{line} {name}" for module, tree in MODULES.items() for line, name in foreign_names(tree, ours)]
    assert not uses, "Move each into hf_contrastive.private_api, and give it a test in tests/private_api."


def test_every_private_method_that_we_override_is_documented_or_listed_in_private_api():
    with_classes = [name for name, tree in MODULES.items() if any(isinstance(x, ast.ClassDef) for x in tree.body)]
    overrides = {
        override
        for name in with_classes
        for _, cls in inspect.getmembers(importlib.import_module(name), inspect.isclass)
        if cls.__module__ == name
        for override in private_overrides(cls)
    }
    undocumented = {(library, name) for library, name in overrides if name not in DOCUMENTED_OVERRIDES.get(library, ())}
    assert undocumented == {("transformers", name) for name in (*TRAINER_OVERRIDES, *PIPELINE_PARTS)}


@pytest.mark.parametrize(
    "code",
    [
        "model._secret",
        "model.config._secret = 1",
        "self._secret()",
        "torch._secret.function()",
        "import torch._secret.graph",
        "from torch._secret import graph",
        "from torch.utils import _secret",
        "getattr(model, '_secret', None)",
        "operator.attrgetter('config._secret')",
        "vars(model)['_secret']",
        "vars(model).get('_secret')",
        "'_secret' in model.__dict__",
    ],
)
def test_the_search_finds_each_way_to_use_a_name(code):
    tree = ast.parse(code)
    assert foreign_names(tree, set(defined_names(tree))) == [(1, "_secret")]


@pytest.mark.parametrize("code", ["self._cache = 1; other._cache", "row['_id']", "span._replace(end=1)", "x.__name__"])
def test_the_search_passes_over_our_own_names_and_those_in_data(code):
    tree = ast.parse(code)
    assert foreign_names(tree, set(defined_names(tree))) == []
