"""Sign in through a browser: OAuth's authorization code, with PKCE and a loopback redirect."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from secrets import token_urlsafe
from threading import Thread
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from authlib.oauth2.client import OAuth2Client

from reach_manifest.core.result import Failure
from reach_manifest.core.text import clip

_LOOPBACK = ("127.0.0.1", "localhost")
_USUAL_REDIRECT = "http://127.0.0.1/callback"


class Authorization(ThreadingHTTPServer):
    """Listens inside its `with`. Send the person to `url`, then wait for `code`."""

    block_on_close = False

    def __init__(self, authorize_url: str, client: str, scopes: list[str], redirect: str) -> None:
        wanted = urlsplit(redirect or _USUAL_REDIRECT)
        if wanted.scheme != "http" or wanted.hostname not in _LOOPBACK:
            raise Failure(
                "auth", "`redirect_uri` must start with http://127.0.0.1 or http://localhost."
            )
        try:
            super().__init__(("127.0.0.1", wanted.port or 0), _Redirect)
        except (OSError, ValueError) as error:
            raise Failure("auth", f"Cannot listen at {wanted.netloc}: {error}.") from None
        self.redirect_uri = wanted._replace(netloc=f"{wanted.hostname}:{self.server_port}").geturl()
        self.verifier = token_urlsafe(48)
        self.replies: SimpleQueue[dict[str, str]] = SimpleQueue()
        session: OAuth2Client[object, object] = OAuth2Client(
            None, client, scope=scopes, redirect_uri=self.redirect_uri, code_challenge_method="S256"
        )
        self.url, self.state = session.create_authorization_url(
            authorize_url, code_verifier=self.verifier
        )

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def code(self, seconds: float) -> str:
        try:
            reply = self.replies.get(timeout=seconds)
        except Empty:
            raise Failure("timeout", f"Nobody signed in within {seconds:g} seconds.") from None
        if "code" not in reply:
            cause = ": ".join(filter(None, map(reply.get, ("error", "error_description"))))
            raise Failure("auth", f"The sign-in was refused ({clip(cause, 300)}).")
        return reply["code"]


class _Redirect(BaseHTTPRequestHandler):
    server: Authorization
    timeout = 10

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if query.get("state") != self.server.state:  # an icon's request, or another page's
            self.send_error(404)
            return
        with suppress(OSError):  # the page may have been closed already
            self.send_response(200)
            self.send_header("content-type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(b"You can close this page, and go back to the terminal.")
        self.server.replies.put(query)

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is logged, since a request's line holds the code."""
