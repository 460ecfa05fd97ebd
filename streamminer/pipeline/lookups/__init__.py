"""From the store to answers for the API and the client."""

from streamminer.pipeline.lookups.serving import Lookups, Served, is_unknown, stored_name

__all__ = ["Lookups", "Served", "is_unknown", "stored_name"]
