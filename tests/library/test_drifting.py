import pytest

import streamminer as sm
from streamminer.library import backlog, drifting

CHANGES = "milk,confidence=0,day=8,days=1", "diapers=>beer,confidence=10%,day=10"


@pytest.fixture(scope="module")
def feed():
    receipts, _ = sm.simulate(days=13, baskets_per_day=2_000, changes=CHANGES)
    return receipts.baskets, receipts.times_us / 1e6


def following(feed, step, miner):
    baskets, seconds = feed
    for start in range(0, len(baskets), step):
        miner.add(baskets[start : start + step], seconds[start : start + step])
        yield miner


def test_incidents_do_not_depend_on_the_window_or_on_when_they_are_asked_for(feed):
    (at_once,) = following(feed, 10**6, sm.StreamMiner(window=10))
    told = [each.drift() for each in following(feed, 700, sm.StreamMiner(window="3d"))]
    assert told[-1] == at_once.drift()
    states = [(each["consequent"], each["state"]) for each in told[-1]]
    assert states == [(["beer"], "opened"), (["milk"], "closed")]
    assert next(filter(None, told))[0]["state"] == "opened"
    assert at_once.drift_status()[::2] == (True, 1)


@pytest.mark.parametrize("asked_early", [False, True])
def test_the_backlog_is_bounded_and_loses_nothing_once_drift_was_asked_for(
    feed, monkeypatch, asked_early
):
    monkeypatch.setattr(drifting, "BACKLOG_LINES", 10_000)
    monkeypatch.setattr(backlog, "_BLOCK_RUNS", 1)
    miner = sm.StreamMiner(window=10)
    if asked_early:
        assert "not yet enough history" in miner.drift_status().message
    assert max(each._drift._backlog.lines for each in following(feed, 500, miner)) < 15_000
    assert len(miner.drift()) == 2 * asked_early


def test_drift_needs_timestamps_and_a_budget(feed):
    undated, off = sm.StreamMiner(), sm.StreamMiner(drift_budget=0)
    undated.add(feed[0])
    off.add(*feed)
    with pytest.raises(sm.InputError, match="timestamps"):
        undated.drift()
    assert (off.drift(), off.drift_status().ready) == ([], False)
    with pytest.raises(sm.InputError, match="for the service"):
        sm.StreamMiner(drift_webhook="http://127.0.0.1/hook")
