"""What a sample of messages holds, and the mapping that its keys suggest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from streamminer.ports import Batch
from streamminer.settings import FeedSettings
from streamminer.sources.feed.parsing import Parser
from streamminer.sources.feed.presets import PLAIN, PLAIN_ENTRY_ITEM
from streamminer.sources.feed.verdicts import Verdicts

# How the path of each thing may end, in lower case and with letters alone, in tiers from the best.
_ENDINGS = {
    "items": ("items|lines|products|entries|positions|basket|cart", ""),
    "id": ("(order|receipt|transaction|sale|invoice|ticket)(id|no|number)", "^id"),
    "time": ("(created|placed|sold|ordered)(at|on)", "^(ts|at)|time|timestamp|date"),
    "store": ("(store|shop|location|branch|site|outlet)(id|no|number|code)?",),
    "item": ("sku|upc|ean|gtin|barcode|(product|item|article)(id|no|code)?", "name|title"),
    "quantity": ("quantity|qty|units|count",),
}
_CANCELLED = re.compile(r"[a-z_.]{0,20}(cancel|void)[a-z_.]{0,20}", re.IGNORECASE)
_NO_ZONE = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+")


class Survey:
    """The values at each path, from the mapping's ``root``.

    >>> order = b'{"order": {"no": 7, "lines": [{"sku": "tea", "units": 2}]}}'
    >>> Survey([Batch(0, 0, 1, 1, [0], [0], [order])], FeedSettings()).unmapped()
    {'items': 'order.lines', 'id': 'order.no', 'quantity': 'units'}
    """

    def __init__(self, batches: Iterable[Batch], settings: FeedSettings) -> None:
        self._mapped: Mapping[str, str] = settings.mapping.paths if settings.mapping else {}
        root = f"{self._mapped['root']}." if "root" in self._mapped else ""
        parser = Parser(Any, settings.schema_registry)
        self.values: dict[str, list[Any]] = defaultdict(list)
        for batch in batches:
            for document in parser.parse(batch.values, Verdicts(batch)):
                for path, value in _leaves(document if type(document) is dict else {}, ""):
                    if path.startswith(root):
                        self.values[path.removeprefix(root)].append(value)

    def unmapped(self) -> dict[str, str]:
        """Suggest a path for each thing that the messages seem to hold and nothing reads."""
        lists = [path.rpartition("[]")[0] for path in self.values if "[]" in path]
        outer = [path for path in self.values if "[]" not in path]
        items = self._mapped.get("items", _best("items", lists) or "").removesuffix("[]")
        entry = f"{items}[]."
        inner = [path.removeprefix(entry) for path in self.values if path.startswith(entry)]
        found = {
            "items": f"{items}[]" if "[]" in items else items,
            **{key: _best(key, outer) for key in ("id", "time", "store")},
            **{key: _best(key, inner if items else outer) for key in ("item", "quantity")},
            "void": next(self._cancellations(outer), None),
        }
        read = {key for key in found if self._is_read(key, inner)}
        if "id" in inner and "item" not in self._mapped and _best("item", inner, tiers=1):
            read.remove("item")  # Beside a product's code, `id` is likely to be the line's.
        if not (found["id"] or "id" in read):
            read.add("store")  # It only tells apart receipts with the same id.
        return {key: path for key, path in found.items() if path and key not in read}

    def has_local_times(self) -> bool:
        """Whether any time names no zone."""
        times = self.values.get(self._mapped.get("time", PLAIN["time"]), ())
        return any(type(each) is str and _NO_ZONE.fullmatch(each) for each in times)

    def _is_read(self, key: str, inner: list[str]) -> bool:
        plain = {**PLAIN, "item": PLAIN_ENTRY_ITEM}[key].split(" || ")
        held = inner if inner and key in ("item", "quantity") else self.values
        return key in self._mapped or any(path.partition("[]")[0] in plain for path in held)

    def _cancellations(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            for value in self.values[path]:
                if type(value) is str and _CANCELLED.fullmatch(value):
                    yield f"{path} == '{value}'"


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if type(value) is dict:
        for key, inner in value.items():
            plain = str(key).isascii() and str(key).isidentifier()
            name = key if plain else msgspec.json.encode(str(key)).decode()
            yield from _leaves(inner, f"{path}.{name}" if path else name)
    elif type(value) is list:
        for inner in value:
            yield from _leaves(inner, f"{path}[]")
    elif value is not None:
        yield path, value


def _best(key: str, paths: list[str], tiers: int | None = None) -> str | None:
    letters = {path: re.sub("[^a-z]", "", path.lower()) for path in paths}
    for ending in _ENDINGS[key][:tiers]:
        if found := [path for path in letters if re.search(f"({ending})$", letters[path])]:
            return min(found, key=lambda path: path.count("."))
    return None
