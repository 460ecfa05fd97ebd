"""Messages sent through a decoder, for the tests of this folder."""

import json

from streamminer.ports import Batch
from streamminer.settings import FeedSettings, parse
from streamminer.sources.feed import Decoder

TS = "2027-01-02T09:15:00Z"
TS_US = 1_798_881_300_000_000
SENT_MS = TS_US // 1000 + 60_000
NOW_US = TS_US + 3_600_000_000


def decoder(**settings):
    return Decoder(parse(FeedSettings, settings))


def batch(*messages):
    """Bytes and None go as they are, and anything else as JSON. Offsets are 100, 102 and so on."""
    values = [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    end = 100 + 2 * len(values)
    return Batch(3, 100, end, end, range(100, end, 2), [SENT_MS] * len(values), values)


def decode(*messages, **settings):
    decoded = decoder(**settings).decode(batch(*messages), NOW_US)
    assert len(decoded.messages) + len(decoded.rejections) + decoded.skipped == len(messages)
    return decoded


def accepted(*messages, **settings):
    decoded = decode(*messages, **settings)
    assert (decoded.rejections, decoded.skipped) == ([], 0)
    return decoded.messages


def baskets(*messages, **settings):
    return [set(basket) for basket in accepted(*messages, **settings).baskets]


def rejection(message, **settings):
    [rejected] = decode(message, **settings).rejections
    return rejected
