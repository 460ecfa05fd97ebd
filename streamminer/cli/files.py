"""The commands that take a file."""

from pathlib import Path

import click

from streamminer.cli.options import command, output_options, pace_options
from streamminer.settings import (
    FileSettings,
    FilterSettings,
    ItemSettings,
    MiningSettings,
    PublishSettings,
    Settings,
    WindowSettings,
)

_TO_RULES = FileSettings, ItemSettings, MiningSettings, FilterSettings


@command(*_TO_RULES, without=("segment_by",), standalone=True)
@click.argument("file")
@click.option("--itemsets", is_flag=True, help="Give the frequent itemsets instead of rules.")
@click.option("--explain", is_flag=True, help="Show what Apriori did at each level.")
@output_options
def mine(
    settings: Settings,
    file: str,
    itemsets: bool,
    explain: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Find the strong rules of a file, or of standard input for -.

    \b
    Example:
      streamminer mine sales.csv --min-support 1% -o rules.xlsx
    """
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.library.reading import read_receipts
    from streamminer.mining import batch, frequent
    from streamminer.sources.items import ItemRules

    out, items = Output(form, output), ItemRules(settings)
    baskets = items.apply(read_receipts(file, settings, times=False).baskets)
    if itemsets:
        found, min_count = batch.mine_itemsets(baskets, settings)
        views.note_thresholds(len(baskets), min_count, settings)
        views.show_itemsets(found, out, items, settings)
    else:
        result = batch.mine_baskets(baskets, settings)
        views.note_thresholds(len(baskets), min_count := result.min_count, settings)
        views.show_rules(result.rules, out, items, settings)
    if explain:
        views.show_levels(frequent.explain(baskets, min_count, settings), out)


@command(
    *_TO_RULES,
    WindowSettings,
    PublishSettings,
    "drift_budget",
    without=("rules_encoding",),
    defaults={"refresh": "1h"},
    standalone=True,
)
@click.argument("file")
@output_options
def replay(settings: Settings, file: str, form: str | None, output: Path | None) -> None:
    """Run a file through the pipeline in event time, with no servers.

    As jsonl, it gives every record that the service would publish. Otherwise it gives the rules
    of the last window, and sums up the drift incidents.

    \b
    Example:
      streamminer replay sales.csv --window 7d --format jsonl
    """
    from streamminer.cli.output import Output
    from streamminer.cli.replaying import replay_file

    replay_file(file, settings, Output(form, output))


@command("name", "kafka", "input_topic", "client", ItemSettings, FileSettings)
@click.argument("file", required=False)
@click.option("--demo", is_flag=True, help="Send the demo's year of receipts instead of a file.")
@pace_options
def feed(
    settings: Settings, file: str | None, demo: bool, rate: float | None, speed: float | None
) -> None:
    """Send a file's baskets to the input topic, in time order.

    \b
    Example:
      streamminer feed sales.csv --rate 500
    """
    if demo == bool(file):
        raise click.UsageError("name a FILE, or pass --demo")
    if rate and speed:
        raise click.UsageError("pass --rate or --speed, not both")
    from streamminer.cli.feeding import feed_file

    feed_file(file, settings, rate, speed)
