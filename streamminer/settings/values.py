"""The kinds of value that settings take, each able to read itself as people write it.

None is a dataclass, which msgspec would expect as a table instead of calling ``parse``.
"""

import math
import operator
import re
from datetime import datetime
from fractions import Fraction
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from msgspec import Meta

from streamminer.times import Duration

Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]


def about(description: str) -> Meta:
    """Describe a setting, for ``--help`` and the manual."""
    return Meta(description=description)


def parse_value(kind: Any, value: Any) -> Any:
    """Be msgspec's ``dec_hook`` for any kind that has a ``parse``."""
    return value if type(value) is kind else kind.parse(value)


class Ratio(Fraction):
    """A number taken exactly as it was written.

    >>> Ratio.parse(0.28), Ratio.parse("1.5%")
    (Ratio(7, 25), Ratio(3, 200))
    """

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(Fraction(value) if isinstance(value, Fraction) else value).strip()
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*%?|\d+/0*[1-9]\d*", text):
            raise ValueError("expected a number of 0 or more, such as 0.25 or 25%")
        return cls(Fraction(text.rstrip("% ")) / (100 if text.endswith("%") else 1))

    def __str__(self) -> str:
        return f"{float(self):.15g}"


class Share(Ratio):
    """A ratio from 0 to 1."""

    @classmethod
    def parse(cls, value: object) -> Self:
        share = super().parse(value)
        if share > 1:
            raise ValueError("expected a fraction from 0 to 1, such as 0.05 or 5%")
        return share

    def count_of(self, baskets: int) -> int:
        """The lowest count that reaches this share of some baskets, and at least 1."""
        return max(1, math.ceil(self * baskets))


class WindowSize:
    """A length of time, or a number of baskets.

    >>> WindowSize.parse("7d").timed, WindowSize.parse("100000").timed
    (True, False)
    """

    def __init__(self, length: int, *, timed: bool) -> None:
        self.length = length
        self.timed = timed

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not re.fullmatch(r"\s*-?\d[\d_]*\s*", str(value)):
            try:
                return cls(Duration.parse(value), timed=True)
            except ValueError as error:
                raise ValueError(f"{error}, or a number of baskets") from None
        baskets = int(value) if isinstance(value, str) else operator.index(value)
        if not 1 <= baskets <= 100_000_000:
            raise ValueError("expected from 1 to 100,000,000 baskets")
        return cls(baskets, timed=False)

    def __str__(self) -> str:
        return str(self.length)


class Zone(ZoneInfo):
    """A time zone of the IANA database."""

    @classmethod
    def parse(cls, value: object) -> Self:
        try:
            return cls(str(value))
        except (KeyError, OSError, ValueError):
            raise ValueError("expected a time zone such as UTC or Europe/London") from None


class Secret(str):
    """A password or a token, which no ``repr`` shows.

    >>> Secret.parse("swordfish\\n"), len(Secret.parse("swordfish\\n"))
    (***, 9)
    """

    @classmethod
    def parse(cls, value: object) -> Self:
        # A secret that was read from a file mostly ends with a line break.
        text = str(value).strip("\r\n")
        # TOML's true, 1.50 or 2026-12-01T09:00:00 would not come back as it was typed.
        if not (text and (isinstance(value, str) or type(value) is int)):
            raise ValueError("expected text that is not empty, and in a file is in quotes")
        return cls(text)

    def __repr__(self) -> str:
        return "***"


class Start:
    """Where a new pipeline starts to read."""

    def __init__(self, point: str | datetime) -> None:
        self.point = point

    @classmethod
    def parse(cls, value: object) -> Self:
        if value in ("earliest", "latest"):
            return cls(str(value))
        try:
            return cls(datetime.fromisoformat(str(value)))
        except ValueError:
            raise ValueError("expected earliest, latest or a time such as 2026-12-01") from None

    def __str__(self) -> str:
        return str(self.point)
