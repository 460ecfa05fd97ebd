"""A pipeline to put requests to."""

import json
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families

from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.lookups import Lookups
from streamminer.pipeline.miner import Miner
from streamminer.ports import Record
from streamminer.settings import Settings, parse
from streamminer.sources.items import ItemRules
from streamminer.web.server import Server

SETTINGS = {"port": 0, "min_count": 2, "segment_by": "store", "ignore": "bag"}


class Shop:
    """A pipeline that a test steps by hand, behind a real HTTP server whose clock it moves."""

    def __init__(self, store=None, now_ns=time.time_ns, **settings):
        self.settings = parse(Settings, SETTINGS | settings)
        self.broker, self.store = MemoryBroker(), store or MemoryStore()
        self.broker.create(self.settings.topic("transactions"), partitions=1)
        self.ingest = Ingest(self.broker, self.store, self.settings)
        self.miner = Miner(self.broker, self.store, self.settings, now_ns)
        self.now_s = 0
        self.serve()
        token = self.settings.api_token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.server.url, headers=headers, trust_env=False)

    def serve(self):
        items, catalog = ItemRules(self.settings), self.settings.catalog
        self.lookups = Lookups(self.store, items, catalog, lambda: self.now_s)
        self.server = Server(self.lookups, self.settings)

    def send(self, *messages):
        records = [Record(None, json.dumps(each).encode()) for each in messages]
        self.broker.publish(self.settings.topic("transactions"), records)
        while self.ingest.step():
            pass

    def sell(self, *baskets, store="s1", fit=True):
        self.mine(*({"store": store, "items": basket.split()} for basket in baskets), fit=fit)

    def mine(self, *messages, fit=True):
        self.send(*messages)
        while self.miner.read():
            pass
        self.miner.refresh()
        if fit:
            self.miner.finish_models()
        self.now_s += 10
        self.server.step(0)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def offered(self, *cart, **query):
        answer = self.get("/v1/recommendations", item=cart, **query)
        return [each["item"] for each in answer["recommendations"]], answer["segment"]

    def metrics(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {
            ":".join([name.removeprefix("streamminer_"), *filter(None, labels.values())]): value
            for family in families
            for name, labels, value, *_ in family.samples
        }

    def close(self):
        self.http.close()
        self.server.close()
        self.miner.close()
