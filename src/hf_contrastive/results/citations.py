"""The result of tracing an answer's claims to the documents."""

import os

from hf_contrastive.result_types import CitationsFields


class Citations(CitationsFields):
    """For each claim of an answer, the passages that the model drew on, or that there are none.

    It is a dict of plain values whose keys are also typed attributes, and it draws itself in a notebook.
    `Citations(json.loads(line))` restores a stored one.

    Attributes:
        text: the question, or for a chat its last message from the user.
        answer: the answer whose claims were traced.
        claims: for each, its `text`, its `offsets` in the answer, its `verdict` ("sourced", "partly" or "unsourced"),
            its `support` from 0 to 1, its `unsourced_words` with their `unsourced_offsets`, and its `sources`. A source
            has a `segment`, which counts the documents from 1, its `offsets` and `text` there, and a `score`.
        documents: the documents, as they were passed.
        unused_documents: the numbers, from 0, of the documents that are no claim's source.
        own_answer: whether this model wrote the answer just now. If not, the verdicts say what it would draw on.
        answer_truncated: whether `max_new_tokens` cut the model's own answer.
        messages: the chat, as it was passed.
        method: what proposed the sources.
        unit: what a passage is, such as `sentence`.
        reference: with a reference answer, its `text`, its `sources`, and the `outcome`: "failed retrieval",
            "ignored", "used" or "unclear". `missing_words` are its key words, if the answer has none of them. Pass
            the reference answer under the input's key `reference`.
        model: the name that pages show. It is no key, and plays no part in equality.

    Example:
        >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> cited = explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito. Go there.")
        >>> [claim["text"] for claim in cited.claims]
        ['In Quito.', 'Go there.']
    """

    def markdown(self) -> str:
        """Write the answer with a mark such as [1] after each claim, and the passages below.

        Returns:
            Markdown, in which the answer and the passages are plain text.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
            >>> explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito.").markdown()[:11]
            'In Quito. ['
        """
        from hf_contrastive.display.citations import markdown

        return markdown(self)

    def to_html(self) -> str:
        """Draw a page that needs no network, on which a claim leads to its passages and back.

        Returns:
            A whole HTML document.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
            >>> explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito.").to_html()[:15]
            '<!doctype html>'
        """
        from hf_contrastive.display.citations import page

        return page(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, the Markdown or the result to a file. A file of that name is replaced.

        Args:
            path: ends in .html, .md, .json or .jsonl.

        Raises:
            InputError: for another suffix.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
            >>> explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito.").save("cited.md")
        """
        from hf_contrastive.display.saving import save

        save(self, path)

    def _repr_html_(self) -> str:
        from hf_contrastive.display.citations import fragment

        return fragment(self)
