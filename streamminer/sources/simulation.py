"""Seeded synthetic receipts, with planted rules and changes whose truth is known."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple, Self

import numpy as np

from streamminer.baskets import Baskets, offsets_of
from streamminer.errors import InputError
from streamminer.kernels import Int64s, Mask
from streamminer.settings.values import Ratio
from streamminer.sources.files.receipts import Receipts, plural
from streamminer.times import HOUR_US, to_iso, to_us

MAX_BASKETS = 50_000_000
MAX_DAYS = 3_660
MAX_STORES = 1_000

# From the best seller down.
_ITEMS = (  # noqa: SIM905
    "milk,bread,bananas,eggs,cheese,coffee,yogurt,apples,beer,chicken,tomatoes,butter,potatoes,"
    "orange juice,onions,crisps,chocolate,pasta,red wine,cereal,ham,carrots,cola,rice,croissants,"
    "lettuce,toilet paper,biscuits,tea,ice cream,minced beef,sandwich,cucumber,frozen pizza,"
    "bacon,sparkling water,grapes,sausages,pasta sauce,peppers,lemons,mushrooms,salmon,sugar,"
    "avocados,jam,flour,newspaper,olive oil,tuna,ketchup,cat food,washing powder,toothpaste,"
    "shampoo,honey,peanut butter,garlic,spinach,parmesan,baby wipes,diapers,tonic,gin,limes,"
    "flowers,batteries,charcoal,tortillas,salsa"
).split(",")
_MORNING = ("coffee", "croissants", "newspaper", "orange juice", "sandwich")
_EVENING = ("red wine", "frozen pizza", "crisps", "ice cream")
_WEEKEND = ("red wine", "croissants", "bacon", "sausages", "charcoal", "flowers")

_TRAFFIC_BY_WEEKDAY = np.array([0.88, 0.85, 0.9, 0.97, 1.15, 1.3, 0.95])
_OPENS = 7
_TRAFFIC_BY_HOUR = np.array([3, 5, 5, 6, 7, 9, 8, 6, 6, 8, 11, 10, 8, 5, 3]) / 100
_BLOCK = 50_000


@dataclass(frozen=True)
class Planted:
    """A rule that holds. With no antecedent, ``confidence`` is the item's share of baskets."""

    antecedent: tuple[str, ...]
    consequent: str
    confidence: float
    support: float | None = None
    """If given, the antecedent is made just common enough for it."""

    def __post_init__(self) -> None:
        if not 0 <= (self.support or 0) <= self.confidence <= 1:
            raise InputError("a planted rule needs 0 <= support <= confidence <= 1")
        if not all((*self.antecedent, self.consequent)) or self.consequent in self.antecedent:
            raise InputError("a planted rule needs named items, and none on both sides")


@dataclass(frozen=True)
class Change:
    """A rule that takes over, some days into the feed."""

    rule: Planted
    day: float
    ramp_days: float = 0
    """How long it takes to come into full force: 0 is sudden."""
    days: float | None = None
    """How long it lasts, if not for good."""
    store: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an item or a rule, and then the other fields by name.

        >>> change = Change.parse("gin + limes => tonic, confidence=30%, day=20, store=s2")
        >>> change.rule.antecedent, change.rule.confidence, change.day, change.store
        (('gin', 'limes'), 0.3, 20.0, 's2')
        """
        sides, *rest = text.split(",")
        antecedent, _, consequent = map(str.strip, sides.rpartition("=>"))
        items = tuple(map(str.strip, antecedent.split("+"))) if antecedent else ()
        try:
            pairs = (map(str.strip, each.split("=")) for each in rest)
            named: dict[str, Any] = {
                name: value if name == "store" else float(Ratio.parse(value))
                for name, value in pairs
            }
            rule = Planted(items, consequent, named.pop("confidence"), named.pop("support", None))
            return cls(rule, **named)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"cannot plant {text!r:.80}: write ITEM or A+B=>C, then ,confidence=30%,day=20, "
                "and any of support (at most the confidence), days, ramp_days and store"
            ) from None


RULES = (
    Planted(("diapers",), "beer", 0.65, 0.05),
    Planted(("pasta",), "pasta sauce", 0.6, 0.06),
    Planted(("pasta", "pasta sauce"), "parmesan", 0.45),
    Planted(("gin",), "tonic", 0.8, 0.02),
    Planted(("cereal",), "milk", 0.7, 0.055),
    Planted(("diapers",), "baby wipes", 0.4),
)


class Simulation(NamedTuple):
    """Receipts in time order, and what was planted in them as plain data."""

    receipts: Receipts
    truth: dict[str, Any]


def typical_changes(days: float) -> tuple[Change, ...]:
    """A halved rule, a stock-out, a new pair and a slow decline, in a feed's second half."""
    return (
        Change(Planted(("diapers",), "beer", 0.325), round(0.5 * days)),
        Change(Planted((), "bananas", 0), round(0.6 * days), days=3),
        Change(Planted(("tortillas",), "salsa", 0.8), round(0.7 * days)),
        Change(Planted(("gin",), "tonic", 0.35), round(0.75 * days), ramp_days=days / 8),
    )


def simulate(
    *,
    days: int = 56,
    baskets_per_day: int = 8_000,
    stores: int = 5,
    changes: Sequence[Change | str] = (),
    rules: Sequence[Planted] = RULES,
    seed: int = 0,
    start: date = date(2025, 1, 6),
    zone: tzinfo = UTC,
) -> Simulation:
    """Make a feed that is busiest on Saturdays and in the early evening.

    A change may be given as the text that ``Change.parse`` reads.

    >>> receipts, truth = simulate(days=2, baskets_per_day=100, changes=typical_changes(2))
    >>> truth["changes"][0]["start"], receipts.segments[0][0]
    ('2025-01-07T00:00:00Z', 's')
    """
    planned = [each if isinstance(each, Change) else Change.parse(each) for each in changes]
    shop = _Shop(stores, rules, planned, seed)
    _check_length(days, baskets_per_day, planned)
    first = datetime(start.year, start.month, start.day, tzinfo=zone)
    parts = [
        part
        for day in range(days)
        for part in shop.trade(day, first + timedelta(day), baskets_per_day)
    ]
    baskets, times_us, store_ids = zip(*parts, strict=True)
    segments = np.array(shop.stores, object)[np.concatenate(store_ids)].tolist()
    note = f"Simulated {plural(days, 'day')} of receipts from seed {seed}."
    truth = {
        "seed": seed,
        "stores": shop.stores,
        "rules": [_rule_truth(rule) for rule in rules],
        "changes": [_change_truth(change, first) for change in planned],
    }
    return Simulation(
        Receipts(Baskets.concat(baskets), np.concatenate(times_us), segments, [note]), truth
    )


def _check_length(days: int, baskets_per_day: int, changes: Sequence[Change]) -> None:
    if not (1 <= days <= MAX_DAYS and 1 <= baskets_per_day <= MAX_BASKETS // days):
        raise InputError(f"simulate from 1 to {MAX_DAYS:,} days, and up to {MAX_BASKETS:,} baskets")
    if any(each.day > days or max(each.ramp_days, each.days or 0) > MAX_DAYS for each in changes):
        raise InputError(f"a change must start within the {days:,} days, and last under 10 years")


class _Shop:
    def __init__(
        self, stores: int, rules: Sequence[Planted], changes: Sequence[Change], seed: int
    ) -> None:
        if not 1 <= stores <= MAX_STORES or seed < 0:
            raise InputError(f"simulate from 1 to {MAX_STORES:,} stores, with a seed of 0 or more")
        self.stores = [f"s{number}" for number in range(1, stores + 1)]
        for change in changes:
            if change.store not in (None, *self.stores):
                raise InputError(f"there is no store {change.store}; use s1 to s{stores}")
        self._rules, self._changes = rules, changes
        self._random = np.random.default_rng(seed)
        planted = [*rules, *(change.rule for change in changes)]
        named = [item for rule in planted for item in (*rule.antecedent, rule.consequent)]
        self._items = list(dict.fromkeys([*_ITEMS, *named]))
        shares = np.zeros(len(self._items))
        shares[: len(_ITEMS)] = 0.3 * 0.955 ** np.arange(len(_ITEMS))
        tastes = self._random.lognormal(0, 0.15, (len(shares), stores))
        self._shares = (shares[:, None] * tastes).astype(np.float32)
        self._store_sizes = self._random.dirichlet(np.full(stores, 8))

    def trade(
        self, day: int, midnight: datetime, baskets_per_day: int
    ) -> list[tuple[Baskets, Int64s, Int64s]]:
        """Make one day's baskets with their times and stores, a block at a time."""
        size = self._random.poisson(baskets_per_day * _TRAFFIC_BY_WEEKDAY[midnight.weekday()])
        by_hour = self._random.multinomial(size, _TRAFFIC_BY_HOUR)
        hours = np.sort(np.repeat(np.arange(len(by_hour)), by_hour) + self._random.random(size))
        blocks = np.array_split(hours, size // _BLOCK + 1)
        return [self._sell(day, midnight, block) for block in blocks]

    def _sell(self, day: int, midnight: datetime, hours: Any) -> tuple[Baskets, Int64s, Int64s]:
        """Fill a basket at each of some hours since opening, and keep those that are not empty."""
        stores = self._random.choice(len(self.stores), len(hours), p=self._store_sizes)
        held = self._habits(_OPENS + hours, stores, weekend=midnight.weekday() >= 5)
        for rule in self._rules:
            self._plant(held, rule, np.ones(len(hours), np.bool_))
        for change in self._changes:
            self._plant(held, change.rule, self._under(change, day + (_OPENS + hours) / 24, stores))
        sizes = held.sum(axis=0)
        item_ids = (np.flatnonzero(held.T) % len(held)).astype(np.int32)
        baskets = Baskets(offsets_of(sizes[sizes > 0]), item_ids, self._items)
        opens_us = to_us(midnight + timedelta(hours=_OPENS))
        times_us = opens_us + (hours * HOUR_US).astype(np.int64) // 1_000 * 1_000
        return baskets, times_us[sizes > 0], stores[sizes > 0]

    def _habits(self, hours: Any, stores: Int64s, *, weekend: bool) -> Mask:
        """Mark what each basket would hold without any rule, in a row for each item."""
        chances = self._shares.take(stores, axis=1)
        chances *= self._random.uniform(0.6, 1.4, len(hours)).astype(np.float32)  # The trip's size.
        chances[self._rows(_MORNING)] *= np.where(hours < 11, 2, 0.75)
        chances[self._rows(_EVENING)] *= np.where(hours >= 17, 1.7, 0.6)
        chances[self._rows(_WEEKEND)] *= 1.8 if weekend else 0.7
        return np.asarray(self._random.random(chances.shape, np.float32) < chances)

    def _under(self, change: Change, days: Any, stores: Int64s) -> Mask:
        """Mark the baskets that a change has reached."""
        elapsed = days - change.day
        reached = elapsed >= change.ramp_days * self._random.random(len(days))
        if change.days is not None:
            reached &= elapsed < change.days
        if change.store:
            reached &= stores == self.stores.index(change.store)
        return np.asarray(reached)

    def _plant(self, held: Mask, rule: Planted, chosen: Mask) -> None:
        antecedent = self._rows(rule.antecedent)
        draws = self._random.random((2, len(chosen)))
        if rule.support is not None and antecedent:
            wanted = draws[0] * rule.confidence < rule.support
            held[antecedent] |= chosen & wanted
            held[antecedent[0]] &= ~(chosen & ~wanted & held[antecedent].all(axis=0))
        chosen = chosen & held[antecedent].all(axis=0)
        held[self._items.index(rule.consequent), chosen] = draws[1, chosen] < rule.confidence

    def _rows(self, items: Sequence[str]) -> list[int]:
        return [self._items.index(item) for item in items]


def _rule_truth(rule: Planted) -> dict[str, Any]:
    return asdict(rule) | {"antecedent": sorted(rule.antecedent), "consequent": [rule.consequent]}


def _change_truth(change: Change, first: datetime) -> dict[str, Any]:
    def after(days: float) -> str:
        return to_iso(to_us(first + timedelta(change.day + days)))

    end = None if change.days is None else after(change.days)
    times = {"start": after(0), "in_full": after(change.ramp_days), "end": end}
    return _rule_truth(change.rule) | times | {"store": change.store}
