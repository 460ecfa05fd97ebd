"""What the pages need beyond the public API. These answers may change with any version."""

from collections.abc import Callable, Iterable
from itertools import islice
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
from streamminer.errors import InputError
from streamminer.itemsets import ROOT, Nodes, as_dicts
from streamminer.kernels import Int64s
from streamminer.pipeline.lookups import Lookups, Served
from streamminer.ports import ALL
from streamminer.rules import Rules

_MOST_ITEMS = 20
_MOST_NEIGHBOURS = 14

Items = Annotated[list[str], msgspec.Meta(max_length=100)]


class Query(msgspec.Struct, forbid_unknown_fields=True):
    segment: str = ALL
    q: Annotated[str, msgspec.Meta(max_length=200)] = ""
    item: Items = []
    antecedent: Items = []
    consequent: Items = []
    period: Scale = "day"


Answer = Callable[[Lookups, Served, Query], dict[str, Any]]


def answer_routes(lookups: Lookups) -> list[BaseRoute]:
    """Serve each answer at ``/dashboard/NAME``."""

    def route(name: str, answer: Answer) -> Route:
        def respond(request: Request) -> Response:
            given = request.query_params
            lists = {each: given.getlist(each) for each in ("item", "antecedent", "consequent")}
            query = msgspec.convert({**given, **lists}, Query)
            if not (served := lookups.served(query.segment)):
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
        label = spelling_key(f"{item} {lookups.items.name(item)}")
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
    busiest = [tree.items[np.bincount(ends.ravel()).argmax()]] if pairs else []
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
    trend = lookups.trends(query.segment).of(query.antecedent, query.consequent, query.period)
    return {
        "rule": next(iter(counted), None),
        "strong": bool(counted and (strong.nodes == nodes).all(axis=1).any()),
        "trend": [point._asdict() for point in trend],
        "names": _names(lookups, items),
    }


def _node(tree: Nodes, items: list[str]) -> Int64s:
    """The node of an itemset, in an array that is empty if there is none."""
    held, nodes = np.isin(tree.item_ids, _ids(tree, items)), np.array([ROOT])
    for _ in items:
        nodes = np.flatnonzero(held & np.isin(tree.parents, nodes))
    return nodes


def _ids(tree: Nodes, items: Iterable[Item]) -> list[int]:
    wanted = set(items)
    return [item_id for item_id, item in enumerate(tree.items) if item in wanted]


def _names(lookups: Lookups, items: Iterable[Item]) -> dict[Item, str]:
    return {item: lookups.items.name(item) for item in items}
