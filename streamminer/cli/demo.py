"""The demo: a real year of receipts through the whole pipeline, in one process."""

import click

from streamminer.cli.options import command
from streamminer.settings import HttpSettings, Settings, WindowSettings

_DEFAULTS = {"refresh": "1d", "min_support": "0.3%"}


@command(WindowSettings, "refresh", HttpSettings, defaults=_DEFAULTS)
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    default=260_000,
    help="How many times faster than life. [default: the year in two minutes]",
)
def demo(settings: Settings, speed: float) -> None:
    """Stream a real year of grocery receipts, with no servers, and watch rules come and go.

    \b
    Example:
      streamminer demo --window 14d
    """
    from streamminer.cli.showing import show_demo

    show_demo(settings, speed)
