"""What stands before Gradio's routes. By themselves those would fetch any public URL, and serve any cached file."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_contrastive.serving import limits

_OPEN = re.compile(
    r"/(|config|login|logout|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/.+"
    r"|gradio_api/(info|app_id|login_check|startup-events|cancel|reset|queue/(join|data)|(heartbeat|call|run)/.+))/?"
)
# Gradio's own page has inline scripts, and its HTML component compiles its template.
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'self'"


class Guard:
    """The page needs no file on the server: uploads and downloads travel inside a visitor's own events."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, root = Headers(scope=scope), scope.get("root_path", "")
        path = scope["path"].removeprefix(root) if f"{scope['path']}/".startswith(f"{root}/") else scope["path"]
        size = headers.get("content-length")
        if _is_from_another_site(headers):
            return await PlainTextResponse("Only this server's own page may ask it.", 403)(scope, receive, send)
        if not _OPEN.fullmatch(path or "/"):
            return await PlainTextResponse("There is nothing here.", 404)(scope, receive, send)
        if scope["method"] == "POST":
            if size is None or int(size) > limits.REQUEST_BYTES:
                message = f"A request must state its length, which may be up to {limits.REQUEST_BYTES:,} bytes."
                return await PlainTextResponse(message, 413)(scope, receive, send)
            body = await Request(scope, receive).body()
            if _names_a_file(body):
                return await PlainTextResponse("This server takes no path or URL.", 400)(scope, receive, send)
            receive = _replaying(body, receive)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", _POLICY)
            await send(message)

        await self.app(scope, receive, send_with_policy)


def _is_from_another_site(headers: Headers) -> bool:
    """Gradio lets any site's scripts read its answers, unless the server goes by the name localhost."""
    if "origin" not in headers or headers.get("sec-fetch-site") == "same-origin":
        return False
    return urlsplit(headers["origin"]).netloc not in (headers.get("host"), headers.get("x-forwarded-host"))


def _names_a_file(body: bytes) -> bool:
    """Gradio takes an object with a `path` for a file, in place of any input, and downloads it if that is a URL."""
    keys: set[str] = set()

    def note(fields: dict[str, Any]) -> None:
        keys.update(fields)

    try:
        json.loads(body, object_hook=note)
    except (ValueError, RecursionError):  # the form of the login, or what Gradio cannot read either
        return False
    return "path" in keys


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
