"""Serves the review page to this machine alone.

Every address starts with a secret, so other users of the machine and other sites can neither read
nor write. Host and Origin are checked as well, and images are asked for by number, never by path.
"""

import secrets
import socket
from pathlib import Path
from threading import Lock, Thread
from typing import Any, Self

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from boxsift import limits
from boxsift.analyses.cleaning.ledger import Verdict
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.errors import BoxsiftError
from boxsift.report.style import TOKENS
from boxsift.workflows.reviewing.views import Views

LOOPBACK = "127.0.0.1"
_STATIC = Path(__file__).with_name("static")
# Stated here, because Windows takes them from the registry, where they are often wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _ExportRequest(msgspec.Struct):
    out: str
    to: str
    overwrite: bool = False


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Each line would hold the secret."""


class ReviewServer:
    """Serves at `address` for as long as its `with` block lasts."""

    def __init__(self, opened: OpenAudit, port: int = 0) -> None:
        self._views, self._reopening, self._exporting = Views(opened), Lock(), Lock()
        self._token = secrets.token_urlsafe(24)
        try:
            with socket.create_server((LOOPBACK, port)) as listener:
                port = listener.getsockname()[1]
                self._server = make_server(
                    LOOPBACK, port, self._app(), True, request_handler=_Quiet, fd=listener.fileno()
                )
        except (OSError, OverflowError) as error:
            raise BoxsiftError(
                f"Cannot listen on port {port}: it is taken or not allowed. Choose another --port."
            ) from error
        self.address = f"http://{LOOPBACK}:{port}/{self._token}/"
        self._thread = Thread(target=self._server.serve_forever, args=[0.1], daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        with self._exporting:  # one that is under way is finished
            self._thread.join()

    @property
    def opened(self) -> OpenAudit:
        return self._views.opened

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows cannot interrupt a wait without an end

    def _app(self) -> Flask:
        app = Flask(__name__, static_folder=None)
        # Any port will do, so that a tunnel works. Another name would be another site's.
        app.config.update(
            TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=limits.REVIEW_BYTES.most
        )
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_error_handler(Exception, _error)
        # Numbers mean something only within one audit, so those addresses name its edition.
        routes: dict[str, tuple[str, Any]] = {
            "": ("GET", lambda: _static("index.html")),
            "static/<name>": ("GET", _static),
            "overview": ("GET", lambda: _json(self._current().overview())),
            "<edition>/states": ("GET", self._states),
            "<edition>/findings/<int:number>": ("GET", self._finding),
            "<edition>/images/<int:number>": ("GET", self._image),
            "<edition>/decisions": ("POST", self._decide),
            "<edition>/export": ("POST", self._export),
        }
        for path, (method, view) in routes.items():
            app.add_url_rule(f"/{self._token}/{path}", f"/{path}", view, methods=[method])
        return app

    def _guard(self) -> None:
        given = request.path.split("/")[1].encode(errors="replace")
        if not secrets.compare_digest(given, self._token.encode()):
            abort(403, "Open the whole address that `boxsift review` printed; it is new each time.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "Only the review page may ask for this.")
        if request.method == "POST" and not request.is_json:
            abort(415, "Send JSON.")

    def _current(self, edition: str | None = None) -> Views:
        with self._reopening:
            if not self.opened.is_current():
                self._views = Views(OpenAudit(self.opened.folder))
            if edition not in (None, self.opened.edition):
                abort(409, "There is a new audit. Reload the page.")
            return self._views

    def _states(self, edition: str) -> Response:
        return _json(self._current(edition).states(request.args.get("revision")))

    def _finding(self, edition: str, number: int) -> Response:
        views = self._current(edition)
        return _json(views.finding(number)) if number < len(views.opened.findings) else abort(404)

    def _image(self, edition: str, number: int) -> Response:
        views = self._current(edition)
        if number >= len(views.opened.dataset):
            abort(404)
        region = request.args.get("region")
        corners = region and msgspec.convert(
            region.split(","), tuple[int, int, int, int], strict=False
        )
        jpeg = views.jpeg(number, request.args.get("side", 1600, int), corners or None)
        return Response(jpeg, 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")

    def _decide(self, edition: str) -> Response:
        verdicts = msgspec.json.decode(request.get_data(), type=list[Verdict])
        saved = self._current(edition).opened.decide(verdicts)
        return _json({"saved": [verdict.number for verdict in saved]})

    def _export(self, edition: str) -> Response:
        wanted = msgspec.json.decode(request.get_data(), type=_ExportRequest)
        if not wanted.out.strip() or "\0" in wanted.out:
            raise BoxsiftError("Name a folder for the cleaned copy.")
        out = Path(wanted.out.strip()).expanduser().absolute()
        with self._exporting:
            # Opened anew, since the dataset may have changed while the page was open.
            opened = OpenAudit(self._current(edition).opened.folder)
            written = opened.export(out, to=wanted.to, images=True, overwrite=wanted.overwrite)
        return _json(written.to_dict())


def _static(name: str) -> Response:
    path = {each.name: each for each in (*_STATIC.iterdir(), TOKENS)}.get(name) or abort(404)
    return Response(path.read_bytes(), mimetype=_MEDIA_TYPES.get(path.suffix))


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _error(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.code, error.description
    elif isinstance(error, BoxsiftError | msgspec.DecodeError):
        status, text = 400, str(error)
    else:
        status, text = 500, f"This is a fault in boxsift ({type(error).__name__}: {error})."
    return Response(text, status, mimetype="text/plain")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
