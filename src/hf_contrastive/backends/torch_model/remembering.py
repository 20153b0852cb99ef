"""A runner that keeps its passes, so that a new target or foil needs only a backward pass, or none."""

from collections.abc import Hashable, Sequence

from torch import Tensor

from hf_contrastive.backends.tensors import tensor_checksum
from hf_contrastive.backends.torch_model.runner import Runner
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.backend import Scoring
from hf_contrastive.json_types import JsonValue
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.runtime.shadow import reuse_model_copy
from hf_contrastive.runtime.wrappers import adapter_settings

MAX_OUTPUT_BYTES = 2**28
MAX_TRACES = 2  # each holds all the activations of a pass


class RememberingRunner(Runner):
    """It forgets everything when weights or adapters change. Points on an integral's path are never kept."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner.head)
        self.ignores_padding = runner.ignores_padding
        self.continues_from_cache = False  # as such passes would not be kept
        self._outputs: dict[tuple[Row, ...], Tensor] = {}
        self._output_bytes = 0
        self._traces: dict[Hashable, Trace] = {}  # the least recently used comes first
        self._model_state: list[JsonValue] = []

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        self._forget_if_model_changed()
        if (output := self._outputs.get(tuple(rows))) is None:
            output = super().outputs(rows)
            if self._output_bytes + output.untyped_storage().nbytes() <= MAX_OUTPUT_BYTES:
                self._output_bytes += output.untyped_storage().nbytes()
                self._outputs[tuple(rows)] = output
        return output

    def trace(self, rows: Sequence[Row], scoring: Scoring) -> Trace:
        if rows[0].blend:
            return super().trace(rows, scoring)
        self._forget_if_model_changed()
        key = tuple(rows), scoring.rules, scoring.place, scoring.recompute
        if (trace := self._traces.pop(key, None)) is None:
            if len(self._traces) == MAX_TRACES:
                del self._traces[next(iter(self._traces))]
            with reuse_model_copy({}):  # a copy of its own, as a later pass would reset a shared one
                trace = super().trace(rows, scoring)
            trace.keeps_graph = True
        self._traces[key] = trace
        return trace

    def _forget_if_model_changed(self) -> None:
        state = [*map(tensor_checksum, self.head.model.parameters()), *adapter_settings(self.head.model)]
        if state != self._model_state:
            self._model_state = state
            self._outputs, self._output_bytes, self._traces = {}, 0, {}
