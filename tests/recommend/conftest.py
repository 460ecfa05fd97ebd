"""Baskets with a known structure."""

import numpy as np
import pytest

from streamminer.baskets import Baskets


@pytest.fixture(scope="session")
def shop():
    """Make baskets of a few random items, in which item `a{n}` brings `b{n + shift}` along."""

    def make(size, *, pairs=20, shift=0, seed=0):
        random = np.random.default_rng(seed)
        noise = random.zipf(1.5, (size, 3)) % 50
        return Baskets.from_lists(
            [f"a{pair}", f"b{(pair + shift) % pairs}", *(f"n{item}" for item in items)]
            for pair, items in zip(random.integers(pairs, size=size), noise, strict=True)
        )

    return make
