"""The stream's clock, in event time, and the baskets that wait for it.

One basket from a till that is years ahead would empty the window for good. So the first time, and
any jump of more than a day, must be confirmed: by a record's own Kafka time, by most of the
baskets sent since, or by the end of the file.
"""

from typing import NamedTuple

import numpy as np

from streamminer.kernels import Int64s, Mask
from streamminer.messages import Messages
from streamminer.times import DAY_US
from streamminer.window.rows import NO_EDGE

LEAP_US = 300 * DAY_US
"""A longer gap is more likely a wrong year than a closed shop."""

_WITNESSES = 200
_FEWEST_FOR_JUMP = 3
_FEWEST_FOR_LEAP = 100
_TS, _SENT, _STORED = 0, 1, 2


class _Held(NamedTuple):
    messages: Messages
    due_us: Int64s
    """Each basket's time. What is no basket waits only for the clock to start: ``NO_EDGE``."""
    earliest_us: int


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

    @property
    def waiting(self) -> list[Messages]:
        return [held.messages for held in self._held]

    def hold(self, messages: Messages, baskets: Mask) -> None:
        """Take messages in, of which those marked as ``baskets`` can move the clock."""
        self._keep(messages, np.where(baskets, messages["ts_us"], NO_EDGE))
        seen = np.hstack([self._witnesses, _testimony(messages, baskets)])
        self._witnesses = seen[:, _by_sending(seen)[-_WITNESSES:]]

    def advance(self, limit_us: int, *, ended: bool = False) -> Passed:
        """Move to the newest basket up to a limit, as far as the jumps on the way are confirmed."""
        due = self._baskets_until(limit_us)
        start_us = self.now_us if self.now_us != NO_EDGE else self._first_time(due, ended)
        if start_us == NO_EDGE:
            return Passed(self._take(NO_EDGE, NO_EDGE) if ended else [], [], [])
        behind = self._take(NO_EDGE + 1, start_us - self._window_us - LEAP_US)

        times = np.append(start_us, np.sort(due[_TS][due[_TS] > start_us]))
        self.now_us, ahead = int(times[-1]), []
        for gap in np.flatnonzero(np.diff(times) > DAY_US).tolist():
            before_us, after_us = times[gap : gap + 2].tolist()
            verdict = self._judge(due, after_us, after_us - before_us, ended)
            if not verdict:
                self.now_us = before_us
                ahead = self._take(after_us, -NO_EDGE) if verdict is False else []
                break
        return Passed(self._take(NO_EDGE, self.now_us), ahead, behind)

    def dismiss(self, stored_until_ns: int) -> None:
        """Drop again, unreported, the baskets that were found to be ahead before a restart."""
        for messages in self._take(self.now_us + LEAP_US, -NO_EDGE):
            later = messages.where(messages["stored_ns"] > stored_until_ns)
            self._keep(later, later["ts_us"])

    def _first_time(self, due: Int64s, ended: bool) -> int:
        """Give the earliest time of the era that most of the first baskets are in."""
        if not due.size:
            return NO_EDGE
        first = due[:, _by_sending(due)[:_WITNESSES]]
        median_us = np.sort(first[_TS])[first.shape[1] // 2]
        times = np.sort(due[_TS][due[_TS] <= median_us])
        start_us = int(times[1 + np.flatnonzero(np.diff(times) > LEAP_US).max(initial=-1)])
        agreeing = np.count_nonzero(abs(first[_TS] - median_us) <= LEAP_US)
        confirmed = ended or agreeing >= _FEWEST_FOR_JUMP or _on_kafka_time(first).any()
        return start_us if confirmed else NO_EDGE

    def _judge(self, due: Int64s, after_us: int, gap_us: int, ended: bool) -> bool | None:
        """Say whether the clock may jump a gap to a time: yes, never, or not yet."""
        leap = gap_us > LEAP_US
        suspects = due[:, (due[_TS] >= after_us) & (due[_TS] <= after_us + DAY_US)]
        if _on_kafka_time(suspects).any() or (ended and gap_us < min(self._window_us, LEAP_US)):
            return True
        # A file's last line has no followers, so a leap there answers to the lines before it.
        witnesses = self._witnesses if ended and leap else self._followers(suspects)
        agree = witnesses[_TS] >= after_us
        if ended:
            return bool(agree.mean() >= 0.5)
        if len(agree) < (_FEWEST_FOR_LEAP if leap else _FEWEST_FOR_JUMP):
            return None
        if agree.mean() >= 0.5:
            # One till's backlog can make a majority, until the others are heard from again.
            return True if agree[-1] else None
        return False if leap else None

    def _followers(self, suspects: Int64s) -> Int64s:
        """Give the witnesses that were sent with the first suspect or after it."""
        _, sent_ms, stored_ns = suspects[:, _by_sending(suspects)[0]]
        seen = self._witnesses
        return seen[
            :, (seen[_SENT] > sent_ms) | (seen[_SENT] == sent_ms) & (seen[_STORED] >= stored_ns)
        ]

    def _baskets_until(self, limit_us: int) -> Int64s:
        due = [
            _testimony(held.messages, (held.due_us > NO_EDGE) & (held.due_us <= limit_us))
            for held in self._held
            if held.earliest_us <= limit_us
        ]
        return np.hstack([self._witnesses[:, :0], *due])

    def _take(self, from_us: int, until_us: int) -> list[Messages]:
        """Stop holding the messages that are due from one time to another."""
        taken, held, self._held = [], self._held, []
        for each in held:
            chosen = each.earliest_us <= until_us and (each.due_us >= from_us) & (
                each.due_us <= until_us
            )
            if chosen is False or not chosen.any():
                self._held.append(each)
            else:
                taken.append(each.messages.where(chosen))
                if not chosen.all():
                    self._keep(each.messages.where(~chosen), each.due_us[~chosen])
        return taken

    def _keep(self, messages: Messages, due_us: Int64s) -> None:
        if len(messages):
            self._held.append(_Held(messages, due_us, int(due_us.min())))


def progress_us(times_us: Int64s) -> int:
    """How far some baskets of one partition have come, whatever a few wrong clocks say."""
    median_us = np.partition(times_us, len(times_us) // 2)[len(times_us) // 2]
    return int(times_us[times_us <= median_us + DAY_US].max())


def _testimony(messages: Messages, chosen: Mask) -> Int64s:
    return np.array([messages[name][chosen] for name in ("ts_us", "sent_ms", "stored_ns")])


def _by_sending(baskets: Int64s) -> Int64s:
    return np.lexsort((baskets[_STORED], baskets[_SENT]))


def _on_kafka_time(baskets: Int64s) -> Mask:
    return np.asarray(abs(baskets[_TS] - 1_000 * baskets[_SENT]) <= DAY_US)
