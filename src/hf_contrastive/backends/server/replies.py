"""The parts of servers' replies that are read. Every other field is passed over."""

from pydantic import BaseModel, JsonValue


class ModelCard(BaseModel):
    id: str
    root: str | None = None  # these two from vLLM
    max_model_len: int | None = None
    meta: dict[str, JsonValue] | None = None  # from llama.cpp

    @property
    def window(self) -> int | None:
        size = self.max_model_len or (self.meta or {}).get("n_ctx")
        return size if isinstance(size, int) else None


class ModelList(BaseModel):
    data: list[ModelCard]


class Alternative(BaseModel):
    token: str
    logprob: float
    id: int | None = None  # from llama.cpp


class Step(Alternative):
    top_logprobs: list[Alternative] = []


class LogProbabilities(BaseModel):
    content: list[Step] | None = None  # of a chat, and of llama.cpp's completions
    tokens: list[str] = []  # these three of other completions
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[str, float] | None] | None = None


class Choice(BaseModel):
    text: str = ""
    token_ids: list[int] | None = None  # from vLLM
    finish_reason: str | None = None
    logprobs: LogProbabilities | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None


class Completion(BaseModel):
    choices: tuple[Choice]
    usage: Usage | None = None

    @property
    def logprobs(self) -> LogProbabilities:
        return self.choices[0].logprobs or LogProbabilities()
