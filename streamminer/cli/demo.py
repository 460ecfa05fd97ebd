"""The demo: a real year of receipts through the whole pipeline, in one process."""

import click

from streamminer.cli.options import command
from streamminer.settings import HttpSettings, Settings, WindowSettings

# A share of the first days' few baskets would be a count of 1, and all noise.
_DEFAULTS = {"refresh": "1d", "min_count": 40}


@command(WindowSettings, "refresh", "ignore", "drift_budget", HttpSettings, defaults=_DEFAULTS)
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    default=260_000,
    metavar="N",
    help="How many times faster than life. [default: the year in two minutes]",
)
def demo(settings: Settings, speed: float) -> None:
    """Watch rules and drift in a real year of grocery receipts.

    The whole pipeline runs in this process, with no servers, and serves its dashboard.

    \b
    Example:
      streamminer demo --window 14d
    """
    from streamminer.cli.showing import show_demo

    show_demo(settings, speed)
