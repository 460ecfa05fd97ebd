"""Playing the demo, with a line for each refresh."""

import logging
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from rich.console import Console
from rich.text import Text

from streamminer.cli.feeding import demo_script
from streamminer.cli.replaying import LocalPipeline
from streamminer.cli.roles import stop_on_signals
from streamminer.pipeline.lookups import Lookups
from streamminer.pipeline.service import run_loops
from streamminer.ports import Record
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules
from streamminer.sources.message_files import Script
from streamminer.times import SECOND_US
from streamminer.web.server import Server

log = logging.getLogger(__name__)


class _Commentary:
    """Reads the topics as any consumer would, and tells the best rule that came and that went."""

    def __init__(self) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        self._lifts: dict[bytes, float] = {}
        self._came: dict[bytes, float] = {}
        self._went: dict[bytes, float] = {}

    def __call__(self, role: str, records: Iterable[Record]) -> None:
        for key, value, _ in records:
            if role == "status" and value:
                self._tell(msgspec.json.decode(value))
            elif role == "rules" and key and value:
                lift = msgspec.json.decode(value)["lift"]
                if key not in self._lifts:
                    self._came[key] = lift
                self._lifts[key] = lift
            elif role == "rules" and key:
                self._went[key] = self._lifts.pop(key)

    def _tell(self, status: dict[str, object]) -> None:
        day = str(status["window_end"])[:10]
        summary = f"{day}  {status['baskets']:,} baskets  {status['rules']:,} rules"
        self._console.print(Text(f"{summary}  +{len(self._came)} -{len(self._went)}", "bold"))
        for sign, style, rules in (("+", "green", self._came), ("-", "red", self._went)):
            if rules:
                key = min(rules, key=lambda key: (key.count(b'","'), -rules[key]))
                left, right = (
                    " + ".join(side).capitalize() for side in msgspec.json.decode(key)[1:]
                )
                self._console.print(
                    Text(f"  {sign} {left} => {right}  (lift {rules[key]:.1f})", style)
                )
            rules.clear()


def show_demo(settings: Settings, speed: float) -> None:
    """Play the year beside the API. On a terminal, the API stays up until Ctrl-C."""
    script, stop = demo_script(), stop_on_signals()
    pipeline = LocalPipeline(settings, _Commentary())
    server = Server(Lookups(pipeline.store, ItemRules(settings)), settings)
    log.info("Try %s/v1/rules while it runs.", server.url)
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(run_loops, {"API": server}, stop)
        try:
            _play(pipeline, script, speed, stop)
            if sys.stdin.isatty() and not stop.is_set():
                log.info("That was the year. %s stays up until Ctrl-C.", server.url)
                stop.wait()
        finally:
            stop.set()
        serving.result()


def _play(pipeline: LocalPipeline, script: Script, speed: float, stop: threading.Event) -> None:
    began_s = time.monotonic()
    for done in pipeline.replay.run(script):
        due_s = (script.times_us[done - 1] - script.times_us[0]) / SECOND_US / speed
        if stop.wait(began_s + float(due_s) - time.monotonic()):
            return
