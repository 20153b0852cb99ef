"""Results that releases 1 and 2 could get wrong, and that a run which one of them began may therefore hold."""

from collections.abc import Mapping

from hf_contrastive.data.table import column_key
from hf_contrastive.heads.answer_spans import AnswerSpans
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.token_classifier import TokenClassifier
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import Options


def corrections(head: BaseHead, options: Options, columns: Mapping[str, str | None]) -> list[str]:
    """What those releases did otherwise in a run like this one. `columns` has the input's column for each key."""
    has_chats = any(columns.get(key) or getattr(options, key, None) is not None for key in ("documents", "tools"))
    has_chats = has_chats or column_key(columns["text"] or "") == "messages"
    applies = {
        "scored a target at the start of a model's reasoning, left reasoning unscored, and dropped the chat template "
        "for an empty list of documents": has_chats and isinstance(head, Head) and bool(head.tokenizer.chat_template),
        'never gave "no answer", and ended no answer at an apostrophe': isinstance(head, AnswerSpans),
        "found no entity beside an apostrophe": isinstance(head, TokenClassifier),
        "did not split sentences at Markdown's rows and headings, or after inch marks": options.unit == "sentence",
    }
    return [correction for correction, is_relevant in applies.items() if is_relevant]
