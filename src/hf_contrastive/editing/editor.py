"""A masked language model that proposes words for a place in a text, and says how well a passage reads."""

import copy
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import regex
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from hf_contrastive import monitoring
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import folded
from hf_contrastive.weights import quietly, random_weights

if TYPE_CHECKING:
    from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

EditorSource: TypeAlias = "str | os.PathLike[str] | Pipeline"

CONTEXT = 40  # tokens that it reads on each side of a place, so a text of any length is edited in windows
CHARACTERS_PER_TOKEN = 12  # at most, nearly always
NEIGHBOURS = 2  # tokens on each side of a change, by which its fluency is judged
LOOKED_AT = 10  # tokens for each word that is wanted, as many are parts of words
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
_CURE = "Pass one such as distilbert/distilroberta-base, or editor=None (--editor none) to delete words only."


class Place(NamedTuple):
    """Characters of a text. Where a word was deleted, there are none."""

    text: str
    start: int
    end: int


class _Window(NamedTuple):
    before: list[int]
    inside: list[int]
    after: list[int]


class Editor:
    """It owns the model and the tokenizer that it is given. `load_editor` makes one."""

    def __init__(self, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> None:
        if not type(model).__name__.endswith(("ForMaskedLM", "WithLMHeadModel")) or tokenizer.mask_token_id is None:
            raise InputError(f"The editor is a {type(model).__name__}, and no masked language model. {_CURE}")
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"The editor has no tokenizer with a vocabulary and character offsets. {_CURE}")
        self._model, self._tokenizer = model.eval(), tokenizer
        alone = tokenizer.encode(tokenizer.mask_token)
        middle = alone.index(tokenizer.mask_token_id)
        self._opening, self._closing = alone[:middle], alone[middle + 1 :]
        # Some families keep two positions for padding.
        limit = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512) - 2)
        self._room = min(2 * CONTEXT + 1, limit - len(alone) + 1)
        self._special = set(tokenizer.all_special_ids)
        self._anchor = tokenizer.encode("a", add_special_tokens=False)
        self._is_uncased = tokenizer.encode("A", add_special_tokens=False) == self._anchor
        self._positions = torch.zeros(0, dtype=torch.long)
        if (projection := model.get_output_embeddings()) is not None:
            projection.register_forward_pre_hook(self._at_masks)

    def proposals(self, place: Place, count: int) -> list[str]:
        """Other words for the one at this place, the likeliest first. Each is one token of the editor's."""
        before, inside, after = self._window(place)
        old = place.text[place.start : place.end]
        has_space = self._spelled(inside[0]).startswith(" ") if inside else True
        (chances,) = self._log_probabilities([(before, after)])
        words: dict[str, str] = {folded(old): old}
        for token in chances.topk(min(LOOKED_AT * count, len(chances))).indices.tolist():
            spelled = self._spelled(token)
            if token not in self._special and spelled.startswith(" ") == has_space and _WORD.fullmatch(spelled.strip()):
                words.setdefault(folded(spelled.strip()), spelled.strip())
            if len(words) > count:
                break
        return [_cased_like(old, word) if self._is_uncased else word for word in list(words.values())[1:]]

    def fluency(self, place: Place) -> float:
        """The mean log-probability of the tokens at and beside a place, each masked in turn (Salazar et al. 2020)."""
        before, inside, after = self._window(place)
        tokens = [*before, *inside, *after]
        masked = range(max(len(before) - NEIGHBOURS, 0), min(len(before) + len(inside) + NEIGHBOURS, len(tokens)))
        if not masked:
            return 0.0
        chances = self._log_probabilities([(tokens[:index], tokens[index + 1 :]) for index in masked])
        return chances[range(len(masked)), [tokens[index] for index in masked]].mean().item()

    def _window(self, place: Place) -> _Window:
        first = max(place.start - CHARACTERS_PER_TOKEN * CONTEXT, 0)
        passage = place.text[first : place.end + CHARACTERS_PER_TOKEN * CONTEXT]
        encoded = self._tokenizer(
            passage, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )
        window = _Window([], [], [])
        for token, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            is_before, is_after = first + end <= place.start, first + start >= place.end
            (window.before if is_before else window.after if is_after else window.inside).append(token)
        return window._replace(inside=window.inside[:CONTEXT])

    @torch.no_grad()
    def _log_probabilities(self, contexts: Sequence[tuple[list[int], list[int]]]) -> Tensor:
        """[contexts, vocabulary], for a mask between the tokens before and after."""
        monitoring.raise_if_cancelled()
        side, rows, positions = (self._room - 1) // 2, [], []
        for before, after in contexts:
            start = [*self._opening, *before[max(len(before) - side, 0) :]]
            rows.append(torch.tensor([*start, self._tokenizer.mask_token_id, *after[:side], *self._closing]))
            positions.append(len(start))
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=self._tokenizer.pad_token_id or 0)
        is_token = torch.arange(ids.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]
        device = self._model.device
        self._positions = torch.tensor(positions, device=device)
        logits = self._model(input_ids=ids.to(device), attention_mask=is_token.long().to(device)).logits
        if logits.shape[1] > 1:  # the model does not call its projection as a module
            (logits,) = self._at_masks(self._model, (logits,))
        return logits[:, 0, : len(self._tokenizer)].float().log_softmax(-1).cpu()

    def _at_masks(self, module: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor]:
        """Logits for the whole vocabulary at every position would cost as much as the rest of the model."""
        return (arguments[0][range(len(self._positions)), self._positions][:, None],)

    def _spelled(self, token: int) -> str:
        """With the space before it, if it starts a word."""
        anchor, both = self._tokenizer.batch_decode(
            [self._anchor, [*self._anchor, token]], clean_up_tokenization_spaces=False
        )
        return both.removeprefix(anchor)


def load_editor(source: EditorSource, device: torch.device) -> Editor:
    """From a Hub name or a folder, onto `device`; or from a copy of a fill-mask pipeline."""
    if isinstance(source, (str, os.PathLike)):
        model, tokenizer = _loaded(os.fspath(source))
        return Editor(nn.Module.to(model, device), tokenizer)
    if not isinstance(source, transformers.Pipeline) or source.tokenizer is None:
        raise InputError(
            "editor must be the name or folder of a masked language model, a fill-mask pipeline, or None, and not "
            f"{source!r:.60}."
        )
    return Editor(*copy.deepcopy((source.model, source.tokenizer)))


def _loaded(name: str) -> tuple["PreTrainedModel", "PreTrainedTokenizerBase"]:
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            raise InputError(f"The editor {name} is a {config.model_type}, and no masked language model. {_CURE}")
        with quietly():
            model, report = transformers.AutoModelForMaskedLM.from_pretrained(
                name,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise InputError(
            f"Could not load the editor {name!r}: {cause}\nIt must be a masked language model. {_CURE}"
        ) from error
    if random_weights(model, report):
        raise InputError(f"The editor {name} lacks the trained head of a masked language model. {_CURE}")
    return model, tokenizer


def _cased_like(old: str, new: str) -> str:
    if len(old) > 1 and old.isupper():
        return new.upper()
    return new.capitalize() if old.istitle() and old != "I" else new
