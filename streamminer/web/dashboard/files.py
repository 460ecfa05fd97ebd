"""The page, its scripts and styles, and the chart library."""

from importlib.metadata import distribution
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.staticfiles import StaticFiles

# The only inline style allowed is the empty one, which Plotly makes and then fills by script.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Asked about every time, so that an upgrade never mixes versions.
}


def file_routes() -> list[BaseRoute]:
    """Serve the files. Plotly's script comes from its own package, which is never imported."""
    own = Path(__file__).with_name("static")
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data")))
    return [
        _route("/", own, "index.html"),
        _route("/dashboard/plotly.min.js", plotly, "plotly.min.js"),
        _route("/dashboard/static/{name:path}", own),
    ]


def _route(path: str, folder: Path, name: str = "") -> Route:
    files = StaticFiles(directory=folder)

    async def serve(request: Request) -> Response:
        response = await files.get_response(name or request.path_params["name"], request.scope)
        response.headers.update(_HEADERS)
        return response

    return Route(path, serve, include_in_schema=False)
