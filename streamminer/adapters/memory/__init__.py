"""The ports in process, for ``demo``, ``replay`` and tests."""

from streamminer.adapters.memory.broker import MemoryBroker
from streamminer.adapters.memory.store import MemoryStore

__all__ = ["MemoryBroker", "MemoryStore"]
