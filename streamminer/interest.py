"""The order in which people are shown rules."""

from streamminer.rules import Rules


def most_interesting_first(rules: Rules) -> Rules:
    """The same as ``rules.in_order()``."""
    return rules.in_order()
