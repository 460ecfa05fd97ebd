"""The commands that look for drift, measure recommendations, and make feeds to try them on."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from streamminer.cli.options import (
    command,
    limit_option,
    output_options,
    pace_options,
    segment_option,
)
from streamminer.settings import FileSettings, ItemSettings, Settings

log = logging.getLogger(__name__)


@command("name", "redis", FileSettings, ItemSettings)
@click.argument("sides", nargs=-1, metavar="[BEFORE AFTER]")
@click.option("--in", "file", metavar="FILE", help="Compare two periods or segments of this file.")
@segment_option
@output_options
def drift(
    settings: Settings,
    sides: tuple[str, ...],
    file: str | None,
    segment: str,
    form: str | None,
    output: Path | None,
) -> None:
    """Show a pipeline's drift incidents, or compare two sets of baskets.

    BEFORE and AFTER are two files. With --in, they are two values of --segment-by, or two periods:
    a month, a day, or a range that includes both its ends and may leave one out.

    \b
    Examples:
      streamminer drift
      streamminer drift march.csv april.csv
      streamminer drift ..2025-02 2025-03-01..2025-03-14 --in sales.csv
      streamminer drift north south --in sales.csv --segment-by store
    """
    if len(sides) != (2 if sides or file else 0):
        raise click.UsageError("name BEFORE and AFTER: two files, or two parts of one --in FILE")
    if sides and segment != "all":
        raise click.UsageError("--segment is for a pipeline; name a file's as BEFORE and AFTER")
    from streamminer.cli import drift_views
    from streamminer.cli.output import Output
    from streamminer.sources.items import ItemRules

    out, items = Output(form, output), ItemRules(settings)
    if sides:
        from streamminer.cli.comparing import read_sides
        from streamminer.library.drifting import compare_baskets

        before, after = read_sides(sides, file, settings)
        drift_views.show_findings(compare_baskets(before, after, settings), out, items)
    else:
        from streamminer.cli.inspection import published
        from streamminer.pipeline.state.stored import read_incidents

        with published(settings, segment) as (store, status):
            log.info("%s", status["drift"]["message"])
            drift_views.show_incidents(read_incidents(store, status["segment"]), out, items)


@command("window", FileSettings, ItemSettings, without=("segment_by",), standalone=True)
@click.argument("file")
@limit_option
@output_options
def evaluate(
    settings: Settings, file: str, limit: int, form: str | None, output: Path | None
) -> None:
    """Measure recommendations on the last fifth of a file.

    It hides an item in each later basket, and looks for it with a model of the baskets before, with
    best sellers, and with the most confident rules.

    \b
    Example:
      streamminer evaluate sales.csv --window 7d
    """
    from streamminer.cli import views
    from streamminer.cli.output import Output
    from streamminer.cli.progress import progress
    from streamminer.library.reading import read_receipts
    from streamminer.library.recommending import evaluate_receipts

    out, receipts = Output(form, output), read_receipts(file, settings, times=True)
    if receipts.times_us is None and settings.window.timed:
        log.info("There are no times, so the window holds every earlier basket.")
    with progress("Evaluating", None) as report:
        measured = evaluate_receipts(receipts, settings, limit, report)
    views.show_evaluation(measured, out)


@command("name", "kafka", "input_topic", "client", "timezone", standalone=True)
@click.option("--days", default=56, metavar="N", show_default=True, help="How long the feed is.")
@click.option(
    "--baskets-per-day", default=8_000, metavar="N", show_default=True, help="On average."
)
@click.option("--stores", default=5, metavar="N", show_default=True, help="Named s1, s2 and so on.")
@click.option("--seed", default=0, metavar="N", show_default=True, help="One seed gives one feed.")
@click.option(
    "--start",
    type=click.DateTime(["%Y-%m-%d"]),
    default="2025-01-06",
    metavar="DATE",
    show_default=True,
    help="The first day.",
)
@click.option(
    "--change",
    "changes",
    multiple=True,
    metavar="CHANGE",
    help="A change to plant instead of the usual four, or none. Repeatable.",
)
@click.option(
    "--truth",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write what was planted. [default: FILE.truth.json, or TOPIC.truth.json]",
)
@click.option("--send", is_flag=True, help="Send the feed to the input topic.")
@pace_options
@output_options
def simulate(
    settings: Settings,
    start: datetime,
    changes: tuple[str, ...],
    truth: Path | None,
    send: bool,
    rate: float | None,
    speed: float | None,
    form: str | None,
    output: Path | None,
    **shape: Any,
) -> None:
    """Make a seeded feed with planted rules and drift.

    By default a rule halves, an item runs out, a pair appears and a rule fades. A CHANGE is an item
    or a rule, its new share or confidence, and how many days into the feed it starts. It may also
    have a support, the days that it lasts, the ramp_days that it takes, and one store.

    \b
    Examples:
      streamminer simulate -o feed.jsonl
      streamminer simulate -o quiet.parquet --change none --seed 7
      streamminer simulate --send --rate 5000 --change 'gin=>tonic,confidence=30%,day=20'
    """
    if send == bool(output or form) or form == "table":
        raise click.UsageError("pass one of -o FILE, --format csv or jsonl, and --send")
    if (rate and speed) or ((rate or speed) and not send):
        raise click.UsageError("--rate or --speed paces --send; traffic is --baskets-per-day")
    from streamminer.cli.output import Output
    from streamminer.cli.simulating import write_receipts, write_truth
    from streamminer.sources import simulation

    out, asked = Output(form, output), [each for each in changes if each != "none"]
    receipts, planted = simulation.simulate(
        changes=asked if changes else simulation.typical_changes(shape["days"]),
        start=start,
        zone=settings.timezone,
        **shape,
    )
    log.info("%s", *receipts.notes)
    if send:
        from streamminer.cli.feeding import feed_receipts

        write_truth(planted, truth or Path(f"{settings.topic('transactions')}.truth.json"))
        feed_receipts(receipts, settings, rate, speed)
    else:
        write_receipts(receipts, out)
        write_truth(planted, truth or (output and output.with_suffix(".truth.json")))
