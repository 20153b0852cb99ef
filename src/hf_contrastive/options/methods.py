"""What each method declares about itself. It stands apart from the methods, so that results are drawn without torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MethodProperties:
    signed: bool = True  # a negative score speaks against the target
    needs_gradients: bool = False


# `register_method` adds to this.
known_methods = {
    "lrp": MethodProperties(needs_gradients=True),
    "attnlrp": MethodProperties(needs_gradients=True),
    "gradient_x_input": MethodProperties(needs_gradients=True),
    "gradient_norm": MethodProperties(signed=False, needs_gradients=True),
    "erasure": MethodProperties(),
    "integrated_gradients": MethodProperties(needs_gradients=True),
    "shapley": MethodProperties(),
    "lime": MethodProperties(),
}
METHOD_NAMES = tuple(known_methods)  # the built-in ones
DELETING_METHODS = tuple(name for name, properties in known_methods.items() if not properties.needs_gradients)


def method_properties(name: str) -> MethodProperties:
    """A stored result may name a method that is not registered here. It gets the defaults."""
    return known_methods.get(name) or MethodProperties()
