"""The values that options take."""

VIEWS = ("target", "foil", "contrastive")
POOLINGS = ("sum", "max", "mean", "absmax")
CHAT_KEYS = ("tools", "documents", "enable_thinking", "chat_template_kwargs")  # of an input, beside `messages`
WHOLE_ANSWERS = ("whole", "mean")  # a side is the sum over the answer's tokens, or their mean
ANSWERS = ("first_token", *WHOLE_ANSWERS)
UNITS = ("word", "sentence", "line", "paragraph", "message", "document", "token")
PASSAGE_UNITS = ("sentence", "line", "paragraph", "document")  # those that `cite` takes; the first is its default
CITING_OPTIONS = (
    *("target", "documents", "method", "unit", "template", "language", "max_new_tokens", "max_length", "batch_size"),
    *("recompute", "steps", "tools", "chat_template_kwargs", "chat_date"),
)
COMPONENT_OPTIONS = (
    *("target", "foil", "labels", "template", "truncation", "max_length", "batch_size", "seed", "at", "context"),
    *("tools", "chat_template_kwargs", "chat_date"),
)
SERVING_OPTIONS = ("method", "labels", "template", "hypothesis_template", "max_length", "center", "editor")
PLAIN_GRADIENT = "gradient_x_input"
COMPONENT_METHODS = (PLAIN_GRADIENT, "relp", "attnlrp", "lrp")
METHOD_WITH_BASELINE, METHOD_WITHOUT_BASELINE = "relp", "attnlrp"  # docs/evidence/components.md says why
MEASURED_PROMPTS = 16
DEFAULT_EDITOR, NO_EDITOR = "distilbert/distilroberta-base", "none"
# Those for which sentencex has rules of their own. It takes any other code for a related language, or for English.
LANGUAGES = tuple(
    "am ar bg bn ca da de el en es fi fr gu hi hy it ja kk kn ml mr my nl pa pl pt ru sk ta te uk".split()  # noqa: SIM905
)

Given = str | int | tuple[int, int] | None  # a target or foil as the user names it


class DefaultViews(tuple[str, ...]):
    """Views that the user did not ask for, so an input that has other views may give those."""


class DefaultDate(str):
    """A `chat_date` that the user did not ask for. Stored work of another day is still this work."""
