"""Processes that are killed, paused, added and taken away."""

import os
import random
import signal
import time

import pytest

from tests.chaos.fleet import ROLES, slow

KILLS_BETWEEN_CHECKS = 50


@pytest.mark.parametrize(
    ("client", "kills"),
    [
        ("kafka-python", 7),
        pytest.param("kafka-python", 100, marks=slow),
        pytest.param("confluent", 100, marks=slow),
    ],
)
def test_kills_at_random_moments(launch, client, kills):
    fleet, rng = launch(client, 3 * ROLES), random.Random(f"{client} {kills}")

    def volley(most):
        """A group stands still until its dead time out, so a steady drip would hit no work."""
        victims = rng.sample(fleet.running, min(most, rng.randint(7, 9)))
        for victim in victims:
            time.sleep(rng.uniform(0, 0.2))
            assert fleet.stop(victim, signal.SIGKILL) == -signal.SIGKILL
        fleet.add(*[victim.args[-1] for victim in victims])
        return len(victims)

    for done in range(0, kills, KILLS_BETWEEN_CHECKS):
        left = min(KILLS_BETWEEN_CHECKS, kills - done)
        with fleet.under_load():
            while left := left - volley(left):
                if rng.random() < 0.7:
                    fleet.wait_for_progress()
                else:
                    time.sleep(rng.uniform(0, 8))  # The next volley falls within the recovery.


@slow
@pytest.mark.parametrize(
    ("role", "steps", "client"),
    [
        ("ingest", "after append,before rejected", "confluent"),
        ("ingest", "after append,after rejected", "kafka-python"),
        ("ingest", "after rejected,after append", "confluent"),
        ("miner", "after claim", "kafka-python"),
        ("miner", "after status,before rejected", "confluent"),
        ("miner", "after status,after rejected", "kafka-python"),
        ("miner", "after status,after write_segment", "confluent"),
        ("miner", "after status,amid rules", "kafka-python"),
        ("miner", "after status,before drift", "confluent"),
        ("miner", "after status,after drift", "kafka-python"),
        ("miner", "after status,after drift,before status", "confluent"),
        ("miner", "after status,after trim", "kafka-python"),
    ],
)
def test_a_crash_between_two_steps_of_a_commit(launch, role, steps, client):
    fleet = launch(client, [each for each in ROLES if each != role])
    with fleet.under_load(at_work=False):
        victim = fleet.add_trapped(role, f"{steps},SIGKILL")
        assert fleet.wait_for(victim.poll, steps) == -signal.SIGKILL
        fleet.add(role, role)


@slow
@pytest.mark.parametrize(
    ("role", "plan", "client"),
    [
        ("ingest", "after append,before append,SIGSTOP", "kafka-python"),
        ("ingest", "after append,before append,SIGSTOP,after append,SIGKILL", "confluent"),
        ("miner", "after status,before write_segment,SIGSTOP", "kafka-python"),
        ("miner", "after status,before rules,SIGSTOP", "confluent"),
        ("miner", "after status,before rules,SIGSTOP,after rules,SIGKILL", "kafka-python"),
    ],
)
def test_a_paused_worker_wakes_after_its_successor_took_over(launch, role, plan, client):
    fleet = launch(client, [each for each in ROLES if each != role])
    with fleet.under_load(at_work=False):
        sleeper = fleet.add_trapped(role, plan)
        fleet.wait_for(lambda: os.waitpid(sleeper.pid, os.WUNTRACED | os.WNOHANG)[0], "the pause")
        fleet.add(role)

    # The feed has stopped, so that no later generation covers up what the sleeper does.
    sleeper.send_signal(signal.SIGCONT)
    if plan.endswith("SIGKILL"):
        assert fleet.wait_for(sleeper.poll, "the kill") == -signal.SIGKILL
    else:
        fleet.running.append(sleeper)
        fleet.wait_for_members(role, 2)
    fleet.eventually(fleet.check)


@slow
@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_workers_join_and_leave(launch, client):
    fleet = launch(client, ROLES)

    def wait_for_work(workers):
        fleet.wait_for_members("ingest", workers)
        fleet.wait_for_members("miner", workers)
        fleet.wait_for_progress()

    with fleet.under_load():
        for workers in 2, 3, 4:  # One more than the partitions.
            fleet.add(*ROLES)
            wait_for_work(workers)
        for workers in 3, 2, 1:
            for role in ROLES:
                assert fleet.stop(fleet.of(role)[0], signal.SIGTERM) == 0
            wait_for_work(workers)
