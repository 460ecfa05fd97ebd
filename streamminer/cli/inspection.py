"""The commands that look at a pipeline."""

import time
from contextlib import closing
from pathlib import Path

import click

from streamminer.cli.options import command, output_options, segment_option
from streamminer.errors import StateError
from streamminer.settings import ItemSettings, Settings

_WHERE = "name", "redis", "kafka"


@command(*_WHERE, ItemSettings)
@segment_option
@output_options
def rules(settings: Settings, segment: str, form: str | None, output: Path | None) -> None:
    """Show a pipeline's strong rules.

    \b
    Example:
      streamminer rules -o rules.csv
    """
    from streamminer.adapters import connect_store
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.pipeline.snapshot import read_snapshot
    from streamminer.sources.items import ItemRules

    with closing(connect_store(settings)) as store:
        snapshot = read_snapshot(store, segment)
    if not snapshot:
        raise _nothing_published(settings, segment)
    views.show_rules(snapshot.result.rules, Output(form, output), ItemRules(settings))


@command(*_WHERE, ItemSettings)
@click.argument("items", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=5, show_default=True, help="How many.")
@segment_option
@output_options
def recommend(
    settings: Settings,
    items: tuple[str, ...],
    limit: int,
    segment: str,
    form: str | None,
    output: Path | None,
) -> None:
    """Suggest items for a cart.

    \b
    Example:
      streamminer recommend bread "whole milk"
    """
    from streamminer.adapters import connect_store
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.pipeline.lookups import Lookups
    from streamminer.sources.items import ItemRules

    with closing(connect_store(settings)) as store:
        lookups = Lookups(store, ItemRules(settings))
        served = lookups.served(segment)
    if not served:
        raise _nothing_published(settings, segment)
    answer = lookups.recommend(served, list(items), limit)
    views.show_recommendations(answer["recommendations"], Output(form, output))


@command(*_WHERE)
@segment_option
@output_options
def status(settings: Settings, segment: str, form: str | None, output: Path | None) -> None:
    """Show how a pipeline is doing. Exits 1 unless it is publishing.

    \b
    Example:
      streamminer status --format jsonl
    """
    from streamminer.adapters import connect_store
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.pipeline.status import read_status

    with closing(connect_store(settings)) as store:
        report = read_status(store, segment, time.time_ns() // 1_000)
    views.show_status(report, Output(form, output))
    click.get_current_context().exit(int(report["state"] != "running"))


def _nothing_published(settings: Settings, segment: str) -> StateError:
    return StateError(
        f"pipeline {settings.name} has published nothing for segment {segment}; "
        "`streamminer status` says how far it has come"
    )
