"""The fields that a kind of model needs, and the input that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.explainer import Explainer
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import DELETING_METHODS, kinds
from hf_contrastive.serving.limits import FieldError, checked_size
from hf_contrastive.text.examples import Input
from hf_contrastive.text.labels import entailment_id

Values = Mapping[str, str]  # by field


@dataclass(frozen=True)
class Field:
    label: str
    hint: str = ""
    lines: int = 1
    is_folded: bool = False  # among the options
    choices: tuple[Any, ...] = ()  # each a text, or a name and a value


CHAT, CONTINUE = "as a chat", "as a text to continue"
_METHODS = ("lrp", "attnlrp", "gradient_x_input", "gradient_norm", "integrated_gradients")
_BIOGRAPHY = "Maren coordinates bedside care on a cardiac ward, where she mentors new graduates."


class Form:
    def __init__(self, explain: Explainer, others: Sequence[Explainer] = ()) -> None:
        """`others` read the same input."""
        options = explain.options()
        self.head = head = explain.head({}, options)
        tokenizer = getattr(head, "tokenizer", None)
        self.classes = head.label_names(options) or []
        if len(self.classes) == 1:  # one score, by which it may rank passages
            head = explain.head({"choices": []}, options)
        self.method = options.method
        self._centers = "center" in head.options and explain.backend.has_gradients and not options.center
        self.has_chat = head.generates and bool(getattr(tokenizer, "chat_template", None)) and not options.template
        self.mask = getattr(tokenizer, "mask_token", None) if head.has_vocabulary and not head.generates else None
        self.fields = {"text": Field("Prompt" if head.generates else "Text", "Shift+Enter explains it", 3)}
        if "context" in head.keys:
            self.fields = {"text": Field("Question"), "context": Field("Passage", "the text that holds the answer", 4)}
        elif "choices" in head.keys:
            self.fields["choices"] = Field("Passages or choices to rank", "one on each line", 3)
        elif "at" in head.keys:
            self.fields["at"] = Field("Word to explain", "if left empty, the entities that the model finds")
        elif self.mask:
            self.fields["text"] = Field("Text", f"with {self.mask} for the word to explain", 3)
        elif not head.generates:
            reads_pairs = entailment_id(self.classes) is not None or "{text_pair}" in (options.template or "")
            self.fields["text_pair"] = Field("Second text", "for a model that reads pairs", 2, not reads_pairs)
        self.sends_chat = self.has_chat and all(Form(other).has_chat for other in others)
        if self.has_chat:
            self.fields["mode"] = Field(
                "Send the prompt", is_folded=True, choices=(CHAT, CONTINUE)[:: 1 if self.sends_chat else -1]
            )
            self.fields["system"] = Field("System message", "for a chat", 2, True)
        if head.has_vocabulary or entailment_id(self.classes) is not None:
            self.fields["labels"] = Field("Labels to choose among", "with commas between them", is_folded=True)
        if head.has_vocabulary or "context" in head.keys:
            spacing = ", with any space before it" * head.generates
            self.fields["target"] = Field("Target", f"the answer to explain{spacing}", is_folded=True)
            self.fields["foil"] = Field("Foil", f"the answer to set it against{spacing}", is_folded=True)
        methods = dict.fromkeys([self.method, *_METHODS * explain.backend.has_gradients, *DELETING_METHODS])
        self.fields["method"] = Field(
            "Method",
            "how words are scored; the last three only delete words, and are slower",
            is_folded=True,
            choices=tuple(methods),
        )

    def checked(self, values: Mapping[str, JsonValue]) -> dict[str, str]:
        checked = {name: checked_size(name, values.get(name)) for name in self.fields}
        for name, field in self.fields.items():
            if field.choices and checked[name] not in field.choices:
                raise FieldError(name, f"Choose one of {', '.join(field.choices)}.")
        return checked

    def input_of(self, values: Values) -> Input:
        input_: dict[str, JsonValue] = {"text": values["text"]}
        if values.get("mode") == CHAT:
            said = [("system", values["system"])] * bool(values["system"].strip()) + [("user", values["text"])]
            input_ = {"messages": [{"role": role, "content": content} for role, content in said]}
        elif values.get("system", "").strip():
            raise FieldError("system", "Only a chat has a system message. Empty it, or send the prompt as a chat.")
        input_ |= {name: values[name] for name in ("text_pair", "context", "at") if values.get(name, "").strip()}
        if values.get("choices", "").strip():
            input_["choices"] = [line for line in values["choices"].splitlines() if line.strip()]
        return input_

    def options_of(self, values: Values) -> dict[str, JsonValue]:
        options: dict[str, JsonValue] = {"method": values["method"]} if values["method"] != self.method else {}
        if self._centers:  # or the views of the target and the foil would show mostly what all tokens share
            options["center"] = True
        if values.get("labels", "").strip():
            options["labels"] = list(kinds.comma_separated(values["labels"]))
        return options

    def values_of(self, input_: Input, options: Mapping[str, Any] | None = None) -> dict[str, str]:
        """The fields that hold an input."""
        values = {name: str(input_.get(name) or "") for name in ("text", "text_pair", "context")}
        values |= {"choices": "\n".join(input_.get("choices") or ()), "system": "", "mode": CONTINUE}
        values["at"] = at if isinstance(at := input_.get("at"), str) else ""
        if options is not None:
            values |= {"method": options.get("method", self.method), "labels": ",".join(options.get("labels", ()))}
            values |= {"target": "", "foil": ""}  # they were typed for another text
        if messages := input_.get("messages"):
            said = {message["role"]: str(message.get("content") or "") for message in messages}
            values |= {"text": said.get("user", ""), "system": said.get("system", ""), "mode": CHAT}
        return {name: value for name, value in values.items() if name in self.fields}

    def blank(self) -> dict[str, str]:
        return {name: field.choices[0] if field.choices else "" for name, field in self.fields.items()}

    def examples(self) -> list[dict[str, str]]:
        if "context" in self.fields:
            return [{"text": "Who does Maren mentor?", "context": _BIOGRAPHY}]
        if "choices" in self.fields:
            return [{"text": "Where does Maren work?", "choices": f"{_BIOGRAPHY}\nThe bakery opens at six."}]
        if "at" in self.fields:
            return [{"text": "Maren left Oslo to work for Unicef."}]
        if self.mask:
            return [{"text": f"The {self.mask} changed the patient's bandage."}]
        if self.head.generates:
            return [{"text": "What is the capital of Norway?" if self.sends_chat else "The keys to the cabinet"}]
        if not self.fields["text_pair"].is_folded:
            return [{"text": _BIOGRAPHY, "text_pair": "Maren works in a hospital."}]
        if {name.lower() for name in self.classes} >= {"positive", "negative"}:
            texts = "A dull plot, but lovely music.", "I did not expect to enjoy it.", "The ending is far from perfect."
            return [{"text": text} for text in texts]
        return [{"text": _BIOGRAPHY}]
