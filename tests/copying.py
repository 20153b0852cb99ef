"""A language model whose sources are known: it expects just the words that stand before it, in the prompt or answer."""

import string
from types import SimpleNamespace

import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from hf_contrastive import Explainer
from hf_contrastive.backends.server.backend import ScoringBackend
from hf_contrastive.backends.server.dialects import Dialect, Generated, Scored
from hf_contrastive.backends.server.replies import ModelCard

COMMON = "the is in a of it and at was".split()  # noqa: SIM905
OWN_ANSWER = "The summit is in Quito."
EXPECTED, USUAL, SURPRISING = -0.1, -1.0, -8.0
WINDOW = 2000


class Copying(Dialect):
    """A word in `needs` is expected only if those other words stand before it too."""

    def __init__(self, tokenizer, needs):
        super().__init__(SimpleNamespace(map=lambda ask, items: list(map(ask, items))), "copying")
        self.tokenizer, self.needs, self.prompts = tokenizer, needs, []

    def score(self, sequel):
        self.prompts.append(self.tokenizer.decode(sequel.prompt))
        words = [name.lower() for name in self.tokenizer.convert_ids_to_tokens([*sequel.prompt, *sequel.tokens])]
        words = [word.strip() for word in words]
        return [Scored(words[at], self._value(words[at], words[:at])) for at in range(len(sequel.prompt), len(words))]

    def _value(self, word, before):
        if word in COMMON or not word.isalnum():
            return USUAL
        return EXPECTED if {word, *self.needs.get(word, ())} <= set(before) else SURPRISING

    def generate(self, prompt, count):
        tokens = self.tokenizer.encode(OWN_ANSWER)
        return Generated(self.tokenizer.decode(tokens[:count]), (), count > len(tokens))

    def likeliest(self, prompt):
        raise NotImplementedError

    def requests(self, tokens):
        return 1


def explainer(*texts, needs=(), chat_template=None):
    """Each word of the texts is one token, with or without a space before it. Any other is spelled by its letters."""
    splitter = pre_tokenizers.Split(Regex(r" ?\w+| ?[^\w ]| "), "isolated")
    words = {piece.strip() for piece, _ in splitter.pre_tokenize_str(" ".join([*texts, OWN_ANSWER, *COMMON]))}
    names = dict.fromkeys(
        ["</s>", "<unk>", *string.printable, *(x + word for word in sorted(words) for x in ("", " "))]
    )
    vocabulary = {name: number for number, name in enumerate(filter(None, names))}
    backend = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>", ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="</s>", chat_template=chat_template
    )
    card = ModelCard(id="copying", max_model_len=WINDOW)
    return Explainer(ScoringBackend(Copying(tokenizer, dict(needs)), card, tokenizer, None))
