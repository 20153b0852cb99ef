"""What a model's config and tables allow."""

from torch import nn
from transformers import PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError


def position_limit(model: PreTrainedModel) -> int | None:
    """The most tokens that the model can place, if its config sets a limit."""
    config = model.config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not isinstance(limit, int) or limit <= 0:
        return None
    for name, module in model.named_modules():
        # RoBERTa and its kin count positions from the padding index on.
        if "position" in name and isinstance(module, nn.Embedding) and module.padding_idx is not None:
            return min(limit, module.num_embeddings - module.padding_idx - 1)
    return limit


def vocabulary_size(model: PreTrainedModel) -> int | None:
    """How many tokens have an embedding."""
    try:
        return getattr(model.get_input_embeddings(), "num_embeddings", None)
    except NotImplementedError:
        return None


def decoder_start(model: PreTrainedModel) -> tuple[int, ...]:
    """What `generate` puts before the first token that the model chooses."""
    generation = model.generation_config
    configured = getattr(model.config, "decoder_start_token_id", None)
    for start in (generation.decoder_start_token_id, configured, generation.bos_token_id):
        if start is not None:
            forced = generation.forced_bos_token_id
            return (start,) if forced is None else (start, forced)
    raise UnsupportedModelError("The decoder has no start token. Set `model.config.decoder_start_token_id`.")
