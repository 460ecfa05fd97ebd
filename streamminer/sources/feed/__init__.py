"""Input messages, from bytes to columns."""

from streamminer.sources.feed.decoder import Decoded, Decoder

__all__ = ["Decoded", "Decoder"]
