"""Where each rule applies, and the means of applying them for the length of one forward pass."""

from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.fx.node import Argument
from torch.nn import functional
from transformers.activations import ACT2CLS

from hf_contrastive.errors import InputError
from hf_contrastive.lrp import rules
from hf_contrastive.lrp.graph import Params, Result, mark_audited, nodes_of, notes, tensors_in
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.rules import Operation, Rule
from hf_contrastive.lrp.scans import apply_scan_rules
from hf_contrastive.private_api.torch import view_base
from hf_contrastive.runtime import quantised

_OPERATIONS: dict[Rule, str] = {
    rules.layer_norm: "layer_norm",
    rules.rms_norm: "rms_norm",
    rules.normalize: "normalize",
    rules.cosine: "cosine_similarity",
    rules.activation: "gelu silu relu relu6 leaky_relu elu selu celu mish tanh sigmoid softplus softsign hardswish "
    "hardsigmoid hardtanh logsigmoid erf",
    rules.clamp: "clamp clip clamp_min clamp_max",
    rules.softmax: "softmax",
    rules.attention: "scaled_dot_product_attention",
    rules.product: "mul multiply __mul__ __rmul__ matmul __matmul__ mm bmm einsum",
    rules.added_product: "baddbmm addcmul",
    rules.quotient: "div divide true_divide __truediv__",
}


def _spellings(name: str) -> list[Operation]:
    return [getattr(space, name) for space in (torch, functional, Tensor) if hasattr(space, name)]


FUNCTION_RULES: dict[Operation, Rule] = {}
for _rule, _names in _OPERATIONS.items():
    for _name in _names.split():
        FUNCTION_RULES.update(dict.fromkeys(_spellings(_name), _rule))
        for _function in _spellings(f"{_name}_"):
            FUNCTION_RULES[_function] = rules.InPlace(_rule, _spellings(_name)[0])


def _key(module_class: type) -> str:
    """Modules are known by their `forward`, so a subclass shares a rule until it computes something else."""
    owner = next(base for base in module_class.__mro__ if "forward" in vars(base))
    return f"{owner.__module__}.{owner.__qualname__}"


# An activation module is one operation: the tanh inside a written-out GELU is not an activation of its own.
_ACTIVATIONS = [entry[0] if isinstance(entry, tuple) else entry for entry in ACT2CLS.values()]
MODULE_RULES: dict[str | type, Rule] = {_key(x): rules.activation for x in _ACTIVATIONS if isinstance(x, type)}
del MODULE_RULES["transformers.activations.LinearActivation"]
MODULE_RULES["transformers.models.bloom.modeling_bloom.BloomGelu"] = rules.activation
MODULE_RULES |= dict.fromkeys(quantised.LAYERS, rules.linear)

_NAMED_RULES: dict[str, Rule] = {"activation": rules.activation, "linear": rules.linear, "constant": rules.constant}
_LINEAR_IN_PLACE = frozenset(
    "add_ sub_ neg_ copy_ fill_ zero_ masked_fill_ masked_scatter_ index_put_ index_add_ index_copy_ scatter_ "  # noqa: SIM905
    "scatter_add_ squeeze_ unsqueeze_ transpose_ requires_grad_".split()
)


def register_rule(target: type[nn.Module] | Operation, rule: str | Rule = "activation") -> None:
    """Tell `lrp` and `attnlrp` how relevance passes a module class or a torch function.

    Args:
        target: a subclass of `torch.nn.Module`, or a function such as `torch.sin`.
        rule: "activation" for an element-wise function, "linear" to keep its gradient, "constant" to stop it, or a
            function `rule(method, operation, *args, **kwargs)` that returns the value of `operation(*args, **kwargs)`
            with the gradient that LRP should follow.

    Raises:
        InputError: there is no rule of that name, or `target` is neither a module class nor a torch function.

    Example:
        >>> import torch
        >>> class Snake(torch.nn.Module):
        ...     def forward(self, x):
        ...         return x + torch.sin(x) ** 2
        >>> explain = pipeline("contrastive-attribution")
        >>> explain.model.classifier = torch.nn.Sequential(Snake(), explain.model.classifier)
        >>> hf_contrastive.register_rule(Snake, "activation")  # without it, a MissingRuleError
        >>> explain("A dull plot.")["words"]
        ['A', 'dull', 'plot', '.']
    """
    if isinstance(rule, str):
        if rule not in _NAMED_RULES:
            raise InputError(f"There is no rule {rule!r}. Pass one of {', '.join(_NAMED_RULES)}, or a function.")
        chosen = _NAMED_RULES[rule]
    else:
        chosen = partial(_audited, rule)
    if isinstance(target, type) and issubclass(target, nn.Module):
        MODULE_RULES[target] = chosen
    elif callable(target) and _is_interceptable(target):
        FUNCTION_RULES.update(dict.fromkeys([target, *_spellings(target.__name__)], chosen))
    else:
        raise InputError(
            f"A rule applies to a torch function or a torch.nn.Module class, and {target!r} is neither. "
            "Register the class of the module that calls it."
        )


def _is_interceptable(function: Operation) -> bool:
    return any(function in group for group in torch.overrides.get_overridable_functions().values())


def _audited(
    rule: Rule, method: str, operation: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    inputs = nodes_of((args, kwargs))
    return mark_audited(rule(method, operation, *args, **kwargs), inputs)


def _module_rule(module_class: type[nn.Module]) -> Rule | None:
    for base in module_class.__mro__:
        if base in MODULE_RULES:
            return MODULE_RULES[base]
        if "forward" in vars(base):
            break
    return MODULE_RULES.get(_key(module_class))


class Relevance(Recording):
    """Within this context, this thread's gradients through the shadow model follow the rules of `method`."""

    def __init__(self, shadow: nn.Module, method: str, substitutes: Mapping[Rule, Rule] | None = None) -> None:
        """`substitutes` has rules that take the place of others."""
        super().__init__()
        self.method = method
        self.substitutes = substitutes or {}
        self.inside_module_rule = False
        apply_scan_rules(shadow)
        for module in shadow.modules():
            if rule := _module_rule(type(module)):
                module.forward = partial(self._apply_to_module, self.substitutes.get(rule, rule), module.forward)

    def _apply_to_module(
        self, rule: Rule, forward: Callable[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result:
        if self.inside_module_rule or not any(True for _ in tensors_in((args, kwargs))):
            return forward(*args, **kwargs)
        self.inside_module_rule = True
        try:
            return rule(self.method, forward, *args, **kwargs)
        finally:
            self.inside_module_rule = False

    def run(self, operation: Operation, args: tuple[Argument, ...], kwargs: dict[str, Argument]) -> Argument:
        if self.inside_module_rule:
            return operation(*args, **kwargs)
        rule = FUNCTION_RULES.get(operation)
        if rule and torch.is_grad_enabled() and any(True for _ in tensors_in((args, kwargs))):
            return self.substitutes.get(rule, rule)(self.method, operation, *args, **kwargs)
        result = super().run(operation, args, kwargs)
        if args and result is args[0] and isinstance(result, Tensor):
            _flag_hidden_operation(operation, result)
        return result


def _flag_hidden_operation(function: Operation, result: Tensor) -> None:
    """Autograd files any in-place change to a view as `CopySlices`. Leave the audit a note of what it was."""
    name = getattr(function, "__name__", "")
    mutates = (name.endswith("_") and not name.endswith("__")) or name == "__ipow__"
    if mutates and name not in _LINEAR_IN_PLACE and (base := view_base(result)) is not None and base.grad_fn:
        notes(base.grad_fn)["in_place_operation"] = name
