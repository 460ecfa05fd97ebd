"""Settings for noticing that rules have changed."""

from dataclasses import dataclass
from typing import Annotated

from streamminer.settings.values import Ratio, about

_BUDGET = Ratio.parse(1)


@dataclass(frozen=True, kw_only=True)
class DriftSettings:
    """How readily a change is reported."""

    drift_budget: Annotated[
        Ratio, about("False drift alerts a week, for the whole pipeline. 0 turns drift off.")
    ] = _BUDGET
