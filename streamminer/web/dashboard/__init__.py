"""The dashboard: plain files for the browser, and the few answers that only they need."""

from starlette.routing import BaseRoute

from streamminer.pipeline.lookups import Lookups
from streamminer.web.dashboard.answers import answer_routes
from streamminer.web.dashboard.files import file_routes


def routes(lookups: Lookups) -> list[BaseRoute]:
    """Serve the page at ``/``, and all else that is its own under ``/dashboard/``."""
    return [*file_routes(), *answer_routes(lookups)]
