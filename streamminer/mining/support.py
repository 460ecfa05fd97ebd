"""Choosing the minimum count: as given, automatically, or raised until the budget is met."""

import dataclasses
from collections.abc import Callable
from decimal import ROUND_UP, Context
from fractions import Fraction
from typing import Protocol, TypeVar

from streamminer.errors import BudgetError
from streamminer.rules import Result
from streamminer.settings import MiningSettings
from streamminer.settings.values import Share

Mined = TypeVar("Mined")

AUTO_MOST_RULES = 20_000
"""With more rules than this, ``auto`` chooses again."""

_AUTO_RULES = 500
_AUTO_LOWEST_COUNT = 5
# 20%, 10%, 5%, 2%, 1%, 0.5% and so on, to below one basket in any window.
_AUTO_STEPS = [Share(Fraction(top, 10**power)) for power in range(2, 13) for top in (20, 10, 5)]
_AUTO_STAYS = range(100, AUTO_MOST_RULES + 1)


class Mine(Protocol):
    """Mines one set of baskets at any count, or raises ``BudgetError``."""

    def __call__(self, min_count: int, settings: MiningSettings, /) -> Result: ...


class Support:
    """Applies the support setting to baskets, or to a window as it changes."""

    def __init__(self, settings: MiningSettings, auto_share: Share | None = None) -> None:
        self.settings = settings
        self.auto_share = auto_share
        """What ``auto`` last chose."""
        self.raised_from: int | None = None
        """The count that the setting comes to, while the budget makes it use a higher one."""
        self._fitted = 0

    def mine(self, mine: Mine, n_baskets: int) -> Result:
        """Mine at the support asked for, or refuse and name one that fits."""
        min_count = fixed_count(self.settings, n_baskets)
        if min_count is None:
            return self._mine_auto(mine, n_baskets)
        return mine_or_refuse(lambda count: mine(count, self.settings), min_count, n_baskets)

    def mine_within_budget(self, mine: Mine, n_baskets: int) -> Result:
        """Mine at the support asked for, or else at the lowest count that fits."""
        min_count = fixed_count(self.settings, n_baskets)
        if min_count is None:
            return self._mine_auto(mine, n_baskets)
        guess = max(min_count, self._fitted if self.raised_from else 0)
        self._fitted, result = _lowest_fit(lambda c: mine(c, self.settings), min_count, guess)
        self.raised_from = min_count if self._fitted > min_count else None
        return result

    def _mine_auto(self, mine: Mine, n_baskets: int) -> Result:
        asked, result = self._stay(mine, n_baskets) or self._choose(mine, n_baskets)
        self.raised_from = asked if result.min_count > asked else None
        return result

    def _stay(self, mine: Mine, n_baskets: int) -> tuple[int, Result] | None:
        """Mine at the last share, if that still serves. Also give the count of its step."""
        if not (share := self.auto_share):
            return None
        try:
            result = mine(_auto_count(share, n_baskets), self.settings)
        except BudgetError:
            return None
        # With few rules at the lowest count, a search would only come down to it again.
        is_lowest = result.min_count == _AUTO_LOWEST_COUNT and len(result.rules) < _AUTO_RULES
        if not (is_lowest or len(result.rules) in _AUTO_STAYS):
            return None
        step = next(each for each in _AUTO_STEPS if each <= share)
        return _auto_count(step, n_baskets), result

    def _choose(self, mine: Mine, n_baskets: int) -> tuple[int, Result]:
        """Go down the steps until one gives enough rules. Also give that step's count."""
        try:
            for self.auto_share in _AUTO_STEPS:
                min_count = _auto_count(self.auto_share, n_baskets)
                result = mine(min_count, self.settings)
                if len(result.rules) >= _AUTO_RULES or min_count == _AUTO_LOWEST_COUNT:
                    break
        except BudgetError:
            # Nobody asked for millions of rules: settle between this step and the one above.
            rules = min(self.settings.max_rules, AUTO_MOST_RULES)
            modest = dataclasses.replace(self.settings, max_rules=rules)
            fit, result = _lowest_fit(lambda c: mine(c, modest), min_count + 1, min_count + 1)
            self.auto_share = Share(Fraction(fit, n_baskets)) if fit <= n_baskets else None
        return min_count, result


def fixed_count(settings: MiningSettings, n_baskets: int) -> int | None:
    """The minimum count for this many baskets, or ``None`` for ``auto``."""
    return settings.min_support.count_of(n_baskets) if settings.min_support else settings.min_count


def mine_or_refuse(mine: Callable[[int], Mined], min_count: int, n_baskets: int) -> Mined:
    """Mine at a count, or raise a ``BudgetError`` that names a support that fits."""
    try:
        return mine(min_count)
    except BudgetError as error:
        fit = _lowest_fit(mine, min_count + 1, 2 * min_count, slack=0.05)[0]
        support = Context(prec=2, rounding=ROUND_UP).divide(fit, n_baskets)
        advice = (
            f"min_support {support:f} or min_count {fit} fits"
            if fit <= n_baskets
            else "no support fits"
        )
        raise BudgetError(
            f"a minimum count of {min_count:,} in {n_baskets:,} baskets gives {error}: "
            f"{advice}; max_length also limits the result",
            min_count=fit,
        ) from None


def _auto_count(share: Share, n_baskets: int) -> int:
    return max(_AUTO_LOWEST_COUNT, share.count_of(n_baskets))


def _lowest_fit(
    mine: Callable[[int], Mined], lowest: int, guess: int, slack: float = 0
) -> tuple[int, Mined]:
    """Find the lowest count that fits, give or take ``slack``, in steps outwards from a guess."""
    too_low, fit, best = lowest - 1, 0, None
    trial, stride = guess, max(1, int(guess * slack))
    while best is None or fit - too_low > max(1, fit * slack):
        try:
            best, fit = mine(trial), trial
            trial -= stride
        except BudgetError:
            too_low = trial
            trial += stride
        stride *= 2
        if best is not None and not too_low < trial < fit:
            trial = (too_low + fit) // 2
    return fit, best
