"""Which of a backend's heads reads an input, and whether the backend can honour the options."""

from collections.abc import Sequence

from hf_contrastive.errors import InputError
from hf_contrastive.interfaces.backend import Backend, no_gradients_message
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import Options, declared_options, method_properties
from hf_contrastive.text.examples import Input


def head_for(backend: Backend, input_: Input, options: Options) -> BaseHead:
    for head in backend.heads:
        if head.takes(input_, options):
            return head
    raise InputError(f"This model reads {backend.heads[-1].reads}, which this input is not.")


def check_backend_takes(backend: Backend, options: Options) -> None:
    if method_properties(options.method).needs_gradients and not backend.has_gradients:
        raise InputError(no_gradients_message(options.method))
    for name in backend.unsupported_options:
        if getattr(options, name) != getattr(Options, name):
            raise InputError(f"This model reads {backend.heads[-1].reads}, and has no use for `{name}`. Leave it out.")


def check_heads_take(heads: Sequence[BaseHead], options: Options) -> None:
    """An option that is only for some kinds of model must be taken by one of these heads."""
    for name, declaration in declared_options().items():
        if not declaration.only_for or getattr(options, name) == getattr(Options, name):
            continue
        if any(name in (*head.keys, *head.options) for head in heads):
            continue
        users = declaration.only_for
        if heads[-1].generates and name in ("focus", "max_new_tokens"):
            raise InputError(f'`{name}` is for {users}. Pass answer="whole" (--answer whole) with it.')
        raise InputError(f"`{name}` is for {users}, and this model reads {heads[-1].reads}. Leave it out.")
