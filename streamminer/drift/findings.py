"""A change in one rule, as people and the drift topic are told of it."""

from typing import Literal, Self

import msgspec

from streamminer.baskets import Item

Kind = Literal["emerged", "vanished", "strengthened", "weakened"]

NEGLIGIBLE = 0.1
"""A rule has emerged or vanished if its lower level is at most this share of its higher."""

_VERBS = {"strengthened": "rose", "weakened": "fell", "emerged": "emerged", "vanished": "vanished"}


class Sides(msgspec.Struct, frozen=True):
    """A rule. With an empty antecedent, it stands for an item's own share of baskets."""

    antecedent: tuple[Item, ...]
    consequent: tuple[Item, ...]

    @property
    def items(self) -> tuple[Item, ...]:
        return self.consequent + self.antecedent

    def __str__(self) -> str:
        sides = (", ".join(map(str, side)) for side in (self.antecedent, self.consequent) if side)
        return " ⇒ ".join(sides)


class Level(msgspec.Struct, frozen=True):
    """How a rule stood in some baskets. Its confidence is 0 if none held the antecedent."""

    count: int
    antecedent_count: int
    confidence: float

    @classmethod
    def of(cls, count: float, antecedent_count: float) -> Self:
        hits, trials = round(count), round(antecedent_count)
        return cls(hits, trials, hits / trials if trials else 0.0)

    def __str__(self) -> str:
        return f"{100 * self.confidence:.{0 if self.confidence >= 0.1 else 1}f}%"


class Finding(msgspec.Struct, frozen=True):
    """One cause: the rule that shows it best, and the others that it moved."""

    kind: Kind
    antecedent: tuple[Item, ...]
    consequent: tuple[Item, ...]
    before: Level
    after: Level
    p_value: float
    summary: str
    related: tuple[Sides, ...]

    @classmethod
    def of(
        cls, rule: Sides, before: Level, after: Level, p_value: float, related: tuple[Sides, ...]
    ) -> Self:
        kind = _kind(before.confidence, after.confidence)
        summary = f"{rule} {_VERBS[kind]}, from {before} to {after} of {_whole(rule)}."
        return cls(kind, rule.antecedent, rule.consequent, before, after, p_value, summary, related)

    @property
    def rule(self) -> Sides:
        return Sides(self.antecedent, self.consequent)

    def ending(self, after: Level, p_value: float, *, returned: bool) -> Self:
        """The same finding once the rule is back, or its new level has become the norm."""
        level = f"{after} of {_whole(self.rule)}"
        summary = f"{self.rule} has settled at {level}, where it was {self.before}."
        if returned:
            summary = f"{self.rule} is back to normal, at {level}."
        return msgspec.structs.replace(self, after=after, p_value=p_value, summary=summary)


def _kind(before: float, after: float) -> Kind:
    if after > before:
        return "emerged" if before <= NEGLIGIBLE * after else "strengthened"
    return "vanished" if after <= NEGLIGIBLE * before else "weakened"


def _whole(rule: Sides) -> str:
    return (
        f"baskets with {' and '.join(map(str, rule.antecedent))}" if rule.antecedent else "baskets"
    )
