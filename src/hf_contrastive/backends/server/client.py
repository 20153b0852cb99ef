"""Requests to one server: side by side, retried as it asks, and with errors that name the cause but never the key."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NoReturn, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, ValidationError

from hf_contrastive import monitoring
from hf_contrastive.errors import InputError, ServerError
from hf_contrastive.json_types import JsonValue

T = TypeVar("T", bound=Hashable)
R = TypeVar("R")
Reply = TypeVar("Reply", bound=BaseModel)

KEY_VARIABLE = "OPENAI_API_KEY"
RETRIES = 4
CACHE_BYTES = 2**26
_BYTES_PER_ENTRY = 200  # beside the reply itself


class RefusedError(InputError):
    """The server will not take one request, such as a prompt past its window. Others may still work."""


class NotOfferedError(ServerError):
    """The server has no such endpoint or model, or its reply has another form."""


class Client:
    """It keeps the replies, so that no request is sent twice."""

    def __init__(self, url: str, api_key: str | None, concurrency: int, timeout: float) -> None:
        self.url, self.concurrency, self.timeout = _checked_url(url), concurrency, timeout
        self._has_own_key = api_key is not None
        self._key = (os.environ.get(KEY_VARIABLE, "") if api_key is None else api_key).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The API key holds a line break or a character outside ASCII. Copy it again.")
        self._openai = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",  # the library insists on one
            timeout=timeout,
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # they would take texts to another host
        )
        self._cache: OrderedDict[bytes, str] = OrderedDict()  # the least recently used first
        self._cached_bytes = 0
        self._lock, self._slots = threading.Lock(), threading.Semaphore(concurrency)

    def __reduce__(self) -> tuple[type["Client"], tuple[str, str | None, int, float]]:
        """A copy or a pickle holds no key. It takes the environment's only if this one did."""
        return Client, (self.url, "" if self._has_own_key else None, self.concurrency, self.timeout)

    def get(self, path: str, form: type[Reply]) -> Reply:
        return self._checked(form, lambda: self._openai.get(path, cast_to=str))

    def post(self, path: str, body: Mapping[str, JsonValue], form: type[Reply]) -> Reply:
        """Of the reply, only what `form` declares is kept."""
        monitoring.raise_if_cancelled()
        key = hashlib.blake2b(json.dumps([path, form.__name__, body]).encode(), digest_size=16).digest()
        with self._lock:
            if (kept := self._cache.get(key)) is not None:
                self._cache.move_to_end(key)
                return form.model_validate_json(kept)
        reply = self._checked(form, lambda: self._openai.post(path, body=body, cast_to=str))
        with self._lock:
            self._cache[key] = reply.model_dump_json()
            self._cached_bytes += len(self._cache[key]) + _BYTES_PER_ENTRY
            while self._cached_bytes > CACHE_BYTES and self._cache:
                self._cached_bytes -= len(self._cache.popitem(last=False)[1]) + _BYTES_PER_ENTRY
        return reply

    def map(self, ask: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`ask` for each distinct item, with up to `concurrency` at a time. The first error stops the rest."""
        pool, answers = ThreadPoolExecutor(self.concurrency), {}
        failed = threading.Event()

        def guarded(item: T) -> list[R]:
            try:
                return [] if failed.is_set() else [ask(item)]
            except BaseException:
                failed.set()
                raise

        try:
            futures = {item: pool.submit(copy_context().run, guarded, item) for item in dict.fromkeys(items)}
            for item, future in futures.items():
                answers[item] = future.result()
                monitoring.report(evaluations=len(answers[item]))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [answers[item][0] for item in items]

    def _checked(self, form: type[Reply], send: Callable[[], str]) -> Reply:
        try:
            with self._slots:  # after an error, requests of an earlier `map` may still be under way
                return form.model_validate_json(send())
        except (openai.APIError, ValidationError) as error:
            failure = error
        self._fail(failure)  # out here, so that the library's error, which holds the key, is not chained to ours

    def _fail(self, error: openai.APIError | ValidationError) -> NoReturn:
        server = f"The server at {self.url}"
        if isinstance(error, ValidationError):
            raise NotOfferedError(f"{server} does not reply as OpenAI's API does. Check the URL: most end in /v1.")
        if isinstance(error, openai.APITimeoutError):
            raise ServerError(
                f"{server} gave no answer within {self.timeout:g} seconds, in {RETRIES + 1} tries. Raise the timeout "
                "(--timeout), or lower the concurrency (--concurrency)."
            )
        if not isinstance(error, openai.APIStatusError):
            raise ServerError(f"{server} cannot be reached. Check that it runs, and the URL.")
        details = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = str(details or error.response.reason_phrase)
        said = said.replace(self._key, "[the key]") if self._key else said
        said = f"{said[:300].strip().rstrip('.')} (HTTP {error.status_code})."
        if error.status_code in (401, 403):  # its own words may quote a part of the key
            cause = "refuses the API key" if self._key else "wants an API key"
            raise ServerError(f"{server} {cause} (HTTP {error.status_code}). Set {KEY_VARIABLE}, or pass api_key=.")
        if error.status_code in (402, 429):
            raise ServerError(
                f"{server} is out of quota, or limits the rate: {said} Wait, raise the quota, or lower the "
                "concurrency (--concurrency)."
            )
        if error.status_code in (400, 413, 422):
            raise RefusedError(f"{server} refuses a request: {said}")
        if error.status_code in (404, 405, 501):
            raise NotOfferedError(f"{server} says: {said} Check the model's name, and the URL: most end in /v1.")
        if error.response.is_redirect:
            raise ServerError(f"{server} redirects to another address, which is not followed. Pass that one instead.")
        raise ServerError(f"{server} failed: {said} Look at its log.")


def _checked_url(url: str) -> str:
    """A wrong one is not quoted, as it may hold a secret."""
    try:
        parts = urlsplit(str(url).strip())
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise InputError("A server's URL starts with http:// or https://, as http://127.0.0.1:8080/v1 does.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"The URL is shown in messages, so it takes no password or query. Put a key in {KEY_VARIABLE}."
        )
    return parts.geturl().rstrip("/")
