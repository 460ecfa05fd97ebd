"""Alerts on their way to a webhook that works, fails or hangs."""

import json

import msgspec
import pytest

from streamminer.drift import stored_incidents
from streamminer.errors import InputError
from streamminer.pipeline.miner import webhook
from streamminer.pipeline.miner.webhook import Webhook
from streamminer.settings import Settings, parse
from tests.pipeline import shop
from tests.pipeline.hook import SECRET, slack
from tests.pipeline.rig import Rig
from tests.servers import wait_until

FEED = [each for each in shop.weeks() if each["store"] == "x"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def alert():
    rig = Rig()
    rig.run(FEED)
    return stored_incidents(rig.store.read_blobs("all", "drift"))[0].opened


def test_the_miner_posts_live_alerts_and_not_those_of_a_backlog():
    with slack() as server:
        rig = Rig(drift_webhook=server.url, drift_budget=0.01)
        rig.run(FEED[:1_100])
        rig.run(FEED[1_100:])
        rig.miner.close()
    opened, closed = (json.loads(record.value) for record in rig.take("drift"))
    assert (opened["backfill"], closed["backfill"]) == (True, False)
    (post,) = server.posts
    assert (post["text"], post["alert"]) == (f"Drift closed in all: {closed['summary']}", closed)


def test_names_cannot_mention_link_or_format(alert):
    with slack() as server:
        hook = Webhook(server.url)
        hook.send(msgspec.structs.replace(alert, segment="<@U1>", summary='<!here> & *"é"*'))
        hook.close()
    (post,) = server.posts
    assert post["text"] == 'Drift opened in &lt;@U1&gt;: &lt;!here&gt; &amp; *"é"*'
    assert (post["mrkdwn"], post["link_names"], post["parse"]) == (False, False, "none")


@pytest.mark.parametrize(
    ("answers", "posts", "failure"),
    [
        (["hang", 429], 3, None),
        ([500, 503, 502], 3, "HTTP 502"),
        (["hang"] * 3, 3, "TimeoutError"),
        ([404], 1, "HTTP 404"),
        ([302], 1, "HTTP 302"),
    ],
)
def test_only_a_passing_failure_is_tried_again(alert, caplog, answers, posts, failure):
    with slack(*answers) as server:
        hook = Webhook(server.url, pauses_s=(0, 0), timeout_s=0.3)
        hook.send(alert)
        hook.send(msgspec.structs.replace(alert, id="next"))
        wait_until(lambda: len(server.posts) > posts, 30, "the next alert")
        hook.close()
    assert [post["alert"]["id"] for post in server.posts] == [alert.id] * posts + ["next"]
    told = [f"drift_webhook did not take alert {alert.id}: {failure}."] if failure else []
    assert caplog.messages == told


def test_a_webhook_that_hangs_holds_up_nothing_and_a_bounded_queue(alert, caplog, monkeypatch):
    monkeypatch.setattr(webhook, "_QUEUED", 3)
    with slack("hang") as server:
        hook = Webhook(server.url, pauses_s=())
        hook.send(alert)
        wait_until(lambda: server.posts, 30, "the first post")
        for _ in range(5):
            hook.send(alert)
        assert caplog.text.count("too far behind") == 2
        server.released.set()
        hook.close()
    assert len(server.posts) == 4
    assert SECRET not in caplog.text


@pytest.mark.parametrize("start", ["", "file:///", "http://me:pw@127.0.0.1/", "http://127.0.0.1/ "])
def test_the_url_is_neither_shown_nor_quoted(start):
    assert SECRET not in repr(parse(Settings, {"drift_webhook": f"http://127.0.0.1/{SECRET}"}))
    with pytest.raises(InputError, match="drift_webhook: expected a URL") as error:
        parse(Settings, {"drift_webhook": start + SECRET})
    assert SECRET not in str(error.value)
