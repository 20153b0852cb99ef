"""Runs the `context-cite` package in an environment of its own. It reads one job a line, and answers with one line."""

import json
import sys
from collections import deque
from typing import Any
from unittest import mock

import torch
import transformers

with mock.patch("nltk.download"):  # it would fetch a sentence splitter, and the documents are sentences already
    from context_cite import ContextCiter
    from context_cite.context_partitioner import BaseContextPartitioner
    from context_cite.solver import LassoRegression
    from context_cite.utils import aggregate_logit_probs


class Documents(BaseContextPartitioner):
    def __init__(self, documents: list[str]) -> None:
        self.documents = documents
        super().__init__(self.get_context())

    @property
    def num_sources(self) -> int:
        return len(self.documents)

    def split_context(self) -> None:
        """They come split."""

    def get_source(self, index: int) -> str:
        return self.documents[index]

    def get_context(self, mask: Any = None) -> str:
        return "".join(f"{text}\n\n" for index, text in enumerate(self.documents) if mask is None or mask[index])


class Untimed:
    """The model's logits in a fraction of the time, for runs that only measure accuracy. It takes one prompt at a time.

    Many masks keep the same first documents, so the model goes on from the earlier prompt that begins most alike.
    """

    def __init__(self) -> None:
        self.device = model.device
        self._earlier: deque[tuple[list[int], Any]] = deque([([], None)], maxlen=128)  # a question's masks, twice

    def __call__(self, input_ids: torch.Tensor, labels: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        (ids,), positions = input_ids.tolist(), int((labels >= 0).sum()) + 1
        known, output = max(self._earlier, key=lambda earlier: shared_length(earlier[0], ids))
        if known != ids:
            start, cache = min(shared_length(known, ids), len(ids) - positions), transformers.DynamicCache()
            for layer, (keys, values, *_) in enumerate(output.past_key_values if start else ()):
                cache.update(keys[:, :, :start], values[:, :, :start], layer)
            output = model(input_ids[:, start:], past_key_values=cache, logits_to_keep=positions)
            self._earlier.append((ids, output))
        return output


def shared_length(first: list[int], second: list[int]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def citer_for(job: dict[str, Any]) -> ContextCiter:
    """With the prompt and prefill that `cite` has, and the given answer in place of a generated one."""
    documents = Documents(job["documents"])
    settings = {"num_ablations": job["ablations"], "batch_size": job["batch_size"], "partitioner": documents}
    runner = untimed if "fits" in job else model
    citer = ContextCiter(
        runner, tokenizer, documents.context, job["text"], prompt_template="{context}{query}", **settings
    )
    citer._cache["output"] = citer._get_prompt_ids(return_prompt=True)[1] + job["prefill"] + job["target"]
    return citer


def scores(job: dict[str, Any]) -> list[list[float]]:
    """For each of the job's `fits`. Its masks are seeded by their number, so the first n are those of a run with n."""
    citer = citer_for(job)
    answer = len(job["prefill"]), len(citer.response)
    if "fits" not in job:
        return [citer.get_attributions(*answer, verbose=False).tolist()]
    start, end = citer._indices_to_token_indices(*answer)
    outputs, masks = aggregate_logit_probs(citer._logit_probs[:, start:end]), citer._masks
    return [LassoRegression(alpha).fit(masks[:n], outputs[:n], end - start)[0].tolist() for n, alpha in job["fits"]]


name, device, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
# Most CPUs emulate the checkpoint's bfloat16, which would slow it several times.
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32" if device == "cpu" else "auto").to(
    device
)
tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
untimed = Untimed()
for line in sys.stdin:
    print(json.dumps(scores(json.loads(line))), flush=True)
