"""What we are compared with, written to be fast: sorted batches, frozen weights, and logits at one position only."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from captum.attr import InputXGradient
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Baseline:
    def __init__(self, explain: Any) -> None:
        self.model, self.tokenizer = explain.model.eval().requires_grad_(False), explain.tokenizer
        if self.model.config.pad_token_id is None:
            self.model.config.pad_token_id = 0

    def forward(self, texts: Sequence[str], batch_size: int = 8) -> list[list[int]]:
        """Each text's two best classes or tokens, shortest text first."""
        with torch.inference_mode():
            found = [self._logits(*batch) for batch in self._batches(texts, batch_size)]
        return torch.cat([logits.topk(2).indices for logits in found]).tolist()

    def captum(self, texts: Sequence[str], contrasts: list[list[int]], batch_size: int, views: int = 3) -> None:
        """Gradient x Input. Two calls give three views, as the contrast is their difference."""
        method, columns = InputXGradient(self._logits), torch.tensor(contrasts, device=self.model.device)
        for (embeddings, mask), own in zip(self._batches(texts, batch_size), columns.split(batch_size), strict=True):
            for side in range(min(views, 2)):
                method.attribute(embeddings.requires_grad_(), own[:, side].tolist(), mask).sum(-1).tolist()

    def _batches(self, texts: Sequence[str], size: int) -> Iterator[tuple[Tensor, Tensor]]:
        rows = sorted(map(torch.tensor, self.tokenizer(list(texts))["input_ids"]), key=len)
        for start in range(0, len(rows), size):
            ids = pad_sequence(rows[start : start + size], batch_first=True).to(self.model.device)
            mask = pad_sequence([torch.ones_like(row) for row in rows[start : start + size]], batch_first=True)
            yield self.model.get_input_embeddings()(ids), mask.to(self.model.device)

    def _logits(self, embeddings: Tensor, mask: Tensor) -> Tensor:
        model, inputs = self.model, {"inputs_embeds": embeddings, "attention_mask": mask}
        if not model.can_generate():
            return model(**inputs).logits
        if model.config.is_encoder_decoder:
            start = torch.full_like(mask[:, :1], model.config.decoder_start_token_id)
            return model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0]
        states = model.base_model(**inputs, use_cache=False).last_hidden_state
        return model.lm_head(states[torch.arange(len(mask), device=mask.device), mask.sum(1) - 1])
