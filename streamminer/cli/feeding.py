"""Turning a file into input records, and sending them at a pace."""

import dataclasses
import itertools
import logging
import time
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from streamminer.adapters import connect_broker
from streamminer.cli.progress import progress
from streamminer.errors import InputError, UnavailableError
from streamminer.pipeline.state import layout
from streamminer.ports import Broker
from streamminer.settings import FeedSettings, ItemSettings, Settings
from streamminer.sources.files import MessageFile, Receipts, read_file
from streamminer.sources.items import ItemRules
from streamminer.sources.journey import read_journey
from streamminer.sources.message_files import Script, script_of_messages, script_of_receipts
from streamminer.times import SECOND_US

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 20_000
_TICK_S = 0.02
_PATIENCE_S = 30


def file_script(file: str, settings: Settings, segment_field: str) -> tuple[Script, Settings]:
    """Read a file as records. Also give the settings that remain to be applied to them."""
    content = read_file(file, settings, times=True)
    if isinstance(content, MessageFile):
        return script_of_messages(content, settings), settings
    baskets = ItemRules(settings).count(content.baskets)
    receipts = content._replace(baskets=baskets).without_empty()
    for note in receipts.notes:
        log.info("%s", note)
    if not len(receipts.baskets):
        raise InputError(f"{file} holds no baskets, once the ignored items are left out")
    applied = vars(FeedSettings(segment_by=settings.segment_by and segment_field))
    applied |= vars(ItemSettings(catalog=settings.catalog))
    return script_of_receipts(receipts, segment_field), dataclasses.replace(settings, **applied)


def demo_script() -> Script:
    """A real year of grocery receipts, by product type. Sending it again changes nothing."""
    receipts = read_journey("type")
    log.info("%s", *receipts.notes)
    names = [str(item).lower() for item in receipts.baskets.items]  # The source is all capitals.
    baskets = dataclasses.replace(receipts.baskets, items=names)
    return script_of_receipts(receipts._replace(baskets=baskets), "store", numbered=True)


def feed_file(
    file: str | None, settings: Settings, rate: float | None, speed: float | None
) -> None:
    """Send a file, or else the demo's receipts, to the input topic."""
    with closing(connect_broker(settings)) as broker:
        script, remaining = (
            file_script(file, settings, settings.segment_by or "store")
            if file
            else (demo_script(), settings)
        )
        if ItemRules(remaining).changes_items:
            log.warning("Messages are sent as they are: give ignore and levels to the miner.")
        _send(script, broker, settings, _due_s(script, rate, speed))


def feed_receipts(
    receipts: Receipts, settings: Settings, rate: float | None, speed: float | None
) -> None:
    """Send receipts to the input topic, with ids, so that sending them again changes nothing."""
    script = script_of_receipts(receipts, "store", numbered=True)
    with closing(connect_broker(settings)) as broker:
        _send(script, broker, settings, _due_s(script, rate, speed))


def _due_s(script: Script, rate: float | None, speed: float | None) -> NDArray[np.floating]:
    """Pace records at a rate, at a multiple of their own pace, or else as fast as they go."""
    if not speed:
        return np.arange(len(script.records)) / (rate or np.inf)
    if not script.times_us.any():
        raise InputError("the file has no times for --speed to follow; use --rate")
    return np.asarray((script.times_us - script.times_us[0]) / SECOND_US / speed)


def _send(script: Script, broker: Broker, settings: Settings, due_s: NDArray[np.floating]) -> None:
    records, topic = script.records, settings.topic("transactions")
    _await_topic(broker, settings)
    with progress("Sending", len(records)) as report:
        sent, began_s = 0, time.monotonic()
        while sent < len(records):
            due = int(np.searchsorted(due_s, time.monotonic() - began_s, side="right"))
            end = min(due, sent + _MOST_AT_ONCE)
            broker.publish(topic, records[sent:end])
            report(sent := end)
            time.sleep(_TICK_S if sent == due else 0)
    log.info("Sent %s messages to %s.", f"{len(records):,}", topic)


def _await_topic(broker: Broker, settings: Settings) -> None:
    deadline_s = time.monotonic() + _PATIENCE_S
    for attempt in itertools.count():
        try:
            layout.create_input_topic(broker, settings)
            broker.describe(settings.topic("transactions"))
        except UnavailableError as error:
            if time.monotonic() > deadline_s:
                raise
            if not attempt:
                log.info("%s. Waiting up to %d s for it.", error, _PATIENCE_S)
            time.sleep(1)
        else:
            return
