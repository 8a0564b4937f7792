"""Authentication of requests. Other accounts and web pages can also reach the loopback port."""

import secrets
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def _hash_import_map() -> str:
    """Return the policy's hash source for the import map, which must be an inline script."""
    page = (files("calibrant.workbench") / "static" / "index.html").read_text("utf-8")
    import_map = page.partition('<script type="importmap">')[2].partition("</script>")[0]
    return f"'sha256-{b64encode(sha256(import_map.encode()).digest()).decode()}'"


TOKEN_HEADER = "x-calibrant-token"
_MAX_JSON_BYTES = 20_000_000
_SECURITY_HEADERS = {
    "content-security-policy": (
        f"default-src 'self'; script-src 'self' {_hash_import_map()}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'; object-src 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}


class Credentials:
    """The secrets of one server process.

    ``token`` authenticates every request. ``ticket`` can be exchanged for it once. The browser is
    started with the ticket, because other users can read a process's command line.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.ticket: str | None = secrets.token_urlsafe(32)

    def authenticate(self, key: str, allow_ticket: bool) -> bool:
        """Return whether ``key`` is the token or, with ``allow_ticket``, the unused ticket."""
        if allow_ticket and self.ticket and _is_same_secret(key, self.ticket):
            self.ticket = None
            return True
        return _is_same_secret(key, self.token)


class AuthMiddleware:
    """Checks each request, and adds the security headers to each response.

    Only ``public_paths``, the static files, need no token. They contain no project data.
    """

    def __init__(
        self, app: ASGIApp, credentials: Credentials, host: str, public_paths: frozenset[str]
    ) -> None:
        self._app, self._credentials, self._host, self._public_paths = (
            app,
            credentials,
            host,
            public_paths,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                headers["cache-control"] = "no-cache" if is_public else "no-store"
            await send(message)

        is_public = scope["path"] in self._public_paths
        if rejection := self._check_request(scope, is_public):
            status, text = rejection
            message = {"code": "refused", "text": text, "parts": [text]}
            response = JSONResponse({"message": message, "code": "refused"}, status)
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope, is_public: bool) -> tuple[int, str] | None:
        """Return the HTTP status and the reason if the request must be rejected, or else None."""
        headers = Headers(scope=scope)
        if headers.getlist("host") != [self._host]:
            return 403, f"The workbench answers only at http://{self._host}."
        if headers.getlist("origin") not in ([], [f"http://{self._host}"]):
            return 403, "The workbench answers only its own pages."
        is_sign_in = scope["path"] == "/api/create_session"
        if not is_public and not self._credentials.authenticate(
            headers.get(TOKEN_HEADER, ""), is_sign_in
        ):
            return 403, "Open the address that calibrant printed when it started."
        if "transfer-encoding" in headers:
            return 411, "State the length of the request."
        if scope["method"] != "PUT" and int(headers.get("content-length", 0)) > _MAX_JSON_BYTES:
            return 413, "The request is too large."
        return None


def _is_same_secret(key: str, secret: str) -> bool:
    return secrets.compare_digest(key.encode(), secret.encode())
