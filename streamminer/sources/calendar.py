"""The attributes that come from a receipt's time, and need no field or column."""

from collections.abc import Callable
from datetime import datetime, tzinfo

import numpy as np

from streamminer.kernels import Int64s
from streamminer.numbering import Numbered, number_values
from streamminer.times import HOUR_US, from_us

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_HOURS = ["night"] * 5 + ["morning"] * 7 + ["afternoon"] * 5 + ["evening"] * 5 + ["night"] * 2
_SLOT_US = HOUR_US // 4  # Every zone's hours begin on a quarter of an hour of UTC.

OF_TIME: dict[str, Callable[[datetime], str]] = {
    "weekday": lambda moment: _WEEKDAYS[moment.weekday()],
    "part_of_day": lambda moment: _HOURS[moment.hour],
}


def label_times(attribute: str, times_us: Int64s, zone: tzinfo) -> Numbered:
    """Number the values that one of ``OF_TIME`` takes at these times."""
    slots, slot_ids = np.unique(times_us // _SLOT_US, return_inverse=True)
    starts = (from_us(slot * _SLOT_US).astimezone(zone) for slot in slots.tolist())
    ids, labels = number_values(list(map(OF_TIME[attribute], starts)))
    return ids[slot_ids], labels
