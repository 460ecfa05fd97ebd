"""What a look-up gives: plain dictionaries, the same in Python and as JSON."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypedDict

from streamminer.baskets import Item
from streamminer.recommend.model import Ranked


class Reason(TypedDict):
    """The cart's best rule for an item, strong or not."""

    antecedent: list[str]
    count: int
    confidence: float
    lift: float


class Suggestion(TypedDict):
    """An item to offer. The score only orders the list, and a best seller has no reason."""

    item: str
    name: str
    score: float
    because: Reason | None


class Source(TypedDict):
    """Where an answer came from, and the seconds since the miner last confirmed that."""

    segment: str
    generation: int
    window_end: str | None
    age_s: float


class Answer(Source):
    """The recommendations for one cart."""

    recommendations: list[Suggestion]


class Stamp(NamedTuple):
    """A generation, and when the miner last wrote that it was the latest."""

    segment: str
    generation: int
    window_end: str | None
    written_us: int

    def source(self) -> Source:
        """Tell it with its age, to the millisecond."""
        age_ms = time.time_ns() // 1_000_000 - self.written_us // 1_000
        return {
            "segment": self.segment,
            "generation": self.generation,
            "window_end": self.window_end,
            "age_s": max(0, age_ms) / 1_000,
        }


def answer(ranked: Iterable[Ranked], name: Callable[[Item], str], stamp: Stamp) -> Answer:
    """Word a model's list."""
    suggestions: list[Suggestion] = [
        {
            "item": str(item),
            "name": name(item),
            "score": score,
            "because": {
                "antecedent": [str(because[0][0])],
                "count": because[1],
                "confidence": because[2],
                "lift": because[3],
            }
            if because
            else None,
        }
        for item, score, because in ranked
    ]
    return {"recommendations": suggestions, **stamp.source()}
