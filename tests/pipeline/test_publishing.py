"""What the miner writes to Redis and the topics, and when."""

import json

import msgpack
import pytest

from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state.snapshot import read_snapshot
from streamminer.ports import Record
from tests import naive
from tests.pipeline.model import DAY
from tests.pipeline.rig import LONG_AGO, NOW, Rig, items_of, live, sales


def baskets(*lists, **fields):
    return [{"items": list(items), **fields} for items in lists]


@pytest.mark.parametrize(("encoding", "decode"), [("json", json.loads), ("msgpack", msgpack.loads)])
def test_records_and_hashes_have_the_documented_form(encoding, decode):
    rig = Rig(min_confidence=0.9, rules_encoding=encoding)
    rig.run(baskets(["thé", '5"'], ["thé", '5"'], ["thé"], ["jam"], ts=NOW))

    ((key, value, _),) = rig.take("rules")
    assert key == '["all",["5\\""],["thé"]]'.encode()
    span = {"window_start": "2026-12-26T09:00:00Z", "window_end": "2027-01-02T09:00:00Z"}
    shared = {"segment": "all", "baskets": 4, "min_count": 2, "generation": 1, **span}
    sides = {"antecedent": ['5"'], "consequent": ["thé"]}
    counts = {"count": 2, "antecedent_count": 2, "consequent_count": 3}
    measures = {"support": 0.5, "confidence": 1.0, "lift": 4 / 3}
    assert decode(value) == shared | sides | counts | measures

    own = {"rules": 1, "raised_from": None, "lag": 0, "gaps": 0}
    own["sent_at"] = "2027-01-02T09:00:00.004000Z"
    assert live(rig.take("status")) == {b"all": shared | own}
    stored = rig.store.read_segment("all", counts=True)
    fields = {'["thé"]': 3, '["5\\""]': 2, '["jam"]': 1, '["5\\"","thé"]': 2}
    assert {field.decode(): count for field, count in stored.counts.items()} == fields
    start, end = span.values()
    numbers = {"baskets": "4", "min_count": "2", "generation": "1"}
    assert stored.window == numbers | {"start": start, "end": end}


@pytest.mark.parametrize("numbered_first", ["ab", "yz"])
def test_new_rules_are_sent_though_old_ones_have_the_same_measures(numbered_first):
    rig = Rig(window=100, min_count=50, republish_change="10%")
    rig.run(baskets(numbered_first))
    rig.run(baskets("yz") * 49 + baskets("ab") * 51)
    rig.run(baskets("yz") * 50)
    rig.assert_holds(["yz"] * 50 + ["ab"] * 50)


def test_each_value_goes_with_its_key_from_page_to_page(monkeypatch):
    monkeypatch.setattr("streamminer.listing._PAGE", 2)
    rig, lists = Rig(min_confidence=0.1), ["abc"] * 2 + ["ab"] * 3 + ["bc"] * 7 + ["a"]
    rig.run(baskets(*lists))
    counts, rules = naive.itemsets(lists, 2), live(rig.take("rules"))
    assert len(rules) == 12
    for key, rule in rules.items():
        _, antecedent, consequent = json.loads(key)
        assert (rule["antecedent"], rule["consequent"]) == (antecedent, consequent)
        assert rule["count"] == counts[tuple(sorted(antecedent + consequent))]


def test_a_rule_is_sent_again_once_it_has_moved_from_what_was_last_sent():
    rig = Rig(min_confidence=0.9)
    rig.run(baskets("ab") * 50 + baskets("b") * 50)
    assert len(rig.take("rules")) == 1
    for _ in range(5):  # Support falls from 50/100 to 50/105, which is under 5%.
        rig.run(baskets("b"))
    assert rig.take("rules") == []
    rig.run(baskets("b"))
    assert [rule["baskets"] for rule in live(rig.take("rules")).values()] == [106]


def test_a_rule_that_stops_being_strong_gets_one_tombstone_and_may_return():
    rig = Rig(window=4, min_confidence=1)
    rig.run(baskets("ab", "ab", "b", "c"))
    key = rig.take("rules")[0].key
    rig.run(baskets("c"))
    rig.run(baskets("c"))
    assert rig.take("rules") == [Record(key, None)]
    rig.assert_holds(["b", "c", "c", "c"])
    rig.run(baskets("ab", "ab", "b"))
    assert list(live(rig.take("rules"))) == [key]


def test_a_quiet_feed_gets_a_heartbeat_and_nothing_else():
    rig = Rig()
    rig.run(sales(20))
    before, _ = live(rig.take("status"))[b"all"], rig.take("rules")
    rig.now_ms += 5_000
    rig.run()
    assert rig.take("status") == []
    rig.now_ms += 50_000
    rig.run()
    after = live(rig.take("status"))[b"all"]
    assert after.pop("sent_at") > before.pop("sent_at")
    assert (after, rig.take("rules"), rig.status()["state"]) == (before, [], "running")
    rig.now_ms += 120_000
    assert rig.status()["state"] == "miner silent"


def test_a_step_refreshes_only_when_that_is_due():
    rig = Rig(refresh="10s")
    sizes = []
    for _ in range(4):
        rig.send(baskets("a"))
        rig.ingest.step()
        rig.miner.step()
        sizes.append(int(rig.window()["baskets"]))
        rig.now_ms += 4_000
    assert sizes == [1, 1, 1, 4]


def test_nothing_is_published_until_the_backlog_has_been_read():
    rig, feed = Rig(), sales(4_100)
    assert rig.status()["state"] == "not started"
    rig.send(feed)
    rig.ingest.step()
    while rig.miner.step():
        pass
    assert rig.take("rules") == rig.take("status") == []
    assert (rig.status()["state"], rig.status()["lag"]) == ("catching up", 100)
    rig.run()
    rig.assert_holds(items_of(feed))


def test_past_the_budget_the_count_is_raised_and_later_comes_back(caplog):
    rig, usual = Rig(window=30, max_published=200), sales(28, items="uvwxyz")
    wholesale = baskets("abcdefghij") * 2
    rig.run(wholesale + usual)
    status = live(rig.take("status"))[b"all"]
    assert (status["min_count"], status["raised_from"], rig.status()["raised_from"]) == (3, 2, 2)
    assert "passes the budget" in caplog.text
    rig.assert_holds(items_of(wholesale + usual))
    rig.run(usual[:2])
    assert (rig.window()["min_count"], rig.status()["raised_from"]) == ("2", None)
    rig.assert_holds(items_of(usual + usual[:2]))


def test_auto_support_is_exact_for_its_count_and_keeps_its_choice_over_a_restart():
    rig = Rig(window=100, min_count=None, min_confidence=0.3)
    first = baskets("abcdef") * 12 + baskets("x") * 88  # 602 rules at 10%, none at 20%
    rig.run(first)
    assert rig.window()["min_count"] == "10"
    rig.assert_holds(items_of(first))
    second = baskets("abcdef") * 30 + baskets("x") * 70  # A fresh choice would be 20%.
    rig.run(second)
    rig.restart()
    rig.run()
    assert rig.window()["min_count"] == "10"
    rig.assert_holds(items_of(second))


def test_a_reader_gets_the_miners_rules_from_the_store():
    rig, feed = Rig(min_lift=0.9, max_consequent=1, min_confidence=0.28), items_of(sales(60))
    rig.run(baskets(*feed))
    strong = naive.rules(naive.itemsets(feed, 2), 60, 0.28, min_lift=0.9, max_consequent=1)
    assert naive.as_counts(read_snapshot(rig.store, "all").result.rules) == strong != {}


def test_a_takeover_leaves_the_records_of_other_writers_alone():
    rig, feed = Rig(), sales(20)
    rig.run(feed)
    notes = [Record(b"note", b"hello"), Record(b"[1]", b"{}")]
    for topic in "pos.rules", "pos.status":
        rig.broker.publish(topic, notes)
    rig.restart()
    rig.run()
    assert set(notes) < set(rig.broker.scan("pos.rules"))


STORES = {"s1": "s1", "s4": "s4", "all": "%61ll", "{50%}": "%7B50%25%7D"}


def chain_of_stores(start):
    return {
        store: sales(30, start, seed=start + at, store=store) for at, store in enumerate(STORES)
    }


def test_each_store_has_a_window_beside_all():
    rig, feeds, storeless = Rig(3, segment_by="store"), chain_of_stores(LONG_AGO), sales(5)
    everything = [sale for feed in [*feeds.values(), storeless] for sale in feed]
    rig.run(everything)
    rig.assert_holds(items_of(everything))
    for store, segment in STORES.items():
        rig.assert_holds(items_of(feeds[store]), segment)

    rig.take("status")
    rig.run(sales(1, store="s1"))
    assert live(rig.take("status")).keys() == {b"all", b"s1"}


def test_a_store_that_closes_loses_its_rules_even_across_a_restart():
    rig = Rig(segment_by="store", window="1h")
    rig.run(sales(30, store="closed"))
    rig.restart()
    rig.run(later := sales(30, LONG_AGO + DAY // 2, store="open"))
    rig.assert_holds([], "closed")
    rig.assert_holds(items_of(later), "open")


def test_miners_share_the_stores_and_one_stands_by_for_another():
    rig, feeds = Rig(segment_by="store", window="1h"), chain_of_stores(LONG_AGO)
    rig.run()
    other = rig.new(Miner)
    other.read()
    rig.run(sale for feed in feeds.values() for sale in feed)
    other.step()
    assert sorted([*rig.miner.segments, *other.segments]) == sorted(["all", *STORES.values()])
    assert rig.miner.segments
    assert other.segments

    other.close()
    feeds = chain_of_stores(LONG_AGO + DAY // 2)
    rig.run(sale for feed in feeds.values() for sale in feed)
    for store, segment in STORES.items():
        rig.assert_holds(items_of(feeds[store]), segment)
    rig.assert_adds_up()


def test_filters_choose_what_is_live_and_leave_the_counts_whole():
    rig, feed = Rig(min_confidence=0.2), sales(200)
    rig.run(feed[:100])
    rig.restart(with_consequent="a", where="length=2")
    rig.run(feed[100:])
    strong = naive.rules(naive.itemsets(items_of(feed), 2), 200, rig.settings.min_confidence)
    chosen = [(left, right) for left, right in strong if len(left) == 1 and right == ("a",)]
    keys = map(json.loads, live(rig.broker.scan("pos.rules")))
    assert sorted((tuple(left), tuple(right)) for _, left, right in keys) == sorted(chosen)
    status = live(rig.broker.scan("pos.status"))[b"all"]
    assert 0 < rig.status()["rules"] == status["rules"] == len(chosen) < len(strong)
    assert naive.as_counts(read_snapshot(rig.store, "all").result.rules) == strong


def test_categories_beside_their_items_give_no_rule_that_restates_the_catalog(tmp_path):
    (tmp_path / "catalog.csv").write_text("item,aisle\ntea,hot\njam,sweet\n")
    rig = Rig(catalog=tmp_path / "catalog.csv", also_level="aisle", max_length=2)
    rig.run([{"items": ["tea", "jam"]}] * 3)
    rules = {(*left, *right) for _, left, right in map(json.loads, live(rig.take("rules")))}
    assert ("tea", "aisle=sweet") in rules
    assert ("tea", "aisle=hot") not in rules
