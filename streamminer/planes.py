"""Columns of numbers as bytes that compress well."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def to_planes(column: NDArray[Any]) -> bytes:
    """Put all first bytes first, then all second bytes: the high ones are mostly alike."""
    return column[:, None].view(np.uint8).T.tobytes()


def from_planes(data: bytes, dtype: DTypeLike) -> NDArray[Any]:
    """Read what ``to_planes`` gave."""
    planes = np.frombuffer(data, np.uint8).reshape(np.dtype(dtype).itemsize, -1)
    return planes.T.copy().view(dtype).ravel()
