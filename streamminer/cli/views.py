"""Results as the commands show them: the best few for people, and all of them otherwise."""

import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamminer.cli.output import Columns, Output, print_table
from streamminer.interest import most_interesting_first
from streamminer.itemsets import ROOT, Itemsets, pages
from streamminer.mining.frequent import Level
from streamminer.rules import Rules
from streamminer.settings import MiningSettings
from streamminer.sources.items import ItemRules

log = logging.getLogger(__name__)

_TABLE_ROWS = 30
_FOR_ALL = "--format csv or -o FILE gives them all"


def note_thresholds(n_baskets: int, min_count: int, settings: MiningSettings) -> None:
    """Say which count the support came to."""
    chosen = "" if settings.min_support or settings.min_count else ", chosen automatically"
    support = f"{100 * min_count / max(1, n_baskets):.3g}%"
    log.info(
        "%s baskets; minimum count %s (%s)%s.", f"{n_baskets:,}", f"{min_count:,}", support, chosen
    )


def show_rules(rules: Rules, out: Output, items: ItemRules) -> None:
    """Give rules, the most interesting first. A table folds away those with no lift."""
    rules = most_interesting_first(rules)
    if out.form != "table":
        out.write(page.columns() for page in (list(pages(rules)) or [rules]))
        return
    lifted = rules[rules.lift > 1]
    shown = list(lifted[:_TABLE_ROWS])
    columns: Columns = {
        "antecedent": [_named(rule.antecedent, items) for rule in shown],
        "consequent": [_named(rule.consequent, items) for rule in shown],
        "count": [f"{rule.count:,}" for rule in shown],
        "support": [f"{rule.support:.2%}" for rule in shown],
        "confidence": [f"{rule.confidence:.1%}" for rule in shown],
        "lift": [f"{rule.lift:.2f}" for rule in shown],
    }
    out.write([columns])
    folded = len(rules) - len(lifted)
    note = f"Showing {len(shown):,} of {len(rules):,} strong rules"
    note += f"; {folded:,} with a lift of 1 or less are folded away" if folded else ""
    log.info("%s.", note + (f"; {_FOR_ALL}" if len(shown) < len(rules) else ""))


def show_itemsets(itemsets: Itemsets, out: Output, items: ItemRules) -> None:
    """Give itemsets, the commonest first."""
    itemsets = itemsets[np.argsort(-itemsets.counts, kind="stable")]
    if out.form != "table":
        out.write(page.columns() for page in (list(pages(itemsets)) or [itemsets]))
        return
    shown, n_baskets = list(itemsets[:_TABLE_ROWS]), itemsets.tree.counts[ROOT]
    columns: Columns = {
        "items": [_named(itemset.items, items) for itemset in shown],
        "count": [f"{itemset.count:,}" for itemset in shown],
        "support": [f"{itemset.count / n_baskets:.2%}" for itemset in shown],
    }
    out.write([columns])
    note = f"Showing {len(shown):,} of {len(itemsets):,} frequent itemsets"
    log.info("%s.", note + (f"; {_FOR_ALL}" if len(shown) < len(itemsets) else ""))


def show_levels(levels: Sequence[Level], out: Output) -> None:
    """Show Apriori's levels, apart from results that a program will read."""
    stream = sys.stdout if out.form == "table" else sys.stderr
    columns = {name: [f"{getattr(level, name):,}" for level in levels] for name in Level._fields}
    print(file=stream, flush=True)
    print_table(columns, stream.buffer)


def show_recommendations(recommendations: list[dict[str, Any]], out: Output) -> None:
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
    out.write([{"field": list(fields), "value": list(map(str, fields.values()))}])


def tally(counts: Mapping[str, int]) -> str:
    """Write counts by outcome in one line."""
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "none"


def _reason(because: dict[str, Any] | None) -> str:
    if not because:
        return "a best seller"
    antecedent = " + ".join(map(str, because["antecedent"]))
    return (
        f"in {because['confidence']:.0%} of baskets with {antecedent} (lift {because['lift']:.1f})"
    )


def _named(side: tuple[Any, ...], items: ItemRules) -> tuple[str, ...]:
    return tuple(map(items.name, side))
