"""Ingest that is faster than the miner."""

import signal

from tests.chaos.fleet import slow

MAX_LEAD = 8_000
# Beside the window's 9,000 and the lead, Redis holds the last polls and what is yet to be trimmed,
# which come to as many as 60,000 however long the feed is.
MOST_STORED = 120_000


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
    fleet.feed.send(2 * MOST_STORED)  # A year of event time, in which the window turns 26 times.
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
