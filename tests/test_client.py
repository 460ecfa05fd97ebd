"""The client and the API, side by side on real Redis."""

from contextlib import ExitStack, closing

import pytest
from redis import Redis

from streamminer.adapters.redis import RedisStore
from streamminer.client import Client
from streamminer.errors import InputError, StateError, UnavailableError
from tests.servers import redis_server, wait_until
from tests.web.shop import Shop

AGELESS = {"age_s": 0}


def open_shop(stack, url, name):
    store = stack.enter_context(closing(RedisStore(url, name)))
    shop = stack.enter_context(closing(Shop(store, name=name)))
    shop.sell(*["tea milk"] * 20, *["tea café"] * 8, *["soap"] * 30, store="north")
    shop.sell(*["tea lemon"] * 10, *["rice"] * 10, store="south")
    return shop, stack.enter_context(Client(redis=url, name=name, ignore="bag"))


@pytest.fixture
def both(redis_url, name):
    with ExitStack() as stack:
        yield open_shop(stack, redis_url, name)


def offered(client, **options):
    return [each["item"] for each in client.recommend(["tea"], 100, **options)["recommendations"]]


def test_it_answers_as_the_api_does(both):
    shop, client = both
    carts = [["tea"], [" tea ", "bag", 7], []]
    for options in ({}, {"segment": "south", "limit": 2}, {"segment": "west", "exclude": ["milk"]}):
        served = [shop.get("/v1/recommendations", item=cart, **options) | AGELESS for cart in carts]
        assert [each | AGELESS for each in client.recommend_many(carts, **options)] == served
        assert client.recommend(["tea"], **options) | AGELESS == served[0]
        assert served[0]["recommendations"][0]["because"]["antecedent"] == ["tea"]


def test_it_takes_new_generations_and_unavailable_items_by_itself(
    both, redis_url, name, monkeypatch
):
    monkeypatch.setattr("streamminer.pipeline.lookups.serving._LOOK_UP_S", 0.2)
    shop, client = both
    assert {"milk", "café", "lemon"} < set(offered(client, segment="south"))
    shop.sell(*["tea scones"] * 50, store="south")
    wait_until(lambda: offered(client, segment="south")[0] == "scones")
    with Redis.from_url(redis_url) as redis:
        redis.sadd(f"sm:{{{name}:all}}:unavailable", " cafe\u0301")
        redis.sadd(f"sm:{{{name}:south}}:unavailable", "scones", "milk")
    wait_until(lambda: set(offered(client, segment="south")) == {"lemon", "rice", "soap"})
    assert set(offered(client)) == {"scones", "milk", "lemon", "rice", "soap"}


def test_both_answer_with_a_growing_age_while_redis_is_away():
    with ExitStack() as stack:
        with redis_server() as url:
            shop, client = open_shop(stack, url, "pos")
            before, rules = client.recommend(["tea"]), shop.get("/v1/rules")
            shop.sell("tea")
            wait_until(lambda: client.recommend([])["generation"] > before["generation"])
            before = client.recommend(["tea"])
        with pytest.raises(UnavailableError):
            shop.server.step(0)
        wait_until(lambda: client.recommend(["tea"])["age_s"] > before["age_s"] + 0.5)
        assert client.recommend(["tea"], segment="south") | AGELESS == before | AGELESS
        answer, stale = shop.get("/v1/recommendations", item="tea"), shop.get("/v1/rules")
        assert answer | AGELESS == before | AGELESS
        assert stale | AGELESS == rules | AGELESS
        assert stale["age_s"] > answer["age_s"] > before["age_s"]
        assert shop.get("/readyz") == {"status": "ready"}


def test_misuse_is_named(redis_url, name):
    with Client(redis_url, name) as client, pytest.raises(StateError, match="not published"):
        client.recommend(["tea"])
    with pytest.raises(StateError, match="closed"):
        client.recommend(["tea"])
    with pytest.raises(InputError, match="did you mean catalog"):
        Client(redis_url, name, catalogue="products.csv")


def test_a_cart_must_be_a_list(both):
    with pytest.raises(InputError, match="expected a list"):
        both[1].recommend("tea")
