"""From the input topic to each partition's log in the store."""

from streamminer.pipeline.ingest.worker import Ingest

__all__ = ["Ingest"]
