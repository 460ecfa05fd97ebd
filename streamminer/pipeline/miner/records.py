"""The records of the rules and status topics: writing them, and reading back what is live."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import msgpack
import msgspec

from streamminer.pipeline.miner.differences import Differences
from streamminer.ports import Broker, Record
from streamminer.rules import Rules
from streamminer.settings import Settings

_ENCODERS = {"json": msgspec.json.encode, "msgpack": msgpack.packb}
_SHARED = "min_count", "generation", "window_start", "window_end"
_KEY = msgspec.json.Decoder(tuple[str, msgspec.Raw, msgspec.Raw])


class Generation(msgspec.Struct):
    """What one refresh of a segment came to. A status record holds these fields."""

    segment: str
    generation: int
    baskets: int
    min_count: int
    raised_from: int | None
    rules: int
    window_start: str | None
    window_end: str | None


class _Stamped(msgspec.Struct):
    generation: int


_GENERATION_DECODERS = {
    "json": msgspec.json.Decoder(_Stamped).decode,
    "msgpack": msgspec.msgpack.Decoder(_Stamped).decode,
}


class Inherited(NamedTuple):
    """What the topics held for a segment when this miner took it over."""

    generation: int
    live_keys: set[bytes]


def rule_records(
    generation: Generation, differences: Differences, inherited: set[bytes], encoding: str
) -> Iterator[Record]:
    """Give tombstones for the vanished and the ``inherited`` keys that have gone, then rules."""
    segment = msgspec.json.encode(generation.segment)
    keys, vanished = (
        [b"[%b,%b,%b]" % (segment, antecedent, consequent) for antecedent, consequent in sides]
        for sides in (differences.sides.tolist(), differences.vanished.tolist())
    )
    yield from (Record(key, None) for key in [*vanished, *sorted(inherited.difference(keys))])
    if keys:
        values = _values(generation, differences.rules, iter(keys))
        yield from map(Record, keys, map(_ENCODERS[encoding], values))


def _values(generation: Generation, rules: Rules, keys: Iterator[bytes]) -> Iterator[object]:
    """A value begins with what its key holds, which is quicker to read than to find again."""
    shared = [getattr(generation, name) for name in _SHARED]
    for page in rules.pages():
        columns = page.columns(sides=False)
        names = ("segment", "antecedent", "consequent", *columns, *_SHARED)
        for row, key in zip(zip(*columns.values(), strict=True), keys, strict=False):
            yield dict(zip(names, (*msgspec.json.decode(key), *row, *shared), strict=True))


def status_record(generation: Generation, lag: int, gaps: int, sent_at: str) -> Record:
    """Give the record that ends a generation, or says that it still holds."""
    status = {**msgspec.structs.asdict(generation), "lag": lag, "sent_at": sent_at, "gaps": gaps}
    return Record(generation.segment.encode(), msgspec.json.encode(status))


def read_live_rules(
    broker: Broker, settings: Settings, wanted: Callable[[str], bool]
) -> dict[str, dict[bytes, int]]:
    """Give the wanted segments' live keys, each with its generation, or -1 if it has none."""
    decode, wanted = _GENERATION_DECODERS[settings.rules_encoding], cache(wanted)
    live: defaultdict[str, dict[bytes, int]] = defaultdict(dict)
    for key, value, _ in broker.scan(settings.topic("rules")):
        rules = None
        try:
            if key and wanted(segment := _KEY.decode(key)[0]):
                rules = live[segment]
                if value is None:
                    rules.pop(key, None)
                else:
                    rules[key] = decode(value).generation
        except msgspec.DecodeError:  # Another writer's key, or a value in another encoding.
            if key and rules is not None:
                rules[key] = -1
    return {segment: rules for segment, rules in live.items() if rules}


def read_inherited(
    broker: Broker, settings: Settings, wanted: Callable[[str], bool] = lambda _: True
) -> dict[str, Inherited]:
    """Read what earlier miners left on the topics. Records of other writers are passed over."""
    generations: defaultdict[str, int] = defaultdict(int)
    for _, value, _ in broker.scan(settings.topic("status")):
        with suppress(msgspec.DecodeError):
            status = msgspec.json.decode(value or b"", type=Generation)
            generations[status.segment] = max(generations[status.segment], status.generation)
    live = read_live_rules(broker, settings, wanted)
    # A generation's rules are sent before its status, so they may be one further on.
    return {
        name: Inherited(generations[name] + 1, set(live.get(name, ())))
        for name in sorted(filter(wanted, {*generations, *live}))
    }
