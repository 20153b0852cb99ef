"""The errors that users are meant to read. Each message names the cause and the cure."""


class InputError(ValueError):
    """A text, label, option or file cannot be used as given."""


class UnsupportedModelError(ValueError):
    """The model or its tokenizer cannot be explained correctly."""


class MissingRuleError(UnsupportedModelError):
    """The model holds a non-linear operation that has no LRP rule."""


class ServerError(RuntimeError):
    """A model's server cannot be used: it is down, slow, out of quota, or does not do what it is asked."""


class TruncationWarning(UserWarning):
    """A text was cut to fit the model."""


class MisleadingWarning(UserWarning):
    """An explanation is computed as asked, but is likely to be misread. Its `cautions` hold the same message."""


class Cancelled(Exception):
    """`Monitor.cancel` stopped the call."""
