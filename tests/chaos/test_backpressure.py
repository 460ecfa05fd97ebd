"""Ingest that is faster than the miner."""

import signal

from tests.chaos.feed import SALES_A_DAY
from tests.chaos.fleet import WINDOW_DAYS, slow

MAX_LEAD = 8_000
# Each of two workers may store one more poll, and trimming trails the window by a refresh.
MOST_STORED = WINDOW_DAYS * SALES_A_DAY + 2 * 5_000 + 3 * MAX_LEAD


@slow
def test_ingest_slows_down_instead_of_filling_redis(launch):
    fleet = launch("confluent", ["ingest", "ingest", "miner", "api"], max_lead=MAX_LEAD)
    fleet.eventually(fleet.check)
    (miner,) = fleet.of("miner")

    def stored():
        heads = [fleet.redis.hgetall(f"sm:{{{fleet.name}/{at}}}:head") for at in range(3)]
        return sum(int(head["next"]) - int(head["first"]) for head in heads)

    def unread():
        return len(fleet.feed.sent) - fleet.status()["read"]

    miner.send_signal(signal.SIGSTOP)
    fleet.feed.send(4 * MOST_STORED)  # Eight months, since an hour would all be in the window.
    fleet.feed.flush()
    fleet.wait_for(lambda: fleet.status()["held_back"], "ingest to be held back")
    # The miner runs only until ingest moves again, so it is the slower on any machine.
    while before := unread():
        miner.send_signal(signal.SIGCONT)
        fleet.wait_for(lambda: unread() < before, "ingest to go on")
        miner.send_signal(signal.SIGSTOP)
        fleet.wait_for(lambda: fleet.status()["held_back"] or not unread(), "ingest to wait")
        assert stored() < MOST_STORED
    miner.send_signal(signal.SIGCONT)
    fleet.eventually(fleet.check)
