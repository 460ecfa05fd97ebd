"""From the logs to counts and models in the store, and rules and alerts on topics."""

from streamminer.pipeline.miner.worker import Miner

__all__ = ["Miner"]
