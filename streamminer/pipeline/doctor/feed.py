"""What a sample of the input topic comes to."""

import json
import time
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from streamminer.messages import LINE, SALE, VOID, Messages, Rejection
from streamminer.pipeline.doctor.findings import Finding
from streamminer.ports import Batch, Broker, Topic
from streamminer.settings import Settings
from streamminer.sources.feed import Decoded, Decoder
from streamminer.sources.feed.survey import Survey
from streamminer.times import SECOND_US, to_iso

_SAMPLED_PARTITIONS = 6
_SAMPLED_AT_EACH_END = 250
_MESSAGES_SHOWN = 5
_ITEMS_SHOWN = 6
_PATHS_SHOWN = 30
_TELLING_RUN = 20
_AHEAD_US = 600 * SECOND_US
_KINDS = {SALE: "sale", VOID: "void", LINE: "line"}


def read_sample(broker: Broker, name: str, topic: Topic) -> Iterator[Batch]:
    """Read the oldest and the newest records of some partitions, as if they were sent now."""
    filled = (
        (at, range(*each)) for at, each in enumerate(topic.partitions) if each.end > each.first
    )
    for partition, held in islice(filled, _SAMPLED_PARTITIONS):
        offsets = sorted({*held[:_SAMPLED_AT_EACH_END], *held[-_SAMPLED_AT_EACH_END:]})
        values, now_ms = broker.look_up(name, partition, offsets), time.time_ns() // 1_000_000
        times_ms = [now_ms] * len(values)
        yield Batch(partition, held.start, held.stop, held.stop, offsets, times_ms, values)


def check_feed(batches: list[Batch], decoder: Decoder, settings: Settings) -> Iterator[Finding]:
    """Decode a sample as ingest would."""
    if not batches:
        yield Finding("warning", "feed", "The topic is empty: `streamminer feed FILE` fills it.")
        return
    sample = [decoder.decode(batch, 1_000 * batch.times_ms[0]) for batch in batches]
    findings = [*_check_sample(sample, settings), *_check_newest(sample)]
    yield from findings
    survey = Survey(batches, settings)
    if survey.values and any(each.verdict == "broken" for each in findings):
        paths = sorted(survey.values, key=lambda path: -len(survey.values[path]))[:_PATHS_SHOWN]
        yield Finding("ok", "mapping", f"The commonest paths are {', '.join(sorted(paths))}.")
    if not settings.preset:
        yield from _check_mapping(survey, settings)


def _check_mapping(survey: Survey, settings: Settings) -> Iterator[Finding]:
    for key, path in survey.unmapped().items():
        advice = f"Nothing reads what looks like its {key}: try {key} = {json.dumps(path)}"
        yield Finding("warning", "mapping", advice)
    if survey.has_local_times() and str(settings.timezone) == "UTC":
        advice = "Times name no zone, and are read as UTC: if they are local, set timezone."
        yield Finding("warning", "mapping", advice)


def _check_newest(sample: list[Decoded]) -> Iterator[Finding]:
    """Find what has gone wrong lately, which a sound past would outweigh."""
    for messages, rejections, _ in sample:
        last = messages["offset"].max(initial=-1)
        run = [each for each in rejections if each.offset > last]
        if len(messages) and len(run) >= _TELLING_RUN:
            text = f"The last {len(run):,} are all rejected: see what the sender has changed."
            yield Finding("broken", _place(run[0].partition, run[0].offset), text)
    fields = np.concatenate([each.messages.fields for each in sample])
    if len(ahead := fields[fields["ts_us"] > fields["sent_ms"] * 1_000 + _AHEAD_US]):
        text = f"It waits for its time, {to_iso(ahead[0]['ts_us'])}, with {len(ahead) - 1:,} more"
        place = _place(ahead[0]["partition"], ahead[0]["offset"])
        yield Finding("warning", place, f"{text}: check the till's clock, and timezone.")


def _check_sample(sample: list[Decoded], settings: Settings) -> Iterator[Finding]:
    messages = Messages.concat([each.messages for each in sample])
    rejections = [rejection for each in sample for rejection in each.rejections]
    skipped = sum(each.skipped for each in sample)
    tally = f"Of a sample, {len(messages):,} are read, {len(rejections):,} rejected"
    tally += f" and {skipped:,} skipped."
    if len(messages) > len(rejections):
        yield Finding("ok", "feed", tally)
    else:
        yield Finding("broken", "feed", f"{tally} Check preset and mapping against a message.")
    yield from _readings(messages)
    yield from _refusals(rejections)
    if len(messages) and settings.segment_by and not messages["segment"].any():
        advice = f"No message has the field {settings.segment_by}: correct segment_by."
        yield Finding("broken", "feed", advice)
    if len(messages) and not len(messages.baskets.item_ids):
        yield Finding("broken", "feed", "No message has an item: check preset and mapping.")


def _readings(messages: Messages) -> Iterator[Finding]:
    for fields, basket in islice(
        zip(messages.fields, messages.baskets, strict=True), _MESSAGES_SHOWN
    ):
        when = "at the record's time" if fields["untimed"] else f"at {to_iso(fields['ts_us'])}"
        text = f"A {_KINDS[fields['kind']]} {when}, with {'an' if fields['receipt'] else 'no'} id"
        text += f", in {messages.segments[fields['segment'] - 1]}" if fields["segment"] else ""
        text += f": {', '.join(map(repr, basket[:_ITEMS_SHOWN]))}" if basket else ""
        text += f" and {len(basket) - _ITEMS_SHOWN:,} more" if basket[_ITEMS_SHOWN:] else ""
        yield Finding("ok", _place(fields["partition"], fields["offset"]), f"{text}.")


def _refusals(rejections: Iterable[Rejection]) -> Iterator[Finding]:
    alike: dict[str, list[Rejection]] = {}
    for each in rejections:
        alike.setdefault(each.explanation, []).append(each)
    for first, *others in sorted(alike.values(), key=len, reverse=True)[:_MESSAGES_SHOWN]:
        more = f", with {len(others):,} more" if others else ""
        text = f"Rejected as {first.reason}{more}. {first.explanation}"
        yield Finding("warning", _place(first.partition, first.offset), text)


def _place(partition: int, offset: int) -> str:
    return f"partition {partition} offset {offset}"
