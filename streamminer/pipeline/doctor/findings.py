"""What the doctor reports."""

from typing import Literal, NamedTuple

Verdict = Literal["ok", "warning", "broken"]


class Finding(NamedTuple):
    """One thing that was seen. Unless it is ``ok``, it says what to change."""

    verdict: Verdict
    subject: str
    finding: str
