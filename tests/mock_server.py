"""A mock of two kinds of server, around a tiny random Llama. Neither is the real thing.

"vllm" follows the source of vLLM 0.36: `entrypoints/openai/completion/serving.py` and `protocol.py`. "chat" follows
the types in the `openai` package, and has no /completions.
"""

import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tiny
import torch

TEMPLATE = "{% for m in messages %}{{ m.role }}:{{ m.content }}</s>{% endfor %}{{ 'go:' if add_generation_prompt }}"
WINDOW = 128
NAME = "tiny"


@functools.cache
def served_model():
    """Every id of its vocabulary is a token, so whatever it writes can be read."""
    tokenizer = tiny.tokenizer("bare", chat_template=TEMPLATE)
    return tiny.model("llama", "causal", vocab_size=len(tokenizer), head_dim=8).cpu(), tokenizer


class Refusal(Exception):
    def __init__(self, status, message, headers=()):
        self.status, self.body, self.headers = status, {"error": {"message": message, "code": status}}, dict(headers)


class MockServer:
    """`before(path, body)` sees each request, and may change the body or raise a `Refusal`."""

    def __init__(self, kind, before=None):
        self.kind, self.before = kind, before
        self.model, self.tokenizer = served_model()
        self.requests, self.keys, self.models = [], set(), [NAME]
        self.under_way = self.most_at_once = 0
        self._counting, self._computing = threading.Lock(), threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, self))
        self._http.handle_error = lambda *_: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, body):
        with self._counting:
            self.requests.append(body)
            self.under_way += 1
            self.most_at_once = max(self.most_at_once, self.under_way)
        try:
            if self.before:
                self.before(path, body)
            routes = {"/v1/models": self._models, "/v1/chat/completions": self._chat}
            if not (
                route := (routes | ({"/v1/completions": self._completion} if self.kind == "vllm" else {})).get(path)
            ):
                raise Refusal(404, "Not Found")
            with self._computing, torch.no_grad():
                return route(body)
        finally:
            with self._counting:
                self.under_way -= 1

    def _models(self, _):
        more = {"root": "some/where", "max_model_len": WINDOW} if self.kind == "vllm" else {}
        return {"object": "list", "data": [{"id": name, "object": "model", **more} for name in self.models]}

    def _table(self, ids, written=1):
        if len(ids) + written > WINDOW:
            raise Refusal(400, f"This model's maximum context length is {WINDOW} tokens.")
        if max(ids) >= len(self.tokenizer):
            raise Refusal(400, f"Token id {max(ids)} is out of vocabulary")
        return self.model(torch.tensor([ids], device="cpu")).logits[0].log_softmax(-1)

    def _completion(self, body):
        prompt = self.tokenizer.encode(body["prompt"]) if isinstance(body["prompt"], str) else body["prompt"]
        written, end = [], self.tokenizer.eos_token_id
        while len(written) < body["max_tokens"] and end not in written:
            table = self._table(prompt + written, body["max_tokens"] - len(written))
            written.append(int(table[-1].argmax()))
        ids = prompt + written
        first = 0 if body.get("echo") and not body.get("return_token_ids") else len(prompt)
        choice = {"index": 0, "text": self.tokenizer.decode(ids[first:], skip_special_tokens=True), "logprobs": None}
        choice["finish_reason"] = "stop" if end in written else "length"
        choice["token_ids"] = written if body.get("return_token_ids") else None
        if (count := body.get("logprobs")) is not None:
            name = "token_id:{}".format if body.get("return_tokens_as_token_ids") else self.tokenizer.decode
            steps = [(ids[place], table[place - 1] if place else None) for place in range(first, len(ids))]
            choice["logprobs"] = {
                "tokens": [name(token) for token, _ in steps],
                "token_logprobs": [None if row is None else row[token].item() for token, row in steps],
                "top_logprobs": [
                    None if row is None else {name(x): row[x].item() for x in [token, *row.topk(count)[1].tolist()]}
                    for token, row in steps
                ],
            }
        return {"choices": [choice], "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(written)}}

    def _chat(self, body):
        ids = self.tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True)["input_ids"]
        row = self._table(ids)[-1]
        best = row.topk(body.get("top_logprobs") or 1)[1].tolist()
        listed = [
            {"token": self.tokenizer.decode(token), "logprob": row[token].item(), "bytes": None} for token in best
        ]
        logprobs = {"content": [{**listed[0], "top_logprobs": listed}]} if body.get("logprobs") else None
        message = {"role": "assistant", "content": listed[0]["token"]}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "length", "logprobs": logprobs}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def __init__(self, mock, *arguments):
        self.mock = mock
        super().__init__(*arguments)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.mock.keys.add(self.headers.get("Authorization"))
        try:
            status, reply, headers = 200, self.mock.answer(self.path, body), {}
        except Refusal as refusal:
            status, reply, headers = refusal.status, refusal.body, refusal.headers
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
