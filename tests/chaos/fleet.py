"""Several processes of each role under a steady feed, and the one check that follows any fault."""

import json
import os
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest
from kafka.errors import RetriableError
from redis.exceptions import RedisClusterException, RedisError

from tests.chaos.feed import SALES_A_DAY, STORES, Feed
from tests.integration.deployment import Deployment, assert_same
from tests.pipeline.model import DAY
from tests.servers import free_port

ROLES = ("ingest", "miner", "api")
SEGMENTS = ("all", *STORES)
WINDOW_DAYS = 14
_LAUNCHER = Path(__file__).with_name("launcher.py")
# The test's own clients meet the faults too.
_NOT_YET = (AssertionError, KeyError, RetriableError, RedisError, RedisClusterException)


slow = pytest.mark.skipif(not os.environ.get("CHAOS"), reason="runs in `make chaos`")


class Fleet(Deployment):
    def open(self, client, **settings):
        """Make the input topic, with a backlog that ends just before the first incidents close."""
        self.settings |= {"client": client, "segment_by": "store", "window": f"{WINDOW_DAYS}d"}
        self.settings |= {"min_support": "0.05", "drift_budget": "0.0001", **settings}
        self.create("transactions", partitions=3)
        self.feed = Feed(self.kafka_address, self.topic("transactions"))
        self.feed.send(29 * SALES_A_DAY)

    def add(self, *roles, **settings):
        for role in roles:
            port = free_port()
            self.start(role, port=port, **settings).port = port

    def add_trapped(self, role, plan):
        """Start a process that follows a plan of `launcher.py`, and so is expected to die."""
        process = self.start(role, launcher=(_LAUNCHER, plan))
        self.running.remove(process)
        return process

    def of(self, role):
        return [process for process in self.running if process.args[-1] == role]

    def wait_for_log(self, words):
        self.wait_for(lambda: words in self.log(), f"{words!r} in the log")

    def wait_for_members(self, role, how_many):
        """Wait until a role's group has dealt its partitions among exactly so many."""
        name = self.topic({"ingest": "ingest", "miner": "miners"}[role])

        def is_dealt():
            group = self.admin.describe_groups([name])[name]
            assert (group["group_state"], len(group["members"])) == ("Stable", how_many), group

        self.eventually(is_dealt)

    def wait_for_progress(self):
        """Wait until every segment has a generation of what is sent from now on."""
        now = next(each["ts"] for each in reversed(self.feed.sent) if "bad" not in each)

        def has_moved_on():
            for segment in SEGMENTS:
                assert self.clock(segment) > now, f"progress of {segment}"

        self.eventually(has_moved_on)

    def wait_for_alerts(self):
        """Wait until the drift topic has more alerts than it has now."""
        before = len(self.records("drift"))
        self.wait_for(lambda: len(self.records("drift")) > before, "more alerts")

    @contextmanager
    def under_load(self, *, at_work=True):
        """Run a block that causes a fault amid the feed. Then the pipeline must be whole."""
        with self.feed.flowing():
            if at_work:
                self.wait_for_progress()
            yield
            self.wait_for_progress()
        self.eventually(self.check)

    def eventually(self, check):
        """Wait until a check passes, or raise its last failure."""
        failures = []

        def passes():
            try:
                check()
            except _NOT_YET as failure:
                failures[:] = [failure]
                return False
            return True

        try:
            self.wait_for(passes, "a check to pass")
        except TimeoutError:
            print(self.log())
            raise failures[0] from None
        assert "Traceback" not in self.log(), self.log()

    def check(self):
        """Hold everything that a user can see to an independent account of what was sent."""
        self._check_tally()
        live, ended = self.live("rules"), self.live("status")
        for segment, baskets in self.feed.windows(WINDOW_DAYS * DAY).items():
            rules = self.assert_holds(baskets, segment, live)
            self._check_generation(segment, len(baskets), rules, ended[segment.encode()])
        self._check_alerts()
        rejected = {record.value for record in self.records("rejected")}
        assert_same(rejected, self.feed.rejected(), "the rejected topic")

    def clock(self, segment="all"):
        return _seconds(self.hash("window", segment)["end"] or "1970-01-01T00:00Z")

    def status(self):
        return self.get("/v1/status", self.of("api")[0].port)

    def _check_tally(self):
        """These cover the whole feed, where the counts cover its last window."""
        status, sent = self.status(), len(self.feed.sent)
        story = f"{sent} were sent and {self.feed.lost} lost, but the status is {status}"
        assert (status["read"], status["lost"], status["lag"]) == (sent, self.feed.lost, 0), story
        assert sum(status["messages"].values()) == sent, story
        assert not status["messages"].keys() & {"unmined", "waiting"}, story

    def _check_generation(self, segment, n_baskets, rules, ended):
        """The status topic has ended Redis's generation, and every API process answers from it."""
        assert rules
        generation = int(self.hash("window", segment)["generation"])
        assert (ended["generation"], ended["rules"]) == (generation, len(rules)), "status topic"
        for api in self.of("api"):
            page = self.get(f"/v1/rules?segment={segment}&limit=10000", api.port)
            served = {(tuple(r["antecedent"]), tuple(r["consequent"])) for r in page["rules"]}
            assert (page["generation"], page["baskets"]) == (generation, n_baskets), "API"
            assert_same(served, rules.keys(), f"the API's rules of {segment}")

    def _check_alerts(self):
        """An alert may be sent again, but only with the same id and state."""
        alerts = [json.loads(record.value) for record in self.records("drift")]
        expected = self.feed.alerts()
        for segment in SEGMENTS:
            own = [each for each in alerts if each["segment"] == segment]
            told = {(each["state"], *each["consequent"], _seconds(each["at"])) for each in own}
            assert_same(told, expected, f"the alerts of {segment}")
            assert len({(each["id"], each["state"]) for each in own}) == len(told), "alerts' ids"
            opened = {each["id"] for each in own if each["state"] == "opened"}
            assert opened == {each["id"] for each in own}, "alerts' ids"


def _seconds(iso):
    return datetime.fromisoformat(iso).timestamp()
