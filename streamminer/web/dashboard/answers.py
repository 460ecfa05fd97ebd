"""What the pages need beyond the public API. These answers may change with any version."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import median
from typing import Annotated, Any

import msgspec
import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from streamminer.baskets import Item
from streamminer.catalog import spelling_key
from streamminer.drift.periods import Scale
from streamminer.drift.trends import Point
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.nodes import ROOT, Nodes
from streamminer.pipeline.lookups import Lookups, Served
from streamminer.rules import Rules
from streamminer.settings.values import about
from streamminer.sources.limits import MAX_BASKET_ITEMS
from streamminer.web.parameters import read_query
from streamminer.web.queries import SegmentQuery
from streamminer.web.replies import as_dicts

_MOST_ITEMS = 12
_MOST_NEIGHBOURS = 14
_ENOUGH_A_DAY = 50

_Items = Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_BASKET_ITEMS), about("Items.")]


@dataclass(frozen=True, kw_only=True)
class Query(SegmentQuery):
    """The parameters of all the answers."""

    q: Annotated[str, msgspec.Meta(max_length=200), about("Words to search for.")] = ""
    item: _Items = ()
    antecedent: _Items = ()
    consequent: _Items = ()
    period: Annotated[Scale | None, about("The length of a trend's periods.")] = None


Answer = Callable[[Lookups, Served, Query], dict[str, Any]]


def answer_routes(lookups: Lookups) -> list[BaseRoute]:
    """Serve each answer at ``/dashboard/NAME``."""

    def route(name: str, answer: Answer) -> Route:
        def respond(request: Request) -> Response:
            query = read_query(Query, request.scope["query_string"])
            if not (served := lookups.served(str(query.segment))):
                raise HTTPException(404, "nothing has been published for this segment")
            content = msgspec.json.encode(answer(lookups, served, query))
            return Response(content, media_type="application/json")

        return Route(f"/dashboard/{name}", respond, include_in_schema=False)

    return [route("items", _items), route("neighbours", _neighbours), route("rule", _rule)]


def _items(lookups: Lookups, served: Served, query: Query) -> dict[str, Any]:
    """The best sellers that hold every word of ``q``, apart from each ``item``."""
    tree, words = served.snapshot.result.rules.tree, spelling_key(query.q).split()
    singles = np.flatnonzero(tree.parents[1:] == ROOT) + 1
    ranked = tree.item_ids[singles[np.argsort(-tree.counts[singles], kind="stable")]]

    def matches(item: Item) -> bool:
        label = spelling_key(f"{item} {lookups.items.catalog.name(item)}")
        return item not in query.item and all(word in label for word in words)

    found = list(islice(filter(matches, map(tree.items.__getitem__, ranked)), _MOST_ITEMS))
    return {"items": found, "names": _names(lookups, [*found, *query.item])}


def _neighbours(lookups: Lookups, served: Served, query: Query) -> dict[str, Any]:
    """An item's partners in two-item rules with a lift above 1, and the rules among them all.

    With no ``item``, it is the one that has the most such rules.
    """
    rules, tree = served.rules, served.rules.tree
    pairs = rules[(tree.parents[tree.parents[rules.nodes[:, 2]]] == ROOT) & (rules.lift > 1)]
    ends = tree.item_ids[pairs.nodes[:, :2]]
    busiest = [tree.items[int(np.bincount(ends.ravel()).argmax())]] if pairs else []
    centre = query.item[:1] or busiest
    is_centre = np.isin(ends, _ids(tree, centre))
    partners = list(dict.fromkeys(ends[is_centre[:, ::-1]].tolist()))
    shown = partners[:_MOST_NEIGHBOURS]
    among = pairs[(is_centre | np.isin(ends, shown)).all(axis=1)]
    neighbours = [tree.items[item_id] for item_id in shown]
    return {
        "item": next(iter(centre), None),
        "neighbours": neighbours,
        "total": len(partners),
        "rules": as_dicts(among.columns()),
        "names": _names(lookups, [*centre, *neighbours]),
    }


def _rule(lookups: Lookups, served: Served, query: Query) -> dict[str, Any]:
    """A rule over time, and in the window, strong or not, unless it is too rare to be counted."""
    items = [*query.antecedent, *query.consequent]
    if not query.consequent or len(set(items)) < len(items):
        raise InputError("a rule needs a consequent, and each of its items only once")
    strong = served.snapshot.result.rules
    found = [_node(strong.tree, side) for side in (query.antecedent, query.consequent, items)]
    nodes = np.array([np.concatenate(found)])
    counted = as_dicts(Rules(strong.tree, nodes).columns()) if all(map(len, found)) else []
    trend = partial(lookups.trends(str(query.segment)).of, query.antecedent, query.consequent)
    period = query.period or _clearest_period(trend("day"))
    return {
        "rule": next(iter(counted), None),
        "strong": bool(counted and (strong.nodes == nodes).all(axis=1).any()),
        "period": period,
        "trend": [point._asdict() for point in trend(period)],
        "names": _names(lookups, items),
    }


def _clearest_period(days: list[Point]) -> Scale:
    """Hours for a new feed, and weeks for a rule that is too rare to show day by day."""
    if len(days) < 3:
        return "hour"
    thin = median(day.antecedent_count for day in days) < _ENOUGH_A_DAY
    return "week" if thin and len(days) >= 28 else "day"


def _node(tree: Nodes, items: Sequence[str]) -> Int64s:
    """The node of an itemset, in an array that is empty if there is none."""
    held, nodes = np.isin(tree.item_ids, _ids(tree, items)), np.array([ROOT])
    for _ in items:
        nodes = np.flatnonzero(held & np.isin(tree.parents, nodes))
    return nodes


def _ids(tree: Nodes, items: Iterable[Item]) -> list[int]:
    wanted = set(items)
    return [item_id for item_id, item in enumerate(tree.items) if item in wanted]


def _names(lookups: Lookups, items: Iterable[Item]) -> dict[Item, str]:
    return {item: lookups.items.catalog.name(item) for item in items}
