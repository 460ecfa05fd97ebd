"""The commands that look at a pipeline."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from streamminer.cli.options import command, limit_option, output_options, segment_option
from streamminer.errors import InputError, StateError
from streamminer.ports import ALL, Store
from streamminer.settings import (
    FeedSettings,
    FilterSettings,
    ItemSettings,
    ServerSettings,
    Settings,
)

log = logging.getLogger(__name__)


@command("name", "redis", ItemSettings, FilterSettings, without=("ignore",))
@segment_option
@output_options
def rules(settings: Settings, segment: str, form: str | None, output: Path | None) -> None:
    """Show a pipeline's strong rules.

    \b
    Example:
      streamminer rules --where 'confidence>=50%' -o rules.csv
    """
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.pipeline.state.snapshot import read_snapshot
    from streamminer.sources.items import ItemRules

    given = click.get_current_context().params
    for measure in "support", "count", "confidence", "lift":
        if (bound := given[f"min_{measure}"]) not in (None, "auto", "none"):
            advice = f"to narrow its rules, pass --where '{measure}>={bound}'"
            log.warning("--min-%s is for the miner; %s.", measure, advice)
    out, items = Output(form, output), ItemRules(settings)
    with published(settings, segment) as (store, report):
        snapshot = read_snapshot(store, report["segment"])
    if not snapshot:
        raise StateError("Redis has lost the counts; the miner will write them again")
    baskets, end = f"{snapshot.result.n_baskets:,}", snapshot.window_end
    log.info(
        "Generation %d: %s baskets%s.", snapshot.generation, baskets, f" up to {end}" if end else ""
    )
    views.show_rules(snapshot.result.rules, out, items, settings)


@command("name", "redis", ItemSettings)
@click.argument("cart", nargs=-1, metavar="[ITEM]...")
@limit_option
@click.option("--exclude", multiple=True, metavar="ITEM", help="Never suggest this. Repeatable.")
@click.option("--category", multiple=True, help="Keep to a category of the catalog. Repeatable.")
@click.option("--without-category", multiple=True, help="Leave a category out. Repeatable.")
@segment_option
@output_options
def recommend(
    settings: Settings,
    cart: tuple[str, ...],
    segment: str,
    form: str | None,
    output: Path | None,
    **choices: Any,
) -> None:
    """Suggest items for a cart.

    \b
    Example:
      streamminer recommend bread "whole milk" --exclude beer
    """
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.pipeline.lookups import Lookups
    from streamminer.sources.items import ItemRules

    out = Output(form, output)
    with published(settings, segment) as (store, _):
        lookups = Lookups(store, ItemRules(settings), settings.catalog)
        answer = lookups.recommend(cart, segment=segment, **choices)["recommendations"]
        _note_unknown({*lookups.counted(cart)}, store)
    views.show_recommendations(answer, out)


@command("name", "redis")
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

    out = Output(form, output)
    with closing(connect_store(settings)) as store:
        report = _status(store, segment)
    views.show_status(report, out)
    click.get_current_context().exit(int(report["state"] != "running"))


@command(ServerSettings, FeedSettings, "window", without=("client",))
@output_options
def doctor(settings: Settings, form: str | None, output: Path | None) -> None:
    """Check the servers and the feed, and say what to change.

    It samples the input topic, and shows how messages are read and why any is rejected. It changes
    nothing, and exits 1 if something is broken. Give it the pipeline's own settings.

    \b
    Example:
      streamminer doctor --input-topic orders --preset shopify
    """
    from streamminer.adapters import connect_broker, connect_store
    from streamminer.adapters.checks import ServerProbe
    from streamminer.cli.output import Output
    from streamminer.pipeline.doctor import Finding, examine

    out = Output(form, output)
    with closing(connect_broker(settings)) as broker, closing(connect_store(settings)) as store:
        findings = list(examine(ServerProbe(settings), broker, store, settings))
    out.write([{name: [getattr(each, name) for each in findings] for name in Finding._fields}])
    verdicts = [each.verdict for each in findings]
    log.info("Broken: %d. Warnings: %d.", verdicts.count("broken"), verdicts.count("warning"))
    click.get_current_context().exit(int("broken" in verdicts))


def _status(store: Store, segment: str) -> dict[str, Any]:
    from streamminer.pipeline.lookups import is_unknown, stored_name
    from streamminer.pipeline.state.status import read_status

    if is_unknown(store, segment):
        field = store.facts().get("segment_by")
        cause = f"no basket has had that {field}" if field else "the pipeline has no segment_by"
        raise InputError(f"there is no segment {segment}: {cause}")
    return read_status(store, stored_name(segment), time.time_ns() // 1_000)


@contextmanager
def published(settings: Settings, segment: str) -> Iterator[tuple[Store, dict[str, Any]]]:
    """Give the store and the status of a segment, if it has been published."""
    from streamminer.adapters import connect_store

    with closing(connect_store(settings)) as store:
        report = _status(store, segment)
        if "generation" not in report:
            raise StateError(
                f"pipeline {settings.name} has published nothing yet; "
                "`streamminer status` says how far it has come"
            )
        yield store, report


def _note_unknown(items: set[str], store: Store) -> None:
    from streamminer.cli.views import note_unknown
    from streamminer.pipeline.state.stored import read_model

    if items and (model := read_model(store, ALL)):
        for item in sorted(items - {*map(str, model.items)}):
            note_unknown(item, model.items, f"The model has seen no {item!r} in the window")
