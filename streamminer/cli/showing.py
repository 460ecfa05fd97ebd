"""Playing the demo, and telling what happens to its rules."""

import logging
import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from heapq import nlargest
from typing import Any

import click
import msgspec
from rich.console import Group
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamminer.cli.drift_views import Incidents
from streamminer.cli.feeding import demo_script
from streamminer.cli.replaying import LocalPipeline
from streamminer.cli.roles import pause, running, stop_on_signals
from streamminer.pipeline.lookups import Lookups
from streamminer.ports import ALL, Record
from streamminer.settings import HttpSettings, Settings
from streamminer.sources.items import ItemRules
from streamminer.sources.message_files import Script
from streamminer.times import SECOND_US
from streamminer.web.server import Server

log = logging.getLogger(__name__)

Rule = dict[str, Any]

_BEST_RULES = 8
_OPEN_INCIDENTS = 3


class Commentary:
    """Reads the topics as any consumer would, and tells of drift and of rules that come and go."""

    def __init__(self) -> None:
        self._status: dict[str, Any] = {}
        self._live: dict[bytes | None, Rule] = {}
        self._told: dict[bytes | None, Rule] = {}
        self._incidents = Incidents()
        self._alerts: list[dict[str, Any]] = []

    def __call__(self, role: str, records: Iterable[Record]) -> None:
        if role not in ("status", "rules"):
            self._alerts += self._incidents.hear(role, records)
            return
        for key, value, _ in records:
            content = msgspec.json.decode(value) if value else {}
            if role == "status" and content["segment"] == ALL:
                self._status = content
            elif role == "rules" and not content:
                self._live.pop(key, None)
            elif role == "rules" and content["segment"] == ALL:
                self._live[key] = content

    def summary(self) -> str:
        """Describe the window in one line."""
        if not self._status:
            return "Waiting for the first baskets"
        return "{window_end!s:.10}  {baskets:,} baskets  {rules:,} rules".format(**self._status)

    def news(self) -> Iterator[Text]:
        """Tell what has come and gone since the last call, naming the best, and every alert."""
        came = [rule for key, rule in self._live.items() if key not in self._told]
        went = [rule for key, rule in self._told.items() if key not in self._live]
        self._told = dict(self._live)
        for sign, style, rules in (("+", "green", came), ("-", "red", went)):
            if rules:
                best = max(rules, key=_interest)
                more = f", and {len(rules) - 1:,} more" if len(rules) > 1 else ""
                yield Text.assemble(
                    (f"{self._status['window_end']!s:.10}  ", "dim"),
                    (f"{sign} {_sentence(best)}", style),
                    (f"  lift {best['lift']:.1f}{more}", "dim"),
                )
        while self._alerts:
            yield _alert_line(self._alerts.pop(0))

    def board(self, done: float, url: str) -> Panel:
        """Lay out the best rules of the moment, above a bar for the year."""
        table = Table("", box=None, expand=True, header_style="dim", pad_edge=False)
        table.columns[0].ratio, table.columns[0].no_wrap = 1, True
        for name in ("baskets", "confidence", "lift"):
            table.add_column(name, justify="right")
        for rule in nlargest(_BEST_RULES, self._live.values(), key=_interest):
            measures = f"{rule['count']:,}", f"{rule['confidence']:.0%}", f"{rule['lift']:.1f}"
            table.add_row(Text(_sentence(rule)), *measures)
        newest = self._incidents.open[-_OPEN_INCIDENTS:]
        return Panel(
            Group(table, *map(_alert_line, newest), ProgressBar(1, done)),
            title=Text(self.summary(), "bold"),
            subtitle=Text(f"dashboard: {url}"),
        )


def show_demo(settings: Settings, speed: float) -> None:
    """Play the year beside the API. On a terminal, the API stays up until Ctrl-C."""
    commentary, stop = Commentary(), stop_on_signals()
    pipeline = LocalPipeline(settings, commentary, models=True)
    lookups = Lookups(pipeline.store, ItemRules(settings), settings.catalog)
    server = Server(lookups, settings, or_any_port=settings.port == HttpSettings.port)
    with running({"API": server}, stop):
        script = demo_script()
        log.info("The dashboard is at %s while it runs. Ctrl-C stops.", server.url)
        _tell(commentary, _play(pipeline, script, speed, stop), server.url)
        if sys.stdin.isatty() and sys.stdout.isatty() and not stop.is_set():
            log.info("That was the year. %s stays up until Ctrl-C.", server.url)
            pause(stop)


def _play(
    pipeline: LocalPipeline, script: Script, speed: float, stop: threading.Event
) -> Iterator[float]:
    """Replay at a multiple of life's pace, giving the share that is done after each refresh."""
    due_s, last_us = time.monotonic(), int(script.times_us[0])
    for done in pipeline.replay.run(script):
        pipeline.drop_input(done)
        yield done / len(script.records)
        now_us = int(script.times_us[done - 1])
        # A slow step, such as one that compiles, is not made up for with a rush.
        due_s = max(due_s + (now_us - last_us) / SECOND_US / speed, time.monotonic())
        last_us = now_us
        pause(stop, due_s - time.monotonic())
        if stop.is_set():
            return


def _tell(commentary: Commentary, steps: Iterable[float], url: str) -> None:
    if not sys.stdout.isatty():
        for _ in steps:
            for line in commentary.news():
                click.echo(line.plain)
        click.echo(commentary.summary())
        return
    with Live(auto_refresh=False) as live:
        for done in steps:
            for line in commentary.news():
                live.console.print(line, no_wrap=True, overflow="ellipsis")
            live.update(commentary.board(done, url), refresh=True)


def _alert_line(alert: dict[str, Any]) -> Text:
    sign, style = ("! drift:", "bold yellow") if alert["state"] == "opened" else ("= over:", "cyan")
    text = f"{sign} {alert['summary'].lower().replace('⇒', '=>')}"
    day = f"{alert['at']:.10}  "
    return Text.assemble((day, "dim"), (text, style), no_wrap=True, overflow="ellipsis")


def _interest(rule: Rule) -> tuple[int, float]:
    """Short rules are the easiest to take in at a glance."""
    length = len(rule["antecedent"]) + len(rule["consequent"])
    return -length, math.sqrt(rule["count"]) * math.log(rule["lift"])


def _sentence(rule: Rule) -> str:
    return " => ".join(" + ".join(rule[side]).lower() for side in ("antecedent", "consequent"))
