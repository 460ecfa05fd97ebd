"""Run a role that signals itself at an exact step: `launcher.py PLAN ROLE`.

A plan such as `after status,before rules,SIGKILL` lists what must happen, in order. A step is a
method of the store, or the last word of a topic that is sent records (`amid` sends only half).
"""

import os
import signal
import sys

from streamminer import adapters
from streamminer.cli import main

plan = []


def reach(step):
    if plan[:1] == [step]:
        del plan[0]
        while plan and plan[0].startswith("SIG"):
            os.kill(os.getpid(), signal.Signals[plan.pop(0)])


class Watched:
    """A port that reports each call."""

    def __init__(self, port):
        self._port = port

    def __getattr__(self, name):
        def call(*arguments, **options):
            reach(f"before {name}")
            result = getattr(self._port, name)(*arguments, **options)
            reach(f"after {name}")
            return result

        return call

    def publish(self, topic, records):
        if records := list(records):
            role, half = topic.rpartition(".")[2], len(records) // 2
            reach(f"before {role}")
            self._port.publish(topic, records[:half])
            reach(f"amid {role}")
            self._port.publish(topic, records[half:])
            reach(f"after {role}")


def watched(connect):
    return lambda *arguments: Watched(connect(*arguments))


if __name__ == "__main__":
    plan += sys.argv.pop(1).split(",")
    adapters.connect_broker = watched(adapters.connect_broker)
    adapters.connect_store = watched(adapters.connect_store)
    main(prog_name="streamminer")
