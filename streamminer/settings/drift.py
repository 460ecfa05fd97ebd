"""Settings for noticing that rules have changed."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from streamminer.settings.values import Ratio, Secret, about

_BUDGET = Ratio.parse(1)


class Url(Secret):
    """A webhook's address. It is a secret, so no error quotes it."""

    @classmethod
    def parse(cls, value: object) -> Self:
        url = str(value).strip()
        if not re.fullmatch(r"https?://[\w.:\[\]-]+([/?][!-~]*)?", url, re.ASCII):
            raise ValueError("expected a URL such as https://HOST/PATH, with no user name or space")
        return cls(url)


@dataclass(frozen=True, kw_only=True)
class DriftSettings:
    """Which changes are reported, and where."""

    drift_budget: Annotated[
        Ratio, about("False drift alerts a week, for the whole pipeline. 0 turns drift off.")
    ] = _BUDGET
    drift_webhook: Annotated[
        Url | None, about("A URL, such as Slack's, to which each live drift alert is posted.")
    ] = None
