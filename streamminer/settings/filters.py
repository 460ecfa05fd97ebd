"""Settings that choose among the strong rules and frequent itemsets, and what is said of each."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from streamminer.settings.hints import did_you_mean
from streamminer.settings.values import Positive, Ratio, Share, about

ITEMSET_MEASURES = "count", "support", "length"
MEASURES = (
    *ITEMSET_MEASURES,
    *("antecedent_count", "antecedent_support", "antecedent_length"),
    *("consequent_count", "consequent_support", "consequent_length"),
    *("confidence", "confidence_low", "confidence_high", "lift", "lift_low", "lift_high"),
    *("leverage", "conviction", "certainty", "zhangs_metric", "odds_ratio"),
    *("jaccard", "cosine", "kulczynski", "imbalance_ratio", "chi_squared", "p_value"),
)

_CONDITION = re.compile(r"([^<>=!]*)(<=|>=|!=|==?|<|>)\s*(-?)(.*)", re.DOTALL)


class Measure(str):
    """The name of a measure."""

    @classmethod
    def parse(cls, value: object) -> Self:
        name = re.sub("[ -]", "_", str(value).strip().lower())
        if name in MEASURES:
            return cls(name)
        advice = did_you_mean(name[:40], MEASURES, 0.7) or f"choose from {', '.join(MEASURES)}"
        raise ValueError(f"there is no measure {name[:40]!r}; {advice}")


class Condition:
    """A comparison of a measure with a number.

    >>> print(Condition.parse("Confidence >= 60%"))
    confidence>=0.6
    """

    def __init__(self, measure: Measure, comparison: str, bound: float) -> None:
        self.measure, self.comparison, self.bound = measure, comparison, bound

    @classmethod
    def parse(cls, value: object) -> Self:
        match = _CONDITION.fullmatch(str(value)) if len(str(value)) < 100 else None
        if not match:
            raise ValueError("expected a condition such as 'lift>=2' (in a shell, quote it)")
        name, comparison, minus, number = match.groups()
        try:
            bound = float(Ratio.parse(number))
        except ValueError:
            raise ValueError(f"expected one number after {comparison}, not {number!r}") from None
        return cls(Measure.parse(name), comparison.replace("==", "="), -bound if minus else bound)

    def __str__(self) -> str:
        return f"{self.measure}{self.comparison}{self.bound}"


Patterns = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FilterSettings:
    """Which of the strong rules and frequent itemsets to give. By default, all of them."""

    where: Annotated[
        tuple[Condition, ...], about("A condition on a measure, such as 'lift>=2'. Repeatable.")
    ] = ()
    with_item: Annotated[
        Patterns, about("An item, or a pattern with * and ?, required on either side. Repeatable.")
    ] = ()
    with_antecedent: Annotated[Patterns, about("The same, required on the left.")] = ()
    with_consequent: Annotated[Patterns, about("The same, required on the right.")] = ()
    without_item: Annotated[Patterns, about("The same, barred from both sides.")] = ()
    without_antecedent: Annotated[Patterns, about("The same, barred from the left.")] = ()
    without_consequent: Annotated[Patterns, about("The same, barred from the right.")] = ()
    non_redundant: Annotated[
        bool, about("Drop a rule if part of its antecedent gives as high a confidence.")
    ] = False
    fdr: Annotated[
        Share | None, about("Keep the rules that are significant at this false discovery rate.")
    ] = None
    closed: Annotated[
        bool, about("Keep the itemsets with no superset of the same count, and their rules.")
    ] = False
    maximal: Annotated[
        bool, about("Keep the itemsets with no frequent superset, and their rules.")
    ] = False
    sort_by: Annotated[
        Measure | None, about("A measure to order by, instead of the most interesting first.")
    ] = None
    top: Annotated[Positive | None, about("Keep only this many, from the top of the order.")] = None
    measure: Annotated[
        tuple[Measure, ...], about("A measure to add as a column, such as p_value. Repeatable.")
    ] = ()
