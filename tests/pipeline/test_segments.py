"""A chain of stores: what each may cost, its last so many baskets, and its end."""

import random

import pytest

from streamminer.baskets import Baskets
from streamminer.pipeline.miner import fitter, views
from streamminer.pipeline.state.checkpoint import read_checkpoint, read_mark
from streamminer.pipeline.state.stored import read_model
from streamminer.recommend import History, fit
from streamminer.sources import limits
from streamminer.window import feed as feed_window
from streamminer.window import rows, vocabulary
from tests.pipeline import model, shop
from tests.pipeline.model import DAY, HOUR
from tests.pipeline.rig import LONG_AGO, Rig, items_of, live, sales
from tests.pipeline.simulation import Simulation
from tests.pipeline.test_models import run_and_fit
from tests.pipeline.test_recovery import run_in_parts


def status_of(rig, segment):
    return live(rig.broker.scan("pos.status"))[segment.encode()]


def test_a_thin_store_is_mined_at_a_higher_count_and_says_so():
    rig = Rig(segment_by="store", min_count=None, min_support="1%")
    own = [[f"{at}-{item}" for item in range(13)] for at in range(3)]
    thin = [{"ts": LONG_AGO, "store": "thin", "items": ["tea", "jam", *each]} for each in own]
    rig.run(sales(300, store="busy") + thin)
    status = status_of(rig, "thin")
    assert (status["raised_from"], status["min_count"], status["rules"]) == (1, 2, 2)
    rig.assert_holds(items_of(thin), "thin")
    assert status_of(rig, "busy")["raised_from"] is None


def test_auto_on_a_store_leaves_its_step_only_for_the_budget_and_says_so():
    def of(store, items, times):
        return [{"ts": LONG_AGO, "store": store, "items": list(items)}] * times

    rig = Rig(segment_by="store", min_count=None)
    over = of("over", "abcdefghi", 6) + of("over", "vwxyz", 7) + of("over", "t", 40)
    rig.run(over + of("within", "abcdefgh", 6))
    within = status_of(rig, "within")
    assert (within["raised_from"], within["min_count"], within["rules"]) == (None, 5, 6_050)
    for _ in range(2):
        status = status_of(rig, "over")
        assert (status["raised_from"], status["min_count"], status["rules"]) == (6, 7, 180)
        rig.assert_holds(items_of(over), "over")
        rig.restart()
        rig.run()


def test_an_idle_store_is_not_written_until_its_heartbeat():
    rig = Rig(segment_by="store")
    rig.run(sales(9, store="idle") + sales(9, store="busy"))
    written = rig.store.read_segment("idle", counts=False).token
    rig.run(sales(9, store="busy"))
    assert rig.store.read_segment("idle", counts=False).token == written
    checkpoint = read_checkpoint(rig.store, "idle")
    assert checkpoint.refresh_s > checkpoint.rerun_s > 0


def test_stores_take_turns_to_rerun_and_idle_ones_take_none():
    def trade(stores):
        before = {name: each._counts.reruns for name, each in rig.miner.segments.items()}
        rig.run([sale for store in stores for sale in sales(1, store=store)])
        return {name for name, n in before.items() if rig.miner.segments[name]._counts.reruns > n}

    rig, stores = Rig(segment_by="store", rerun="1h", min_count=30), list("abcdefghij")
    rig.run([sale for store in stores for sale in sales(200, store=store)])
    assert not trade(stores)
    rig.now_ms += 2 * HOUR * 1_000
    turns = [trade(stores[5:]) for _ in range(3)]
    assert list(map(len, turns)) == [2, 2, 2]
    assert set().union(*turns) == {"all", *stores[5:]}


def test_a_store_that_has_gone_gives_up_its_place_and_may_come_back(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 2)
    rig = Rig(segment_by="store", window="1h", drift_budget=0)
    rig.run(sales(30, store="gone"))
    rig.run(sales(2_100, LONG_AGO + 3_600, store="open"))
    rig.run()
    rig.assert_holds([], "gone")
    assert (set(rig.miner.segments), read_mark(rig.store, "gone")) == ({"all", "open"}, None)

    later = LONG_AGO + 3_600 + 2_100 * 60
    rig.run(new := sales(5, later, store="new"))
    rig.assert_holds(items_of(new), "new")
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 3)
    rig.run(back := sales(5, later, store="gone"))
    rig.assert_holds(items_of(back), "gone")
    assert not rig.rejections()


def test_a_store_is_kept_for_as_long_as_drift_remembers_it():
    rig = Rig(segment_by="store", window="1h")
    rig.run(sales(30, store="gone"))
    for start_day, kept in (0, True), (50, False):
        rig.run(sales(1_200, LONG_AGO + start_day * DAY, 3_600, store="open"))
        rig.run()
        assert ("gone" in rig.miner.segments) == kept
    assert rig.store.read_blobs("gone", "samples") == {}


@pytest.mark.parametrize(("form", "trimmed"), [({"items": ["a"]}, True), ({"item": "a"}, False)])
def test_a_short_window_keeps_hours_of_the_log_only_for_receipts_in_lines(form, trimmed):
    rig = Rig(window="2m")
    run_in_parts(rig, [{"id": at, "ts": LONG_AGO + at, **form} for at in range(2_400)], 600)
    rig.run()
    rig.assert_holds([["a"]] * 120)
    assert (rig.store.head(0).first > 0) == trimmed


def test_each_store_has_its_last_baskets_beside_the_feeds():
    rig = Rig(segment_by="store", window=20)
    small, large = sales(25, store="small"), sales(200, LONG_AGO + DAY, seed=1, store="large")
    for part in small, large[:100], large[100:]:
        rig.run(part)
    for _ in range(2):
        for segment, feed in {"all": large, "large": large, "small": small}.items():
            rig.assert_holds(items_of(feed[-20:]), segment)
        assert rig.window("small")["start"] == "2017-07-14T02:45:00Z"
        rig.restart()
        rig.run()


def test_voids_and_retries_keep_their_places_in_a_stores_last_baskets_across_a_restart():
    rig = Rig(segment_by="store", window=4, models=True)
    feed = [{"id": n, "ts": LONG_AGO + n, "store": "x", "items": ["a", f"{n}"]} for n in range(7)]
    rig.run(feed[:6] + sales(9, store="y"))
    feed[3] = {**feed[3], "items": ["a", "b"]}
    rig.run([feed[0], feed[3], {"id": 4, "ts": LONG_AGO + 9, "store": "x", "void": True}])
    for _ in range(2):
        rig.assert_holds(items_of([feed[2], feed[3], feed[5]]), "x")
        rig.restart()
        rig.run()
    rig.run(feed[6:])
    rig.assert_holds(items_of([feed[2], feed[3], feed[5], feed[6]]), "x")
    assert list(History(rig.store.read_blobs("x", "history")).baskets()) == [("0", "a"), ("1", "a")]


def test_an_idle_stores_last_baskets_leave_once_the_feed_is_far_beyond_them(monkeypatch):
    monkeypatch.setattr(feed_window, "_LEAST_REACH", 100)
    monkeypatch.setattr(feed_window, "_SPARE_ROWS", 0)
    monkeypatch.setattr(fitter.Fitter, "start", lambda *_: None)
    rig = Rig(segment_by="store", window=10, models=True)
    rig.run((idle := sales(10, store="idle")) + sales(94, store="busy"))
    rig.assert_holds(items_of(idle[4:]), "idle")
    for _ in range(3):
        rig.run(busy := sales(900, store="busy"))
    rig.assert_holds([], "idle")
    history = History(rig.store.read_blobs("idle", "history")).baskets()
    assert list(history) == [tuple(sorted(items)) for items in items_of(idle) if len(items) > 1]
    rig.assert_holds(items_of(busy[-10:]), "busy")
    assert rig.store.head(0).first > 0


def test_a_longer_count_window_gives_a_store_its_earlier_baskets_back():
    rig, feed = Rig(segment_by="store", window=4), sales(9, store="x")
    rig.run(feed)
    rig.restart(window=6)
    rig.run()
    rig.assert_holds(items_of(feed[-6:]), "x")


@pytest.mark.parametrize("window", ["7d", 50])
def test_a_sale_that_leaves_and_enters_again_counts_once_in_its_store(window):
    rig, receipt = Rig(segment_by="store", window=window), {"id": 1, "store": "x"}
    rig.run(kept := [*sales(9, store="x"), {**receipt, "ts": LONG_AGO, "items": ["a", "b"]}])
    rig.send([{**receipt, "ts": LONG_AGO + 60, "void": True}])
    rig.ingest.step()
    rig.miner.read()
    rig.run([{**receipt, "ts": LONG_AGO + 30, "items": ["c"]}])  # The void was meant for this.
    rig.assert_holds(items_of(kept), "x")
    assert len(rig.miner.segments["x"].view.baskets()) == len(kept)


@pytest.mark.parametrize("seed", range(2))
def test_stores_stay_exact_while_rows_ids_and_stores_come_and_go(monkeypatch, seed):
    monkeypatch.setattr(rows, "_BLOCK", 4)
    monkeypatch.setattr(vocabulary.Vocabulary, "wants_sweep", True)
    rig = Rig(2, segment_by="store", window="1h", min_count=None, min_support="20%", drift_budget=0)
    rng, sent = random.Random(seed), []
    for turn in range(40):
        items, stores = ["a", "b", f"{turn // 3}", f"{turn // 5}+"], "xyz"[: 1 + turn // 7 % 3]
        for _ in range(12):
            forms = {"items": rng.sample(items, 2)}, {"item": rng.choice(items)}, {"void": True}
            receipt = {"id": turn // 2 * 4 + rng.randrange(4), "store": rng.choice(stores)}
            ts = LONG_AGO + 1_500 * (turn - rng.randrange(2))
            sent.append({**receipt, "ts": ts, **rng.choices(forms, [5, 3, 1])[0]})
        if rng.random() < 0.1:
            rig.restart()
        rig.run(sent[-12:])
        for store in {None, *(each["store"] for each in sent)}:
            rig.assert_holds(model.time_window(sent, HOUR, store), store or "all")


class StoreSales(Simulation):
    def send(self):
        items = self.rng.sample("abcde", self.rng.randint(1, 4))
        self.put({"store": self.rng.choice("xxxyy"), "items": items})

    def finish_feed(self):
        self.send()


@pytest.mark.parametrize("seed", range(20))
def test_no_schedule_of_faults_changes_a_stores_last_baskets(seed):
    run = StoreSales(
        seed, ("roll_back", "flush"), partitions=1, window=8, segment_by="store"
    ).play()
    for segment in "all", "x", "y":
        own = [sale for sale in run.sent.values() if segment in ("all", sale["store"])]
        run.rig.assert_holds(items_of(own[-8:]), segment)


def test_many_stores_each_get_a_model_before_any_is_tuned(monkeypatch):
    searches = []

    def noting(window, history, tuning, on_step):
        searches.append(tuning is None)
        return fit(window)

    monkeypatch.setattr(fitter, "fit", noting)
    monkeypatch.setattr(fitter, "_SEGMENTS_AT_A_TIME", 3)
    rig = Rig(segment_by="store", models=True)
    run_and_fit(rig, [sale for store in "stuvwxyz" for sale in sales(5, store=store)])
    assert searches == [True, False, False]  # The first is the whole feed's.
    rig.run()
    rig.miner.finish_models()
    assert all(read_model(rig.store, store).n_baskets == 5 for store in "stuvwxyz")


def test_a_window_that_is_lent_to_a_fit_holds_still_while_the_feed_goes_on(monkeypatch):
    monkeypatch.setattr(views, "_MOST_COPIED", 0)
    rig, feed = Rig(window="2d"), shop.standing(shop.weeks(7))
    rig.run(feed[:100])
    loan = rig.miner.segments["all"].view.lasting()
    run_in_parts(rig, feed[100:], 600)
    assert fit(loan).to_bytes() == fit(Baskets.from_lists(items_of(feed[:100]))).to_bytes()
    assert rig.store.head(0).first == 0
    del loan
    rig.run()
    rig.run()
    assert rig.store.head(0).first > 0
