"""Results as the commands show them: the best few for people, and all of them otherwise."""

import difflib
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from streamminer.catalog import Catalog, any_of
from streamminer.cli.output import Output, print_table
from streamminer.itemsets import Itemsets
from streamminer.listing import Listing
from streamminer.mining.frequent import Level
from streamminer.rules import Rules
from streamminer.settings import FilterSettings, MiningSettings
from streamminer.sources.items import ItemRules

if TYPE_CHECKING:
    from streamminer.recommend import Report

log = logging.getLogger(__name__)

_TABLE_ROWS = 30
_MOST_TABLE_ROWS = 1_000
_NO_FILTERS = FilterSettings()
_FOR_ALL = "--format csv or -o FILE gives them all"
_WHEN_STALE = {
    "no ingest": "Nothing reads the input topic: start `streamminer ingest`, or see its log.",
    "no miner": "Nothing mines what is stored: start `streamminer miner`, or see its log.",
    "held back": "Ingest is max_lead ahead of the miners, and the rest waits in Kafka.",
    "waiting for the clock": "Baskets wait for a slow partition, or for their own time to come.",
    "feed quiet": "No basket has entered for a minute. If messages come, see `streamminer doctor`.",
}


def note_thresholds(n_baskets: int, min_count: int, settings: MiningSettings) -> None:
    """Say which count the support came to."""
    chosen = "" if settings.min_support or settings.min_count else ", chosen automatically"
    support = f"{100 * min_count / max(1, n_baskets):.3g}%"
    log.info(
        "%s baskets; minimum count %s (%s)%s.", f"{n_baskets:,}", f"{min_count:,}", support, chosen
    )


def show_rules(
    rules: Rules, out: Output, items: ItemRules, filters: FilterSettings = _NO_FILTERS
) -> None:
    """Give the rules that pass, in order. A table folds away those with no lift."""
    kept = rules.filtered(filters, items.catalog)
    if not len(kept):
        _note_no_rules(rules, items.catalog, filters)
    if out.form != "table":
        out.write(kept.column_pages(out.form))
        return
    # Whoever picks rules by a measure may be looking for the very ones that would be folded.
    lifted = kept if filters.where or filters.sort_by else kept[kept.lift > 1]
    folded = len(kept) - len(lifted)
    note = f"; {folded:,} with a lift of 1 or less are folded away" if folded else ""
    _show_table(lifted, len(kept), f"{_among(kept, rules)} strong rules{note}", out, filters)


def show_itemsets(
    itemsets: Itemsets, out: Output, items: ItemRules, filters: FilterSettings = _NO_FILTERS
) -> None:
    """Give the itemsets that pass, the commonest first."""
    kept = itemsets.filtered(filters, items.catalog)
    if out.form != "table":
        out.write(kept.column_pages(out.form))
    else:
        _show_table(kept, len(kept), f"{_among(kept, itemsets)} frequent itemsets", out, filters)


def show_levels(levels: Sequence[Level], out: Output) -> None:
    """Show Apriori's levels, apart from results that a program will read."""
    stream = sys.stdout if out.form == "table" else sys.stderr
    columns = {name: [f"{getattr(level, name):,}" for level in levels] for name in Level._fields}
    print(file=stream, flush=True)
    print_table(columns, stream.buffer)


def show_recommendations(recommendations: Sequence[Mapping[str, Any]], out: Output) -> None:
    """Give recommendations as the API has them or, where cells are flat, with a sentence."""
    columns = {
        name: [each[name] for each in recommendations]
        for name in ("item", "name", "score", "because")
    }
    if out.form not in ("jsonl", "json"):
        columns["because"] = list(map(_reason, columns["because"]))
    if out.form == "table":
        columns = {"item": columns["name"], "because": columns["because"]}
    out.write([columns])


def show_status(status: dict[str, Any], out: Output) -> None:
    """Give a pipeline's status as one record, or a line for each field."""
    if out.form in ("jsonl", "json"):
        out.write([{name: [value] for name, value in status.items()}])
        return
    fields = {name: value for name, value in status.items() if value is not None}
    fields["messages"] = tally(status["messages"])
    fields |= {name: f"{fields[name]:.3f}" for name in ("refresh_s", "rerun_s") if name in fields}
    fields["held_back"] = "yes" if status["held_back"] else "no"
    if stale := status["stale"]:
        fields["stale"] = f"{stale}. {_WHEN_STALE[stale]}"
    if drift := status.get("drift"):
        fields["drift"] = f"{drift['state']}. {drift['message']}"
        fields["open_incidents"] = drift["open_incidents"]
    if model := fields.pop("model", None):
        fields["model"] = "of generation {generation:,}, {age_s:,.0f} s old".format(**model)
    out.write([{"field": list(fields), "value": list(map(str, fields.values()))}])


def show_evaluation(report: "Report", out: Output) -> None:
    """Give each ranking's measures, with their intervals."""
    columns: dict[str, list[Any]] = {"ranking": [each.ranking for each in report.qualities]}
    for name in ("hit_rate", "mrr", "coverage"):
        estimates = [getattr(each, name) for each in report.qualities]
        if out.form == "table":
            form = "{:.3f} ({:.3f} to {:.3f})" if name == "mrr" else "{:.1%} ({:.1%} to {:.1%})"
            columns[name] = [form.format(*each) for each in estimates]
        else:
            for at, suffix in enumerate(("", "_low", "_high")):
                columns[name + suffix] = [each[at] for each in estimates]
    if out.form != "table":
        columns |= {name: [getattr(report, name)] * len(estimates) for name in ("limit", "trials")}
    out.write([columns])
    log.info("%s trials, with lists of %d; 95%% intervals.", f"{report.trials:,}", report.limit)


def tally(counts: Mapping[str, int]) -> str:
    """Write counts by outcome in one line."""
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "none"


def note_unknown(item: str, known: Iterable[object], finding: str) -> None:
    """Say that an item was not found, and which of the known ones was probably meant."""
    folded = {str(each).casefold(): str(each) for each in known}
    nearest = difflib.get_close_matches(item.casefold(), folded, n=1)
    log.info("%s%s", finding, f"; did you mean {folded[nearest[0]]!r}?" if nearest else ".")


def _note_no_rules(rules: Rules, catalog: Catalog, filters: FilterSettings) -> None:
    known = rules.tree.items
    for wanted in *filters.with_item, *filters.with_antecedent, *filters.with_consequent:
        labels = chain.from_iterable(map(catalog.labels, known))
        if not any(map(any_of([wanted]).match, labels)):
            note_unknown(str(wanted), known, f"No item matches {wanted!r}")
            return
    advice = ", and so may looser filters" if len(rules) else ""
    log.info("No rule is left: mining at a lower support or confidence may find some%s.", advice)


def _reason(because: dict[str, Any] | None) -> str:
    if not because:
        return "a best seller"
    antecedent = " + ".join(map(str, because["antecedent"]))
    return (
        f"in {because['confidence']:.0%} of baskets with {antecedent} (lift {because['lift']:.1f})"
    )


def _among(kept: Listing[Any], found: Listing[Any]) -> str:
    return f"{len(kept):,} kept from " * (len(kept) < len(found)) + f"{len(found):,}"


def _show_table(
    rows: Listing[Any], total: int, note: str, out: Output, filters: FilterSettings
) -> None:
    shown = rows.in_order()[: min(filters.top or _TABLE_ROWS, _MOST_TABLE_ROWS)]
    out.write([shown.readable()])
    rest = f"; {_FOR_ALL}" if len(shown) < total else ""
    log.info("Showing %s of %s%s.", f"{len(shown):,}", note, rest)
