"""Help with a mistyped name."""

import difflib
from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Suggest the nearest known name, or nothing if none is as alike as ``cutoff``.

    >>> did_you_mean("lfit", ["count", "lift"]), did_you_mean("zeal", ["count", "lift"])
    ('did you mean lift?', '')
    """
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=cutoff)
    return f"did you mean {nearest[0]}?" if nearest else ""
