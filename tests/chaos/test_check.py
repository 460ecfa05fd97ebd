"""The check that follows every fault can fail."""

import json
import signal

import pytest

from tests.chaos.fleet import ROLES
from tests.integration.deployment import send


def test_each_kind_of_damage_fails_the_check(launch):
    fleet = launch("confluent", ROLES)
    fleet.eventually(fleet.check)
    fleet.stop(*fleet.of("miner"), signal.SIGKILL)  # It could mend some of these.

    def fails(words):
        with pytest.raises(AssertionError, match=words):
            fleet.check()

    # Each comes earlier in the check than the last.
    alert = json.loads(fleet.records("drift")[0].value)
    send(fleet.kafka_address, fleet.topic("drift"), [alert | {"id": "again"}])
    fails("alerts' ids")
    key = next(key for key in fleet.live("rules") if key.startswith(b'["north"'))
    send(fleet.kafka_address, fleet.topic("rules"), [None], [key])
    fails("the live rules of north")
    fleet.redis.hincrby(f"sm:{{{fleet.name}:all}}:counts", '["tea"]')
    fails("the counts of all")
    fleet.feed.sent.append(fleet.feed.sent[0])
    fails("were sent")
