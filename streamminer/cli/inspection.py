"""The commands that look at a pipeline."""

import difflib
import logging
import time
from contextlib import closing
from pathlib import Path

import click

from streamminer.cli.options import command, output_options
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

_segment_option = click.option(
    "--segment", default=ALL, help="A value of segment_by, instead of the whole feed."
)


@command("name", "redis", ItemSettings, FilterSettings, without=("ignore",))
@_segment_option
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
    from streamminer.pipeline.lookups import stored_name
    from streamminer.pipeline.snapshot import read_snapshot
    from streamminer.sources.items import ItemRules

    out, items = Output(form, output), ItemRules(settings)
    with closing(connect_store(settings)) as store:
        _check_segment(store, segment)
        snapshot = read_snapshot(store, stored_name(segment))
    if not snapshot:
        raise _nothing_published(settings)
    baskets, end = f"{snapshot.result.n_baskets:,}", snapshot.window_end
    log.info(
        "Generation %d: %s baskets%s.", snapshot.generation, baskets, f" up to {end}" if end else ""
    )
    views.show_rules(snapshot.result.rules, out, items, settings)


@command("name", "redis", ItemSettings)
@click.argument("cart", nargs=-1, metavar="[ITEM]...")
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", default=5, show_default=True, help="How many."
)
@_segment_option
@output_options
def recommend(
    settings: Settings,
    cart: tuple[str, ...],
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

    out = Output(form, output)
    with closing(connect_store(settings)) as store:
        _check_segment(store, segment)
        lookups = Lookups(store, ItemRules(settings))
        served = lookups.served(segment)
    if not served:
        raise _nothing_published(settings)
    _note_unknown(lookups.counted(cart), [*map(str, served.snapshot.result.itemsets.tree.items)])
    views.show_recommendations(lookups.recommend(served, cart, limit)["recommendations"], out)


@command("name", "redis")
@_segment_option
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
    from streamminer.pipeline.lookups import stored_name
    from streamminer.pipeline.status import read_status

    out = Output(form, output)
    with closing(connect_store(settings)) as store:
        _check_segment(store, segment)
        report = read_status(store, stored_name(segment), time.time_ns() // 1_000)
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


def _check_segment(store: Store, segment: str) -> None:
    from streamminer.pipeline.lookups import is_unknown

    if is_unknown(store, segment):
        field = store.facts().get("segment_by")
        cause = f"no basket has had that {field}" if field else "the pipeline has no segment_by"
        raise InputError(f"there is no segment {segment}: {cause}")


def _note_unknown(cart: list[str], known: list[str]) -> None:
    folded = {item.casefold(): item for item in known}
    for item in sorted({*cart} - {*known}):
        nearest = difflib.get_close_matches(item.casefold(), folded, n=1)
        advice = f"; did you mean {folded[nearest[0]]!r}?" if nearest else "."
        log.info("No basket in the window holds %r%s", item, advice)


def _nothing_published(settings: Settings) -> StateError:
    return StateError(
        f"pipeline {settings.name} has published nothing yet; "
        "`streamminer status` says how far it has come"
    )
