"""What the heads of generative torch models share: the logits at the end of a row, and generating."""

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.heads.base import Head, Q, is_named
from hf_contrastive.heads.prompting import PromptPreparer
from hf_contrastive.inputs.rows import Row
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.limits import decoder_start
from hf_contrastive.runtime.shadow import shadow_of
from hf_contrastive.text.labels import Label, Vocabulary


class LanguageModel(PromptPreparer[Q], Head[Q]):
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        Head.__init__(self, model, tokenizer)
        self.continues = not model.config.is_encoder_decoder
        self.vocabulary = Vocabulary(tokenizer, model.config, continues=self.continues)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        generates = hasattr(model, "can_generate") and model.can_generate() and model.main_input_name == "input_ids"
        return generates and not is_named(model, "ForSequenceClassification", "ForMaskedLM")

    def decoder_start(self) -> Label:
        return () if self.continues else decoder_start(self.model)

    def output(self, batch: Batch) -> Tensor:
        """[rows, steps, vocabulary], where the last step is each row's end."""
        ends = torch.tensor([len(row.decoder or row.ids) for row in batch.rows])
        steps = max(row.steps for row in batch.rows)
        return batch.logits_at((ends[:, None] + torch.arange(-steps, 0)).clamp_min(0))

    @torch.no_grad()
    def generate(self, row: Row, count: int) -> Label:
        batch = Batch(shadow_of(self.model), [row])
        inputs = {name: batch.inputs[name] for name in ("input_ids", "attention_mask")}
        # Nothing else of the checkpoint's settings: a penalty or a stop string would change what is chosen.
        kept = ("bos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id")
        tokens = {name: getattr(self.model.generation_config, name) for name in kept}
        tokens["eos_token_id"] = self.end_tokens() or None
        batch.shadow.generation_config = GenerationConfig(**tokens, use_cache=True)
        forced = max(len(row.decoder) - 1, 0)
        generated = batch.shadow.generate(**inputs, max_new_tokens=count + forced)  # type: ignore[operator]
        return tuple(generated[0, len(row.decoder or row.ids) :].tolist())

    def end_tokens(self) -> list[int]:
        """Many a chat model's generation config lists only its base model's."""
        listed = self.model.generation_config.eos_token_id
        tokens = [*(listed if isinstance(listed, list) else [listed]), *super().end_tokens()]
        return list(dict.fromkeys(token for token in tokens if token is not None))
