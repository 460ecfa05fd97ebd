"""A subset of JMESPath, compiled to work on a whole batch at a time.

Compiling an expression also notes in a ``Shape`` which keys it reads. The parser then builds
those alone, as structs, and each step of a path is one pass over a column.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import jmespath
import msgspec

from streamminer.errors import InputError
from streamminer.sources.feed.scalars import number

Column = Sequence[Any]
Reader = Callable[[Column], Column]
Node = Mapping[str, Any]

LISTS = (tuple, list)

_ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


class Object(msgspec.Struct, gc=False):
    """An object of a message, holding only the keys that some expression reads."""

    def __getitem__(self, key: str) -> Any:
        return getattr(self, _attribute(key))

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, _attribute(key), value)


class Shape:
    """What is read of one place in a message."""

    def __init__(self) -> None:
        self.keys: defaultdict[str, Shape] = defaultdict(Shape)
        self._element: Shape | None = None

    def read(self, *keys: str) -> None:
        """Note that these keys are read."""
        for key in keys:
            self.keys.setdefault(key, Shape())

    def element(self) -> "Shape":
        """Note that the place is read as a list, and give the shape of its elements."""
        self._element = self._element or Shape()
        return self._element

    def as_type(self) -> Any:
        """Give a type for msgspec. It admits any value, which may be in a message to skip."""
        if not self.keys and not self._element:
            return Any
        fields = [(_attribute(key), shape.as_type(), None) for key, shape in self.keys.items()]
        names = {_attribute(key): key for key in self.keys}
        struct: Any = msgspec.defstruct("Object", fields, bases=(Object,), rename=names)
        element = self._element.as_type() if self._element else Any
        return struct | tuple[element, ...] | str | int | float | bool | None  # type: ignore[valid-type]


class Expression(NamedTuple):
    """A function from a column to a column, and the places that its values may come from."""

    evaluate: Reader
    places: Sequence[Shape] = ()


def compile_expression(text: str, places: Sequence[Shape]) -> Expression:
    """Compile JMESPath that starts from any of ``places``.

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


def _attribute(key: str) -> str:
    return f"key_{key.encode().hex()}"


def _is_true(value: Any) -> bool:
    return bool(value) or type(value) in (int, float)  # In JMESPath, 0 is true.


def _current(_: Node, places: Sequence[Shape]) -> Expression:
    return Expression(lambda column: column, places)


def _literal(node: Node, _: Sequence[Shape]) -> Expression:
    return Expression(lambda column: [node["value"]] * len(column))


def _field(node: Node, places: Sequence[Shape]) -> Expression:
    key, name = node["value"], _attribute(node["value"])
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


def _list_of(places: Sequence[Shape]) -> list[Shape]:
    lists = [Shape() for _ in places]
    for made, place in zip(lists, places, strict=True):
        made._element = place
    return lists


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

    return Expression(evaluate, _list_of([*elements, *(place.element() for place in elements)]))


def _projection(node: Node, places: Sequence[Shape]) -> Expression:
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
        whole, end = tuple(picked), 0
        groups = [group and whole[end : (end := end + len(group))] for group in groups]
        if all(picked):
            return groups
        return [g and tuple(compress(g, map(operator.is_not, g, repeat(None)))) for g in groups]

    return Expression(evaluate, _list_of(pick.places))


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
