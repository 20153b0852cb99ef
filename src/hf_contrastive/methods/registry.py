"""The methods by name, and what is made of their results."""

import inspect
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hf_contrastive.errors import InputError
from hf_contrastive.methods import gradients
from hf_contrastive.methods.erasure import erasure
from hf_contrastive.methods.integrated_gradients import integrated_gradients
from hf_contrastive.methods.lime import lime
from hf_contrastive.methods.shapley import shapley
from hf_contrastive.options import METHOD_NAMES, MethodProperties, known_methods
from hf_contrastive.probes.probe import EDITS_AT_ONCE, Asking, Probe, Scores, values_of
from hf_contrastive.storage import digest

Method = Callable[[Probe], Tensor | Scores | Asking]

METHODS: dict[str, Method] = {
    "lrp": gradients.lrp,
    "attnlrp": gradients.attnlrp,
    "gradient_x_input": gradients.gradient_x_input,
    "gradient_norm": gradients.gradient_norm,
    "erasure": erasure,
    "integrated_gradients": integrated_gradients,
    "shapley": shapley,
    "lime": lime,
}


def register_method(name: str, method: Method, *, signed: bool = True, needs_gradients: bool = False) -> None:
    """Make `method=name` work wherever a built-in method does.

    Args:
        name: Letters, digits, `_` and `-`. Registering a name again replaces its function.
        method: A function from a `probes.probe.Probe` to scores of the shape [units, views], or to
            `probes.probe.Scores`.
        signed: Whether a negative score speaks against the target. Scores without a sign are drawn in one colour,
            and `diagnose` refuses them.
        needs_gradients: Whether it calls `probe.gradients`. A backend that has none then refuses it at once.

    Raises:
        InputError: The name is not allowed or is a built-in method's, or `method` cannot be called.

    Example:
        >>> import torch
        >>> def drop_one(probe):
        ...     return probe.values(torch.ones(1, probe.units)) - probe.values(1 - torch.eye(probe.units))
        >>> hf_contrastive.register_method("drop_one", drop_one)
        >>> pipeline("contrastive-attribution")("A dull film.", method="drop_one")["method"]
        'drop_one'
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,63}", name) or name.lower() == "random":
        raise InputError(f'A method\'s name is up to 64 letters, digits, _ and -, and not "random". {name!r} is not.')
    if name.lower() in METHOD_NAMES:
        raise InputError(f"{name} is a built-in method. Choose another name.")
    if not callable(method):
        raise InputError(f"A method is a function of a probe, and {method!r:.60} is not.")
    METHODS[name] = method
    known_methods[name] = MethodProperties(bool(signed), bool(needs_gradients))


def method_identity(name: str) -> str | None:
    """A digest of a user's function, so that stored work is not taken for that of an edited one."""
    if name in METHOD_NAMES:
        return None
    method = METHODS[name]
    function = getattr(method, "func", method)  # of a partial
    function = function if inspect.isroutine(function) else type(function).__call__
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):  # typed at a prompt
        code = getattr(function, "__code__", None)
        source = repr(code and (code.co_code, code.co_names, [x for x in code.co_consts if not inspect.iscode(x)]))
    closure = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    bound = [*closure, *getattr(method, "args", ()), *getattr(method, "keywords", {}).items()]
    constants = [value for value in bound if isinstance(value, (str, int, float, tuple))]
    unsigned = [] if known_methods[name].signed else ["unsigned"]  # results say whether they are signed
    return digest([source, constants, *unsigned])[:12]


def scores_by(name: str, probes: Sequence[Probe]) -> list[Scores]:
    """The method's scores for probes of one group, checked, and with those of the tokens filled in."""
    results: dict[int, Scores | Tensor] = {}
    waiting: list[tuple[int, Asking, Tensor]] = []

    def resume(index: int, asking: Asking, values: Tensor | None) -> None:
        try:
            waiting.append((index, asking, next(asking) if values is None else asking.send(values)))
        except StopIteration as end:
            results[index] = end.value

    def answer_all() -> None:
        asked, waiting[:] = list(waiting), []
        for (index, asking, _), values in zip(asked, values_of([(probes[i], x) for i, _, x in asked]), strict=True):
            resume(index, asking, values)

    for index, probe in enumerate(probes):
        returned = METHODS[name](probe)
        if isinstance(returned, Generator):
            resume(index, returned, None)
        else:
            results[index] = returned
        while sum(len(masks) for _, _, masks in waiting) >= EDITS_AT_ONCE:
            answer_all()
    while waiting:
        answer_all()
    return [_completed(name, results[index], probe) for index, probe in enumerate(probes)]


def _completed(name: str, returned: Scores | Tensor, probe: Probe) -> Scores:
    scores = returned if isinstance(returned, Scores) else Scores(units=returned)
    if scores.units is not None or scores.tokens is None:
        units = _checked(name, scores.units, "units", probe.units, len(probe.views))
        scores = replace(scores, units=units, tokens=probe.spread(units) if scores.tokens is None else scores.tokens)
    tokens = _checked(name, scores.tokens, "tokens", len(probe.listing.ids), len(probe.views))
    return Scores(tokens, scores.units, scores.completeness_error)


def _checked(name: str, scores: Tensor | None, what: str, *shape: int) -> Tensor:
    if (actual := getattr(scores, "shape", None)) is None or tuple(actual) != shape:
        shown = f"{scores!r:.60}" if actual is None else list(actual)
        raise InputError(f"The method {name} must return a tensor of [{what}, views], here {list(shape)}, not {shown}.")
    scores = torch.as_tensor(scores).detach().cpu().double()
    if not np.isfinite(scores.numpy()).all():
        raise InputError(f"The method {name} gave scores that are NaN or infinite. Check it for a division by zero.")
    return scores
