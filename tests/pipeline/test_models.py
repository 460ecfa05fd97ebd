"""The recommendation models: what they are fitted to, and when."""

import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from streamminer.baskets import Baskets
from streamminer.pipeline.miner import fitter, past
from streamminer.pipeline.state.checkpoint import read_checkpoint
from streamminer.pipeline.state.stored import read_model
from streamminer.recommend import History, fit
from tests.pipeline import shop
from tests.pipeline.model import DAY
from tests.pipeline.rig import Rig, items_of
from tests.pipeline.test_recovery import run_in_parts
from tests.servers import wait_until

FEED = shop.weeks(5)


@pytest.fixture
def fits(monkeypatch):
    """Note each fit, which takes ``cost_s`` on a clock that is otherwise moved by hand."""
    noted = SimpleNamespace(now_s=1_000.0, cost_s=0, tuned=[], may_end=threading.Event())
    noted.may_end.set()

    def noting(window, history, tuning, on_step):
        noted.may_end.wait()
        noted.now_s += noted.cost_s
        noted.tuned.append(tuning is None)
        return fit(window[:10])

    monkeypatch.setattr(fitter, "fit", noting)
    monkeypatch.setattr(fitter, "time", SimpleNamespace(monotonic=lambda: noted.now_s))
    yield noted
    noted.may_end.set()


def run_and_fit(rig, messages=()):
    rig.run(messages)
    wait_until(lambda: all(each.name != "fitter" for each in threading.enumerate()), 60, "a fit")
    rig.miner.read()


def test_a_quiet_feed_comes_to_the_model_of_its_window_and_history():
    rig = Rig(3, models=True, segment_by="store", window="21d")
    rig.run(FEED[:2_000])
    rig.restart()
    run_in_parts(rig, FEED[2_000:], 300)
    rig.miner.finish_models()
    edge = FEED[-1]["ts"] - 21 * DAY
    for segment in "all", "x", "y":
        sales = shop.standing(FEED, segment)
        window = Baskets.from_lists(each["items"] for each in sales if each["ts"] > edge)
        history = Baskets.from_lists(each["items"] for each in sales if each["ts"] <= edge)
        assert read_model(rig.store, segment).to_bytes() == fit(window, history).to_bytes()
    assert rig.status()["model"] == {"generation": rig.status()["generation"], "age_s": 0}


def test_an_empty_window_has_a_model_that_suggests_nothing():
    rig = Rig(models=True)
    assert read_model(rig.store, "all") is None
    run_and_fit(rig)
    assert read_model(rig.store, "all").recommend(["tea"]) == []


@pytest.mark.usefixtures("fits")
def test_the_stored_history_is_the_end_of_what_has_expired(monkeypatch):
    monkeypatch.setattr(past, "MAX_LINES", 900)
    rig, sales = Rig(models=True, window=100), shop.standing(FEED)
    run_in_parts(rig, sales, 170)
    whole = History(max_lines=900)
    whole.add(Baskets.from_lists(items_of(sales[:-100])))
    blobs = rig.store.read_blobs("all", "history")
    assert list(History(blobs, 900).baskets()) == list(whole.baskets())
    assert len(History(blobs).baskets().item_ids) < 2 * 900


def test_refreshes_and_closing_do_not_wait_for_a_fit(fits):
    fits.may_end.clear()
    rig = Rig(models=True)
    run_in_parts(rig, FEED[:30], 10)
    rig.assert_holds(items_of(shop.standing(FEED[:30])))
    rig.miner.close()
    assert (fits.tuned, rig.status()["model"]) == ([], None)


ENDLESS_FIT = """
import threading, numpy
from streamminer.pipeline.miner import fitter
from tests.pipeline.rig import Rig

def endless(*arguments, fit=fitter.fit):
    while fit(*arguments):
        begun.set()
        numpy.linalg.inv(numpy.eye(1_500))

fitter.fit, begun, rig = endless, threading.Event(), Rig(models=True)
rig.run([{"items": ["tea", "milk"]}])
begun.wait()
"""


def test_a_process_ends_cleanly_in_the_middle_of_a_fit():
    command, root = [sys.executable, "-c", ENDLESS_FIT], Path(__file__).parents[2]
    ended = subprocess.run(command, cwd=root, capture_output=True, timeout=180, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_busy_feed_is_refitted_a_tenth_of_the_time_and_a_quiet_one_once_more(fits):
    fits.cost_s, rig = 1, Rig(models=True, window="50d")
    run_and_fit(rig, FEED[:2_000])
    for start in range(2_000, 2_090):
        fits.now_s += 0.5
        run_and_fit(rig, [{**FEED[start], "id": -start, "items": ["a"], "void": False}])
    assert fits.tuned == [True, False, False, False, False, False]
    run_and_fit(rig)
    version = read_checkpoint(rig.store, "all").model_version
    for _ in range(3):
        fits.now_s += 100
        rig.now_ms += 100_000
        run_and_fit(rig)
    assert fits.tuned[6:] == [True]
    assert read_checkpoint(rig.store, "all").model_version == version
    assert rig.status()["model"]["age_s"] == 300


def test_a_fit_that_fails_leaves_the_miner_and_the_last_model(fits, monkeypatch, caplog):
    rig = Rig(models=True)
    run_and_fit(rig, FEED[:5])
    monkeypatch.setattr(fitter, "fit", lambda *_: 1 / 0)
    run_and_fit(rig, FEED[5:8])
    assert "could not be fitted" in caplog.text
    assert (rig.status()["baskets"], read_model(rig.store, "all").n_baskets) == (8, 5)
