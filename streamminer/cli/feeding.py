"""Turning a file into input records, and sending them at a pace."""

import dataclasses
import logging
import time
from contextlib import closing

import numpy as np

from streamminer.adapters import connect_broker
from streamminer.cli.progress import progress
from streamminer.errors import InputError, UnavailableError
from streamminer.pipeline import layout
from streamminer.ports import Broker
from streamminer.settings import FeedSettings, ItemSettings, Settings
from streamminer.sources.counted import counting
from streamminer.sources.files import MessageFile, read_file
from streamminer.sources.items import ItemRules
from streamminer.sources.journey import read_journey
from streamminer.sources.message_files import Script, script_of_messages, script_of_receipts
from streamminer.times import SECOND_US

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 20_000
_TICK_S = 0.02
_PATIENCE_S = 30


def file_script(file: str, settings: Settings) -> tuple[Script, Settings]:
    """Read a file as records. Also give the settings that remain to be applied to them."""
    content = read_file(file, settings, times=True)
    if isinstance(content, MessageFile):
        return script_of_messages(content, settings), settings
    for note in content.notes:
        log.info("%s", note)
    counted = content._replace(
        baskets=counting(ItemRules(settings))(content.baskets)
    ).without_empty()
    applied = dataclasses.asdict(FeedSettings(segment_by=settings.segment_by and "store"))
    applied |= dataclasses.asdict(ItemSettings(catalog=settings.catalog))
    return script_of_receipts(counted, "store"), dataclasses.replace(settings, **applied)


def demo_script() -> Script:
    """A real year of grocery receipts, by product type."""
    receipts = read_journey("type")
    log.info("%s", *receipts.notes)
    return script_of_receipts(receipts, "store")


def send(script: Script, settings: Settings, rate: float | None, speed: float | None) -> None:
    """Send records at a rate, at a multiple of their own pace, or else as fast as they go."""
    records, topic = script.records, settings.topic("transactions")
    if speed and not script.times_us.any():
        raise InputError("the file has no times for --speed to follow; use --rate")
    due_s = np.arange(len(records)) / (rate or np.inf)
    if speed:
        due_s = (script.times_us - script.times_us[0]) / SECOND_US / speed
    with closing(connect_broker(settings)) as broker, progress("Sending", len(records)) as report:
        _await_topic(broker, settings)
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
    while True:
        try:
            layout.create_input_topic(broker, settings)
            broker.describe(settings.topic("transactions"))
        except UnavailableError as error:
            if time.monotonic() > deadline_s:
                raise
            log.info("Waiting: %s", error)
            time.sleep(1)
        else:
            return
