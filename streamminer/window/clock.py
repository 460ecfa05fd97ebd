"""The stream's clock, in event time, and the baskets that wait for it.

One basket from a till that is years ahead would empty the window for good. So the first time, and
any jump of more than a day, must be confirmed: by a record's own Kafka time, by most of the
baskets sent since, or by the end of the file.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamminer.kernels import Int64s, Mask
from streamminer.messages import Messages
from streamminer.times import DAY_US
from streamminer.window.rows import NO_EDGE

LEAP_US = 300 * DAY_US
"""A longer gap is more likely a wrong year than a closed shop."""

WITNESSES = 200
"""How many baskets have a say in where the clock starts, and in whether it jumps."""

_FEWEST_FOR_JUMP = 3
_FEWEST_FOR_LEAP = 100
_NEIGHBOURS = 50
_MONTH_US = 30 * DAY_US
# Testimony is an array with a column for each basket, and these rows.
_TS, _SENT, _STORED = 0, 1, 2


class _Held(NamedTuple):
    messages: Messages
    due_us: Int64s
    """Each basket's time. What is no basket waits only for the clock to start: ``NO_EDGE``."""
    earliest_us: int
    latest_us: int


class Passed(NamedTuple):
    """The messages that wait no longer."""

    due: list[Messages]
    ahead: list[Messages]
    behind: list[Messages]


class Clock:
    """Holds messages until their time has come. It shows a basket's time, and never goes back."""

    def __init__(self, window_us: int, now_us: int = NO_EDGE) -> None:
        self.now_us = now_us
        self._window_us = window_us
        self._held: list[_Held] = []
        self._witnesses = np.empty((3, 0), np.int64)
        self._progress_us: dict[int, int] = {}

    @property
    def waiting(self) -> list[Messages]:
        """The messages that are held, in runs of one partition each."""
        return [held.messages for held in self._held]

    def hold(self, messages: Messages, baskets: Mask) -> None:
        """Take a partition's next messages. Those marked as ``baskets`` can move the clock."""
        self._keep(messages, np.where(baskets, messages["ts_us"], NO_EDGE))
        if baskets.any():
            testimony = _testimony(messages, baskets)
            self._progress_us[int(messages["partition"][0])] = _progress_us(testimony[_TS])
            seen = np.hstack([self._witnesses, testimony])
            self._witnesses = seen[:, _by_sending(seen)[-WITNESSES:]]

    def advance(self, wall_us: int, unread: list[int], *, ended: bool = False) -> Passed:
        """Move on as far as the wall clock, the ``unread`` partitions and the witnesses allow."""
        heard = [self._progress_us.get(partition, NO_EDGE) for partition in unread]
        if self.now_us == NO_EDGE and NO_EDGE not in heard:
            self.now_us = _first_time(self._baskets_until(wall_us), ended)
        if self.now_us == NO_EDGE:
            return Passed(self._take(NO_EDGE, NO_EDGE) if ended else [], [], [])

        # A till that is years behind has no say, even with a partition to itself.
        floor_us = self.now_us - self._window_us - LEAP_US
        behind = self._take(NO_EDGE + 1, floor_us)
        self._witnesses = self._witnesses[:, self._witnesses[_TS] > floor_us]
        limit_us = min([wall_us, *(each for each in heard if not NO_EDGE < each <= floor_us)])

        ahead = self._take_strays(wall_us) + self._move(limit_us, ended)
        return Passed(self._take(NO_EDGE, self.now_us), ahead, behind)

    def retrace(self, until_us: int, unread: list[int]) -> Passed:
        """Move towards a time that the clock showed before a restart, which needs no witnesses."""
        behind = self._take(NO_EDGE + 1, self.now_us - self._window_us - LEAP_US)
        heard = [self._progress_us.get(partition, NO_EDGE) for partition in unread]
        self.now_us = max(self.now_us, min([until_us, *heard]))
        return Passed(self._take(NO_EDGE, self.now_us) if self.now_us > NO_EDGE else [], [], behind)

    def _move(self, limit_us: int, ended: bool) -> list[Messages]:
        """Go to the newest basket up to a limit, or to a gap. Give what lies past a false one."""
        due = self._baskets_until(limit_us)
        times = np.append(self.now_us, np.sort(due[_TS][due[_TS] > self.now_us]))
        for gap in np.flatnonzero(np.diff(times) > DAY_US).tolist():
            self.now_us, after_us = times[gap : gap + 2].tolist()
            verdict = self._may_jump(due, after_us, ended)
            if not verdict:
                return self._take(after_us, -NO_EDGE) if verdict is False else []
        self.now_us = int(times[-1])
        return []

    def _may_jump(self, due: Int64s, after_us: int, ended: bool) -> bool | None:
        """Say whether the clock may jump to a time: yes, never, or not yet."""
        suspects = due[:, (due[_TS] >= after_us) & (due[_TS] <= after_us + DAY_US)]
        vouched = _on_kafka_time(suspects).any()
        leap = after_us - self.now_us > LEAP_US
        if not leap and (vouched or (ended and after_us - self.now_us < self._window_us)):
            return True
        # A file's last line has no followers, so a leap there answers to the lines before it.
        witnesses = self._witnesses if ended and leap else self._followers(suspects)
        agree = witnesses[_TS] >= after_us
        most_agree = bool(2 * agree.sum() >= len(agree))
        if ended:
            return most_agree
        if vouched:  # An old feed is sent now, which is just what a wrong clock in it may show.
            return most_agree or None
        if not leap:
            return (most_agree and len(agree) >= _FEWEST_FOR_JUMP) or None
        # One till's backlog can make a majority, until the others are heard from again.
        undecided = len(agree) < _FEWEST_FOR_LEAP or (most_agree and not agree[-1])
        return None if undecided else most_agree

    def _followers(self, suspects: Int64s) -> Int64s:
        """Give the witnesses that were sent with the first suspect or after it."""
        _, sent_ms, stored_ns = suspects[:, _by_sending(suspects)[0]]
        seen = self._witnesses
        at_once = (seen[_SENT] == sent_ms) & (seen[_STORED] >= stored_ns)
        return seen[:, (seen[_SENT] > sent_ms) | at_once]

    def _baskets_until(self, limit_us: int) -> Int64s:
        due = [
            _testimony(held.messages, (held.due_us > NO_EDGE) & (held.due_us <= limit_us))
            for held in self._held
            if held.earliest_us <= limit_us
        ]
        return np.hstack([self._witnesses[:, :0], *due])

    def _take_strays(self, wall_us: int) -> list[Messages]:
        """Take what is far ahead of its neighbours: in a long backlog, no gap gives it away."""

        def strays(held: _Held) -> Mask:
            coming = held.due_us >= self.now_us
            testimony = _testimony(held.messages, coming)
            doubtful = (testimony[_TS] <= wall_us) & ~_on_kafka_time(testimony)
            coming[coming] = doubtful & _ahead_of_neighbours(testimony[_TS])
            return coming

        return self._take_where(
            lambda held: held.latest_us - max(held.earliest_us, self.now_us) > LEAP_US, strays
        )

    def _take(self, from_us: int, until_us: int) -> list[Messages]:
        """Stop holding the messages that are due from one time to another."""
        return self._take_where(
            lambda held: held.earliest_us <= until_us and held.latest_us >= from_us,
            lambda held: (held.due_us >= from_us) & (held.due_us <= until_us),
        )

    def _take_where(
        self, may_have: Callable[[_Held], bool], choose: Callable[[_Held], Mask]
    ) -> list[Messages]:
        taken, runs, self._held = [], self._held, []
        for held in runs:
            if may_have(held) and (chosen := choose(held)).any():
                taken.append(held.messages.where(chosen))
                if not chosen.all():
                    self._keep(held.messages.where(~chosen), held.due_us[~chosen])
            else:
                self._held.append(held)
        return taken

    def _keep(self, messages: Messages, due_us: Int64s) -> None:
        self._held.append(_Held(messages, due_us, int(due_us.min()), int(due_us.max())))


def _first_time(due: Int64s, ended: bool) -> int:
    """Give the earliest time of the era that most of the first baskets are in, once confirmed."""
    if not due.size:
        return NO_EDGE
    # Records of one millisecond have no order across partitions, so all of them are heard.
    first = due[:, due[_SENT] <= np.sort(due[_SENT])[:WITNESSES][-1]]
    median_us = np.sort(first[_TS])[first.shape[1] // 2]
    agreeing = first[:, abs(first[_TS] - median_us) <= LEAP_US]
    if not (ended or agreeing.shape[1] >= _FEWEST_FOR_JUMP or _on_kafka_time(agreeing).all()):
        return NO_EDGE
    times = np.sort(due[_TS][due[_TS] <= median_us])
    return int(times[1 + np.flatnonzero(np.diff(times) > LEAP_US).max(initial=-1)])


def _ahead_of_neighbours(times_us: Int64s) -> Mask:
    """Mark the times that are a leap ahead of a later one, and of most of those around them."""
    if len(times_us) < _FEWEST_FOR_LEAP:
        return np.zeros(len(times_us), np.bool_)
    padded = np.pad(times_us, _NEIGHBOURS, "reflect")
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
    median_us = np.partition(around, _NEIGHBOURS)[:, _NEIGHBOURS]
    # In a feed that is in no order of time, the neighbours do not agree among themselves.
    agreed = (abs(around - median_us[:, None]) <= _MONTH_US).sum(axis=1) > _NEIGHBOURS
    lowest_later_us = np.minimum.accumulate(times_us[::-1])[::-1]
    return np.asarray(agreed & (times_us > np.maximum(median_us, lowest_later_us) + LEAP_US))


def _progress_us(times_us: Int64s) -> int:
    """How far some baskets of one partition have come, whatever a few wrong clocks say."""
    median_us = np.partition(times_us, len(times_us) // 2)[len(times_us) // 2]
    return int(times_us[times_us <= median_us + DAY_US].max())


def _testimony(messages: Messages, chosen: Mask) -> Int64s:
    return np.array([messages[name][chosen] for name in ("ts_us", "sent_ms", "stored_ns")])


def _by_sending(baskets: Int64s) -> Int64s:
    return np.lexsort((baskets[_STORED], baskets[_SENT]))


def _on_kafka_time(baskets: Int64s) -> Mask:
    return np.asarray(abs(baskets[_TS] - 1_000 * baskets[_SENT]) <= DAY_US)
