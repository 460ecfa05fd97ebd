"""The order in which people are shown rules."""

import numpy as np

from streamminer.rules import Rules


def most_interesting_first(rules: Rules) -> Rules:
    """Order rules by surprise, weighted by how many baskets bear it out."""
    surprise = np.sqrt(rules.counts) * np.log(rules.lift)
    return rules[np.lexsort((-rules.confidence, -surprise))]
