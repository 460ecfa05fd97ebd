"""Drift, its webhook and the model on real servers, with the miner apart from ingest."""

import signal
from contextlib import closing

from streamminer.adapters.redis import RedisStore
from streamminer.pipeline.state.stored import read_incidents, read_model
from tests.pipeline import shop
from tests.pipeline.hook import SECRET, slack
from tests.pipeline.model import DAY


def test_only_live_alerts_reach_the_webhook(pipeline, redis_url, monkeypatch):
    feed = [each for each in shop.weeks() if each["store"] == "x"]
    monkeypatch.setenv("no_proxy", "*")
    pipeline.create("transactions")
    with slack() as hook, closing(RedisStore(redis_url, pipeline.name)) as store:
        pipeline.settings |= {"min_support": "0.05", "window": "7d", "drift_webhook": hook.url}
        pipeline.settings["drift_budget"] = 0.01
        pipeline.send(feed[:1_100])
        pipeline.start("ingest")
        miner = pipeline.start("miner")
        pipeline.wait_for(lambda: read_incidents(store, "all"), "the incident")

        pipeline.send(feed[1_100:])
        pipeline.wait_for(lambda: hook.posts, "the webhook")
        window = [each for each in feed if each["ts"] > feed[-1]["ts"] - 7 * DAY]
        pipeline.wait_for_window(len(window))
        pipeline.wait_for(lambda: read_model(store, "all"), "a model")
        assert pipeline.stop(miner, signal.SIGTERM) == 0

        assert shop.story(pipeline.records("drift"), "all") == shop.STORY
        assert [post["alert"]["state"] for post in hook.posts] == ["closed"]
        shop.assert_sampled_once(store, feed)
        shop.assert_expired_once(store, feed, 7 * DAY)
    assert SECRET not in pipeline.log()
