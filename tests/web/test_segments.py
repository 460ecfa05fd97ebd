"""What segments cost an API process, and how fresh they are."""

import gc
import threading
import weakref
from contextlib import closing, suppress

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.lookups import generations
from tests.servers import wait_until
from tests.web.shop import Shop

STORES = ["s0", "s1", "s2"]


@pytest.fixture
def shop():
    with closing(Shop()) as shop:
        baskets = [["tea", "lemon"], ["rice"]] * 8
        shop.mine(*({"store": store, "items": items} for store in STORES for items in baskets))
        for store in STORES:
            assert shop.offered("tea", limit=1, segment=store) == (["lemon"], store)
        yield shop


def on_read(shop, monkeypatch, hook):
    """Call a hook with the name of each segment that is about to be read."""
    read = shop.store.read_segment

    def hooked(name, **options):
        hook(name)
        return read(name, **options)

    monkeypatch.setattr(shop.store, "read_segment", hooked)


def held(shop):
    return set(shop.lookups._generations._held)


def test_idle_and_made_up_segments_cost_nothing(shop, monkeypatch):
    reads = []
    on_read(shop, monkeypatch, reads.append)
    for second in range(20):
        shop.now_s += 1
        shop.server.step(0)
        assert shop.offered("tea", limit=1, segment=f"made up {second}") == (["lemon"], "all")
    assert reads == ["all"] * 20
    assert held(shop) == set(STORES)


def test_a_segment_that_was_idle_is_read_before_it_answers(shop):
    shop.sell(*["tea scones"] * 50)
    assert shop.offered("tea", limit=1, segment="s1") == (["scones"], "s1")


def test_a_segment_in_steady_use_is_read_behind_its_answers(shop, monkeypatch):
    gate, reads, asked_s = threading.Event(), [], shop.now_s
    shop.sell(*["tea scones"] * 50)
    on_read(shop, monkeypatch, lambda name: (reads.append(name), gate.wait(30)))
    for later_s in (1, 3, 3.5, 6):
        shop.now_s = asked_s + later_s
        assert not shop.lookups.would_wait("s1")
        assert shop.offered("tea", limit=1, segment="s1") == (["lemon"], "s1")
    gate.set()
    wait_until(lambda: shop.offered("tea", limit=1, segment="s1")[0] == ["scones"])
    assert reads == ["s1"]


def test_a_store_that_hangs_holds_no_look_up_for_long(shop, monkeypatch):
    gate = threading.Event()
    on_read(shop, monkeypatch, lambda _: gate.wait(30))
    shop.now_s += 60
    assert shop.offered("tea", limit=1, segment="s1") == (["lemon"], "s1")
    gate.set()


@pytest.mark.parametrize("failure", [UnavailableError, StateError])
def test_segments_outlast_a_store_that_fails(shop, monkeypatch, caplog, failure):
    def fail(_):
        raise failure("no")

    on_read(shop, monkeypatch, fail)
    for _ in range(2):
        shop.now_s += 2 * generations.IDLE_S
        with suppress(failure):
            shop.server.step(0)
        assert shop.offered("tea", limit=1, segment="s1") == (["lemon"], "s1")
    assert caplog.text.count("'s1' cannot be read") == (failure is StateError)


def test_segments_are_let_go_when_idle_or_too_many(shop, monkeypatch):
    model = weakref.ref(shop.lookups._generations._held["s0"].generation.stock.model)
    shop.now_s += generations.IDLE_S - 1
    shop.offered(segment="s2")
    shop.now_s += 5
    shop.server.step(0)
    gc.collect()
    assert (held(shop), model()) == ({"s2"}, None)
    monkeypatch.setattr(generations, "MOST_SEGMENTS", 2)
    for store in ("s0", "s1"):
        assert shop.offered("tea", limit=1, segment=store) == (["lemon"], store)
    assert held(shop) == {"s0", "s1"}
