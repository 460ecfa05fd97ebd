"""Replaying records on the in-process adapters."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import msgspec

from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.cli import drift_views, views
from streamminer.cli.feeding import file_script
from streamminer.cli.output import Output
from streamminer.cli.progress import progress
from streamminer.errors import InputError
from streamminer.pipeline.replay import Replay
from streamminer.pipeline.state.status import read_status
from streamminer.ports import ALL, Extent, Record, Topic
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules
from streamminer.sources.message_files import Script

log = logging.getLogger(__name__)

_LINES_AT_A_TIME = 2_000

Listener = Callable[[str, Iterable[Record]], object]
"""Takes the role of a topic, such as ``rules``, and records that are published to it."""


class _Overheard(MemoryBroker):
    """Hands what the pipeline publishes to a listener, instead of keeping it."""

    max_record_bytes = math.inf  # Whether a line of a file is too large is for ingest to say.

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener
        self._heard = Counter[str]()

    def describe(self, topic: str) -> Topic:
        # The miner takes a rules topic that does not end where it expects for another's work.
        found, heard = super().describe(topic), self._heard[topic]
        return found._replace(partitions=[Extent(heard, heard)]) if heard else found

    def publish(self, topic: str, records: Iterable[Record]) -> None:
        role = topic.rpartition(".")[2]
        if role == "transactions":
            super().publish(topic, records)
        else:
            self._listener(role, self._counted(topic, records))

    def _counted(self, topic: str, records: Iterable[Record]) -> Iterator[Record]:
        heard = 0
        for heard, record in enumerate(records, 1):  # noqa: B007
            yield record
        self._heard[topic] += heard


class LocalPipeline:
    """The whole pipeline in this process."""

    def __init__(self, settings: Settings, listener: Listener, *, models: bool = False) -> None:
        self.store = MemoryStore()
        settings = replace(
            settings, input_topic=None, start_from=Settings.start_from, rules_encoding="json"
        )
        self._broker, self._topic = _Overheard(listener), settings.topic("transactions")
        self.replay = Replay(self._broker, self.store, settings, models=models)

    def drop_input(self, records: int) -> None:
        """Free the first records, once stored. Any that is rejected later will have no payload."""
        self._broker.delete_before(self._topic, 0, records)


def replay_file(file: str, settings: Settings, out: Output) -> None:
    """Replay a file, and give every record as jsonl, or else the last window's rules."""
    script, remaining = file_script(file, settings, "store")
    if out.form == "jsonl":
        with out.open() as stream:
            _run(script, remaining, lambda role, records: _write_records(stream, role, records))
        return
    incidents = drift_views.Incidents()
    pipeline = _run(script, remaining, incidents.hear)
    whole_feed = pipeline.replay.miner.segments.get(ALL)
    if not (whole_feed and (result := whole_feed.result) and result.n_baskets):
        raise InputError(f"{file} gives no baskets; --format jsonl shows why any was rejected")
    views.note_thresholds(result.n_baskets, result.min_count, settings)
    views.show_rules(result.rules, out, ItemRules(settings), settings)
    if settings.drift_budget and script.times_us.any():
        incidents.note(read_status(pipeline.store, ALL, 0)["drift"]["message"])


def _run(script: Script, settings: Settings, listener: Listener) -> LocalPipeline:
    pipeline = LocalPipeline(settings, listener)
    with progress("Replaying", len(script.records)) as report:
        for done in pipeline.replay.run(script):
            report(done)
    status = read_status(pipeline.store, ALL, time.time_ns() // 1_000)
    log.info("Replayed %s messages: %s.", f"{status['read']:,}", views.tally(status["messages"]))
    return pipeline


def _write_records(stream: IO[bytes], role: str, records: Iterable[Record]) -> None:
    if role == "rejected":
        stream.writelines(msgspec.json.encode(line) + b"\n" for line in _rejected_lines(records))
    elif role == "rules":
        line = b'{"topic":"rules","key":%b,"value":%b}\n'
        lines = (line % (key, value or b"null") for key, value, _ in records)
        while page := b"".join(islice(lines, _LINES_AT_A_TIME)):  # Small writes to a pipe are slow.
            stream.write(page)
    elif role == "drift":
        line = b'{"topic":"drift","key":%b,"value":%b}\n'
        keyed = ((msgspec.json.encode((key or b"").decode()), value) for key, value, _ in records)
        stream.writelines(line % each for each in keyed)


def _rejected_lines(records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    for _, value, headers in records:
        text = (value or b"").decode(errors="replace")
        named = {name: header.decode() for name, header in headers}
        yield {"topic": "rejected", "key": None, "value": text, "headers": named}
