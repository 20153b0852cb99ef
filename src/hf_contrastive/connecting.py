"""`hf_contrastive.connect`: a language model behind a server, as an explainer."""

import copy
import os
import warnings
from functools import partial
from importlib.util import find_spec

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.explainer import Explainer
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import checked_count, checked_options

TokenizerSource = str | os.PathLike[str] | PreTrainedTokenizerBase


def connect(
    url: str,
    model: str | None = None,
    *,
    tokenizer: TokenizerSource | None = None,
    api_key: str | None = None,
    concurrency: int = 8,
    timeout: float = 120,
    version: str | None = None,
    **options: JsonValue,
) -> Explainer:
    """Explain a language model that runs in vLLM, in llama.cpp, or behind a chat API with log-probabilities.

    It needs the extra `server`. A few trial requests find out what the server can do. If it can score given tokens,
    all of a language model's inputs work, and `cite`. If not, target and foil must be one token each.

    Args:
        url: The base of the server's OpenAI-style API, such as `http://127.0.0.1:8080/v1`.
        model: The server's name for the model. It is needed only if the server has several.
        tokenizer: The model's tokenizer, or its Hub name or folder. By default, `model` is taken for that name.
            With neither, only the chat API is used.
        api_key: By default, the environment's `OPENAI_API_KEY`, if that is set. It is never stored or shown.
        concurrency: The most requests that are under way at once.
        timeout: The seconds to wait for one answer.
        version: Your name for this state of the model. Stored work is found by it and by the server's name for the
            model, so change it whenever the weights change under that name.
        **options: Defaults for the explainer's calls: any field of `options.Options`.

    Returns:
        An explainer that takes the pipeline's call, and goes wherever a pipeline goes. Its methods are `erasure`, which
            is the default, `lime` and `shapley`. Its results' `logits` are log-probabilities.

    Raises:
        ServerError: The server cannot be reached, refuses the key, or gives no log-probabilities.
        InputError: The tokenizer is not the server's, or the server has no such model.

    Example:
        >>> explain = hf_contrastive.connect(url, tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> explain("The capital of France is", target=" Paris", foil=" Rome")["method"]
        'erasure'
    """
    checked_options(options)
    if not (isinstance(timeout, (int, float)) and timeout > 0):
        raise InputError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    if not find_spec("openai"):
        raise InputError('A server is reached through the `openai` package. Install the extra: pip install ".[server]"')
    from hf_contrastive.backends.server.chat import ChatBackend
    from hf_contrastive.backends.server.client import Client
    from hf_contrastive.backends.server.detection import backend_for, model_card

    client = Client(url, api_key, checked_count("concurrency", concurrency), timeout)
    source = model if tokenizer is None else tokenizer
    backend = backend_for(
        client, model_card(client, model), None if source is None else partial(_loaded, source), version
    )
    if tokenizer is not None and isinstance(backend, ChatBackend):
        warnings.warn(
            "This server cannot score a given text, so the tokenizer is not used, and labels must be one token each."
            + " If it is vLLM or llama.cpp, end the URL in /v1." * (not client.url.endswith("/v1")),
            stacklevel=2,
        )
    explain = Explainer(backend, **options)
    explain.options()  # a mistake shows now, and not at the first call
    return explain


def _loaded(source: TokenizerSource) -> PreTrainedTokenizerBase:
    """A private copy, as calling a tokenizer resets its truncation and padding."""
    tokenizer = copy.deepcopy(source)
    if isinstance(source, (str, os.PathLike)):
        try:
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not load the tokenizer {str(source)!r}: {str(error).strip().splitlines()[0]}\nPass the Hub "
                "name or the folder of the server's model as tokenizer= (--tokenizer)."
            ) from error
    if not (isinstance(tokenizer, PreTrainedTokenizerBase) and getattr(tokenizer, "is_fast", False)):
        raise UnsupportedModelError(
            "Scores are put on words by character offsets. Pass a tokenizer with a tokenizer.json."
        )
    return tokenizer
