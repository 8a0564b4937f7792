"""The URLs that need no token: the workbench's scripts and styles, and the manual."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from plotly.offline import get_plotlyjs
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from calibrant.workbench.server.manual import list_manual_files, render_manual_page

_PACKAGE_DIRECTORY = Path(str(files("calibrant")))
_STATIC_DIRECTORY = _PACKAGE_DIRECTORY / "workbench" / "static"
# The Windows registry can map .js to text/plain, which browsers refuse to execute.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}


def get_static_handlers() -> dict[str, Callable[[Request], Response]]:
    """Return the handler of each static URL.

    URLs mirror the package layout, so that relative imports resolve on disk and in the browser.
    """
    paths = [*_STATIC_DIRECTORY.rglob("*"), *(_PACKAGE_DIRECTORY / "report" / "page").rglob("*")]
    paths_by_url = list_manual_files() | {
        f"/{path.relative_to(_PACKAGE_DIRECTORY).as_posix()}": path
        for path in paths
        if path.suffix in _MEDIA_TYPES
    }
    get_plotly_script = cache(lambda: get_plotlyjs().encode())
    return {
        "/": lambda request: HTMLResponse((_STATIC_DIRECTORY / "index.html").read_bytes()),
        "/plotly.js": lambda request: Response(get_plotly_script(), media_type=_MEDIA_TYPES[".js"]),
        **{url: partial(_send_file, path) for url, path in paths_by_url.items()},
    }


def _send_file(path: Path, request: Request) -> Response:
    if path.suffix == ".md":
        return HTMLResponse(render_manual_page(path))
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])
