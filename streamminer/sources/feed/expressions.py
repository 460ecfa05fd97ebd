"""A subset of JMESPath, compiled to work on a whole batch at a time.

Each step of a path is one pass over a column. Compiling an expression also notes in a ``Shape``
which keys it reads.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import jmespath

from streamminer.errors import InputError
from streamminer.sources.feed.scalars import number
from streamminer.sources.feed.shapes import LISTS, Shape, attribute_of

Column = Sequence[Any]
Reader = Callable[[Column], Column]
Node = Mapping[str, Any]

_ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


class Expression(NamedTuple):
    """A function from a column to a column, and the places that its values may come from."""

    evaluate: Reader
    places: Sequence[Shape] = ()


def compile_expression(text: str, places: Sequence[Shape]) -> Expression:
    """Compile JMESPath that starts from any of ``places``.

    >>> import msgspec
    >>> shape = Shape()
    >>> sku = compile_expression("line.sku || name", [shape])
    >>> documents = [{"line": {"sku": 7}}, {"name": "tea"}, {}]
    >>> sku.evaluate(msgspec.convert(documents, list[shape.as_type()]))
    [7, 'tea', None]
    """
    try:
        return _compile(jmespath.compile(text).parsed, places)
    except (ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":")
        raise InputError(f"{text!r:.200} cannot be used as a path: {cause}") from None


def _compile(node: Node, places: Sequence[Shape]) -> Expression:
    if node["type"] not in _COMPILERS:
        raise ValueError("only a.b, [0], [], [*], [?...], comparisons, ||, && and ! are supported")
    return _COMPILERS[node["type"]](node, places)


def _is_true(value: Any) -> bool:
    return bool(value) or type(value) in (int, float)  # In JMESPath, 0 is true.


def _current(_: Node, places: Sequence[Shape]) -> Expression:
    return Expression(lambda column: column, places)


def _literal(node: Node, _: Sequence[Shape]) -> Expression:
    return Expression(lambda column: [node["value"]] * len(column))


def _field(node: Node, places: Sequence[Shape]) -> Expression:
    key, name = node["value"], attribute_of(node["value"])
    if any(character in '"\\' or character < " " for character in key):
        raise ValueError("a key cannot hold a quote, a backslash or a control character")
    pick = operator.attrgetter(name)

    def evaluate(column: Column) -> Column:
        try:
            return list(map(pick, column))
        except AttributeError:  # Some value is no object.
            return list(map(getattr, column, repeat(name), repeat(None)))

    return Expression(evaluate, [place.keys[key] for place in places])


def _index(node: Node, places: Sequence[Shape]) -> Expression:
    at = node["value"]
    return Expression(
        lambda column: [
            value[at] if type(value) in LISTS and -len(value) <= at < len(value) else None
            for value in column
        ],
        [place.element() for place in places],
    )


def _steps(node: Node, places: Sequence[Shape]) -> Expression:
    steps = []
    for child in node["children"]:
        step, places = _compile(child, places)
        steps.append(step)

    def evaluate(column: Column) -> Column:
        for step in steps:
            column = step(column)
        return column

    return Expression(evaluate, places)


def _either(node: Node, places: Sequence[Shape]) -> Expression:
    left, right = (_compile(child, places) for child in node["children"])

    def evaluate(column: Column) -> Column:
        values = left.evaluate(column)
        if all(values):
            return values
        if not any(values) and values.count(None) == len(values):
            return right.evaluate(column)
        rows = [row for row, value in enumerate(values) if not value and not _is_true(value)]
        merged = list(values)
        for row, value in zip(rows, right.evaluate([column[row] for row in rows]), strict=True):
            merged[row] = value
        return merged

    return Expression(evaluate, [*left.places, *right.places])


def _both(node: Node, places: Sequence[Shape]) -> Expression:
    left, right = (_compile(child, places) for child in node["children"])
    return Expression(
        lambda column: [
            second if first or _is_true(first) else first
            for first, second in zip(left.evaluate(column), right.evaluate(column), strict=True)
        ],
        [*left.places, *right.places],
    )


def _negation(node: Node, places: Sequence[Shape]) -> Expression:
    inner = _compile(node["children"][0], places).evaluate
    return Expression(
        lambda column: [value is None or not _is_true(value) for value in inner(column)]
    )


def _comparison(node: Node, places: Sequence[Shape]) -> Expression:
    # To JMESPath, both "PAID" and true name keys: such a test would quietly match nothing.
    if all(child["type"] != "literal" for child in node["children"]):
        raise ValueError("compare with text in single quotes, or with `true`, `null` or `12`")
    sides = [_compile(child, places).evaluate for child in node["children"]]
    if order := _ORDERINGS.get(node["value"]):
        return Expression(
            lambda column: list(map(order, *(map(number, side(column)) for side in sides)))
        )
    equality = getattr(operator, node["value"])
    return Expression(lambda column: list(map(equality, *(side(column) for side in sides))))


def _lists(column: Column) -> list[Any]:
    return [value if type(value) in LISTS else None for value in column]


def _flatten(node: Node, places: Sequence[Shape]) -> Expression:
    inner = _compile(node["children"][0], places)
    elements = [place.element() for place in inner.places]

    def flat(value: Any) -> Any:
        if type(value) not in LISTS:
            return None
        return tuple(chain.from_iterable(v if type(v) in LISTS else (v,) for v in value))

    def evaluate(column: Column) -> Column:
        groups = _lists(inner.evaluate(column))
        kinds = set(map(type, chain.from_iterable(filter(None, groups))))
        return groups if kinds.isdisjoint(LISTS) else list(map(flat, groups))

    nested = [place.element() for place in elements]
    return Expression(evaluate, [Shape(element=place) for place in elements + nested])


def _projection(node: Node, places: Sequence[Shape]) -> Expression:
    """Evaluate ``lists[?test].pick`` on the elements of all the lists as one column."""
    lists = _compile(node["children"][0], places)
    elements = [place.element() for place in lists.places]
    pick, *tests = (_compile(child, elements) for child in node["children"][1:])

    def evaluate(column: Column) -> Column:
        groups = _lists(lists.evaluate(column))
        flat = list(chain.from_iterable(filter(None, groups)))
        picked = pick.evaluate(flat)
        for test in tests:
            passed = zip(picked, test.evaluate(flat), strict=True)
            picked = [value if ok or _is_true(ok) else None for value, ok in passed]
        return _regrouped(tuple(picked), groups)

    return Expression(evaluate, [Shape(element=place) for place in pick.places])


def _regrouped(values: tuple[Any, ...], groups: list[Any]) -> Column:
    """Cut values into runs as long as the groups that they came from, and then drop nulls."""
    end = 0
    runs = [group and values[end : (end := end + len(group))] for group in groups]
    if all(values):
        return runs
    return [run and tuple(compress(run, map(operator.is_not, run, repeat(None)))) for run in runs]


_COMPILERS: dict[str, Callable[[Node, Sequence[Shape]], Expression]] = {
    "and_expression": _both,
    "comparator": _comparison,
    "current": _current,
    "field": _field,
    "filter_projection": _projection,
    "flatten": _flatten,
    "identity": _current,
    "index": _index,
    "index_expression": _steps,
    "literal": _literal,
    "not_expression": _negation,
    "or_expression": _either,
    "pipe": _steps,
    "projection": _projection,
    "subexpression": _steps,
}
